import pytest

from apps.core import clock
from apps.dashboard.views import conversations as views
from apps.engine import triggers
from apps.retention import chains
from apps.runs.locking import locked_fleet
from apps.runs.models import Conversation, Run
from tests.support.crew import drain, tick
from tests.support.outside import api_error, says
from tests.support.pages import MARKUP, OWNER, ROLE_OWNER, post, shows_as_text, sign_in, sign_in_as_viewer

CHAT = "/fleets/crew/roles/writer/chat/"


def page_of(name):
    return f"/fleets/crew/conversations/{Conversation.objects.get(name=name).pk}/"


@pytest.fixture
def talker(office, outside):
    def answer_with(answer):
        office.crew.apply({"writer": outside.role("writer", answer)}, owner=OWNER)

    return answer_with


def test_a_first_message_names_the_conversation_and_is_sent_once(office, client):
    client.get(CHAT)
    for key in ("one", "one", "two"):
        assert "Answering" in post(client, CHAT, message="What changed?", form_key=key)
    assert list(Run.objects.order_by("created_at").values_list("trigger", "conversation__name")) == [
        ("chat", "What changed?"),
        ("chat", "What changed? (2)"),
    ]


def test_another_message_from_the_same_page_starts_another_conversation(office, client):
    for text in ("First", "Second"):
        post(client, CHAT, message=text, form_key="as the Back button left it")
    assert sorted(Run.objects.values_list("input", "conversation__name")) == [("First", "First"), ("Second", "Second")]


def test_the_transcript_folds_tool_calls_and_keeps_text_as_text(office, client):
    run = office.chat(MARKUP)
    html = client.get(page_of("Prices")).text
    assert all(text in html for text in ("<strong>Briefing</strong>", "memory_read", "may be incomplete"))
    assert shows_as_text(html)
    second = client.get(f"/runs/{run.id}/calls/{run.calls.get(position=2).pk}/").text
    assert ("There is no entry" in second, "watch/none" in second, "watch/acme" in second) == (True, True, False)


def test_a_refused_message_stays_in_the_box(office, client, monkeypatch):
    monkeypatch.setattr(triggers, "MAX_QUEUE_DEPTH", 0)
    response = client.post(CHAT, {"message": "My long question"})
    assert response.status_code == 429
    assert all(text in response.text for text in ("takes no more", "My long question</textarea>"))
    assert "Write a message first." in client.post(CHAT, {"message": " "}).text
    assert not Conversation.objects.exists()


def test_the_busy_reply_and_a_failure_are_told_plainly(talker, office, client):
    talker(api_error(400, "invalid_request_error", "No such model."))
    post(client, CHAT, message="Hello", name="Prices")
    Run.objects.update(give_up_at=clock.now())
    tick()
    html = client.get(page_of("Prices")).text
    assert all(text in html for text in ("busy right now", "That was the busy reply.", "Ask again"))
    office.chat("Again")
    assert all(text in client.get(page_of("Prices")).text for text in ("It could not answer.", "No such model."))


def test_a_fork_from_an_earlier_turn_goes_on_from_there(talker, office, outside, client):
    talker(says("Noted."))
    office.chat("First"), office.chat("Second")
    html = post(client, page_of("Prices") + "fork/", turn=1)
    assert ("First" in html, "Second" in html, "Forked from" in html) == (True, False, True)
    post(client, page_of("Prices (2)"), message="Third")
    drain()
    sent = str(outside.requests["writer"][-1].messages)
    assert ("First" in sent, "Second" in sent, "Third" in sent) == (True, False, True)
    original = client.get(page_of("Prices")).text
    assert ("Third" in original, page_of("Prices (2)") in original) == (False, True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"turn": "x"}, "must be a number"), ({"turn": 5}, "has 1 finished"), ({"name": "Prices"}, "already has")],
)
def test_a_fork_that_cannot_be_says_why(office, client, fields, message):
    office.chat("First")
    assert message in post(client, page_of("Prices") + "fork/", page_of("Prices"), **fields)


def test_a_restart_shows_the_summary_in_place_of_the_old_turns(talker, office, client):
    talker(says("Noted."))
    office.chat("An old question")
    assert "A fresh start" in post(client, page_of("Prices") + "restart/", name="Afresh")
    office.chat("A new question", "Afresh")
    html = client.get(page_of("Afresh")).text
    assert [text in html for text in ("The summary that", "A new question", "An old question")] == [True, True, False]


def test_a_long_fork_is_paged_across_inherited_and_own_turns(talker, office, client, monkeypatch):
    monkeypatch.setattr(views, "TURNS_ON_A_PAGE", 2)
    talker(says("Noted."))
    office.chat("1"), office.chat("2")
    post(client, page_of("Prices") + "fork/", name="Fork")
    for text in "345":
        office.chat(text, "Fork")
    pages = [client.get(page_of("Fork") + query).context for query in ("", "?turn=3", "?turn=1")]
    assert [[turn.run.input for turn in page["turns"]] for page in pages] == [["4", "5"], ["2", "3"], ["1"]]
    assert [page["earlier"] for page in pages] == [3, 1, None]


def test_a_huge_answer_is_cut_and_can_be_downloaded(office, client):
    run = office.chat("First")
    run.change(output="x" * 5_000_000)
    assert len(client.get(page_of("Prices")).text) < 100_000
    assert client.get(f"/runs/{run.id}/turn/download/").json()["output"] == run.output


def test_a_role_owner_chats_with_their_own_role_and_a_viewer_only_reads(office, client):
    office.chat("First")
    sign_in(client, ROLE_OWNER)
    statuses = [client.post(path, {"message": "Hi"}).status_code for path in (CHAT, "/fleets/crew/roles/scan/chat/")]
    assert statuses == [302, 403]
    sign_in_as_viewer(client, office.crew.fleet)
    page = page_of("Prices")
    assert not any(text in client.get(page).text for text in ("<textarea", "fork/"))
    assert {client.post(page + end, {"message": "Hi"}).status_code for end in ("", "fork/", "restart/")} == {403}


def test_a_call_whose_payloads_have_expired_says_so(office, client):
    run = office.chat("What changed?")
    with locked_fleet(run.fleet):
        chains.expire_payloads(run.fleet, [run.trace_id])
    response = client.get(f"/runs/{run.id}/calls/{run.calls.first().pk}/")
    assert (response.status_code, "have expired" in response.text) == (404, True)


def test_a_message_too_large_to_read_is_refused_in_words(office, client, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 2048
    response = client.post(CHAT, {"message": "x" * 3000})
    assert (response.status_code, "holds at most 2.0" in response.text) == (413, True)
