import json
import time
from datetime import timedelta

import pytest
from slack_sdk.signature import SignatureVerifier

from apps.accounts.audit import COMMAND_LINE, Actor
from apps.approvals.models import Approval
from apps.core import clock
from apps.engine import controls, decisions, triggers
from apps.fleets import definitions
from apps.fleets.models import Fleet
from apps.followup import answers
from apps.outbox.sender import send_due
from apps.runs.models import Run
from apps.slack import events_api, mentions
from tests.support.crew import TESTER, Crew, drain, tick
from tests.support.outside import api_error, calls, says, tool
from tests.support.slack import SIGNING_SECRET, mention

IN_C1 = [{"slack": "C1"}]


@pytest.fixture
def send(client, slack):
    def send(payload, *, secret=SIGNING_SECRET, age=0):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        stamp = str(int(time.time()) - age)
        signature = SignatureVerifier(secret).generate_signature(timestamp=stamp, body=body)
        headers = {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": signature}
        return client.post("/slack/events", body, "application/json", headers=headers)

    return send


@pytest.fixture
def responder(crew, outside):
    def responder(*script, role=None, **keys):
        crew.apply({"responder": outside.role("responder", *script, triggers=IN_C1, **role or {})}, **keys)

    return responder


def settle():
    drain()
    send_due()


def test_a_mention_is_answered_once_in_its_thread(responder, send, slack):
    responder(says("Pro costs **59**. <!channel>"))
    assert [send(mention()).status_code for _ in range(2)] == [200, 200]
    settle()
    assert send(mention(edited={"ts": "1700000009.000000"}) | {"event_id": "EvOther"}).status_code == 200
    run = Run.objects.get()
    answers.queue_reply(run)
    settle()
    [post] = slack.posts
    assert (post["channel"], post["thread_ts"]) == ("C1", "1700000000.000010")
    assert post["text"] == "Pro costs *59*. &lt;!channel&gt;"
    assert (run.trigger, run.input, run.requested_by) == ("slack", "What changed?", "Slack user U1")


@pytest.mark.parametrize("thread", [None, "1.0"])
def test_the_asker_alone_hears_once_that_a_person_must_decide(crew, outside, send, slack, thread):
    ask = calls(tool("escalate", customer="Zelda", cause="Over the cap.", recommendation="Pay."))
    delegate = calls(tool("delegate", role="clerk", task="Pay."))
    crew.apply(
        {
            "responder": outside.role("responder", delegate, says("Paid."), triggers=IN_C1, delegates=["clerk"]),
            "clerk": outside.role("clerk", ask, ask, says("Done."), tools=["escalate"]),
        }
    )
    send(mention(thread_ts=thread))
    for _ in range(2):
        settle()
        assert slack.posts == []
        decisions.decide(Approval.objects.get(status="pending"), approve=True, actor=TESTER)
    settle()

    [visit] = outside.visits["/slack/chat.postEphemeral"]
    assert (visit.json["channel"], visit.json["user"], visit.json.get("thread_ts")) == ("C1", "U1", thread)
    assert "A person has to decide" in visit.json["text"]
    assert slack.texts == ["Paid."]
    assert set(crew.fleet.messages.values_list("status", flat=True)) == {"sent"}


def test_a_thread_is_a_conversation_and_another_thread_is_not(responder, send, slack):
    responder(lambda request: says(f"Answer {request.turn + 1}"))
    for event in (mention(ts="1.1"), mention(ts="1.2", thread_ts="1.1"), mention(ts="1.3")):
        send(event)
        settle()
    replies = [(post["thread_ts"], post["text"]) for post in slack.posts]
    assert replies == [("1.1", "Answer 1"), ("1.1", "Answer 2"), ("1.3", "Answer 1")]


def test_a_thread_goes_on_when_its_channel_passes_to_another_role(responder, crew, outside, send, slack):
    responder(says("First."))
    send(mention(ts="1.1"))
    settle()
    crew.apply({"successor": outside.role("successor", says("Second."), triggers=IN_C1)})
    send(mention(ts="1.2", thread_ts="1.1"))
    settle()
    assert slack.texts == ["First.", "Second."]


@pytest.mark.parametrize(
    "payload",
    [
        mention(bot_id="B1"),
        mention(subtype="bot_message"),
        mention(user="UBOT"),
        mention(user="UBOT") | {"authorizations": None},
        mention(channel="CNOBODY"),
        mention(type="message"),
        mention(channel=["C1"]),
        mention(ts=None),
        {"type": "event_callback", "event": "text"},
        {"type": "app_rate_limited"},
        [],
    ],
)
def test_other_events_are_acknowledged_and_start_nothing(responder, send, slack, payload):
    responder()
    assert send(payload).status_code == 200
    settle()
    assert (Run.objects.count(), slack.posts) == (0, [])


@pytest.mark.parametrize("fault", [{"secret": "another"}, {"age": 310}, {"age": -310}, {"age": -(10**400)}])
def test_a_wrong_or_stale_signature_is_refused(responder, send, fault):
    responder()
    assert send(mention(), **fault).status_code == 401
    assert not Run.objects.exists()


def test_without_a_signing_secret_nothing_is_accepted(responder, send, client, settings):
    responder()
    assert client.post("/slack/events", mention(), "application/json").status_code == 401
    settings.SLACK_SIGNING_SECRET = ""
    assert send({"type": "url_verification", "challenge": "abc"}).status_code == 401


def test_the_address_can_be_verified(db, send):
    assert send({"type": "url_verification", "challenge": "abc"}).json() == {"challenge": "abc"}


def test_a_broken_or_huge_body_is_refused(db, send):
    assert send(b"{").status_code == 400
    assert send(b" " * (events_api.MAX_EVENT_BYTES + 1)).status_code == 413


def test_nul_and_half_an_emoji_are_accepted(responder, send):
    responder()
    send(mention("<@UBOT> a\x00b\ud83d"))
    assert Run.objects.get().input == "a\ufffdb\ufffd"


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("<@UBOT> is 1 &lt; 2 &amp;&amp; &lt;b&gt;?", "is 1 < 2 && <b>?"),
        ("<@UBOT|bot> ask <@U2> in <#C2|sales> <!here>", "ask @U2 in #sales @here"),
        ("<http://a.example|a.example> or <https://b.example|this>", "http://a.example or this (https://b.example)"),
        ("<mailto:a@example.com|a@example.com>", "a@example.com"),
        ("<@UBOT>", mentions.NO_QUESTION),
    ],
)
def test_the_model_gets_what_the_person_typed(text, question):
    assert mentions.question(text, {"UBOT"}) == question


@pytest.mark.parametrize(
    ("script", "sentence"),
    [([api_error(400, "invalid_request_error", "Inner detail")], "Something went wrong"), ([says("")], "no answer")],
)
def test_a_run_without_an_answer_gets_a_sentence_and_a_link(responder, send, slack, script, sentence):
    responder(*script)
    send(mention())
    settle()
    [text] = slack.texts
    assert sentence in text
    assert f"/runs/{Run.objects.get().id}/why/|" in text
    assert "Inner detail" not in text


def test_a_run_over_budget_gives_what_it_has_and_says_so(responder, send, slack):
    script = calls(tool("memory_list", prefix="notes")), says("Half an answer.")
    responder(*script, role={"memory": {"read": ["notes"]}}, budgets=[{"tokens": 50, "per": "run"}])
    send(mention())
    settle()
    assert slack.texts[0].startswith("Half an answer.\n\nMy budget is spent")


def test_a_cancelled_run_gets_a_reply_and_so_does_its_retry(responder, send, slack):
    responder(says("At last."))
    send(mention())
    controls.cancel(Run.objects.get(), actor=TESTER)
    settle()
    triggers.retry(Run.objects.get(), actor=TESTER)
    settle()
    assert slack.texts[0].startswith("This was cancelled")
    assert slack.texts[1:] == ["At last."]


def test_a_run_that_waited_too_long_gets_the_busy_reply(responder, send, slack):
    responder(role={"paused": True}, limits={"busy_reply": "Busy."})
    send(mention())
    with clock.travel(timedelta(seconds=61)):
        tick()
        send_due()
    assert slack.texts == ["Busy."]


def test_a_full_queue_gets_the_busy_reply_and_its_redelivery_nothing(responder, send, slack, monkeypatch):
    monkeypatch.setattr(triggers, "MAX_QUEUE_DEPTH", 1)
    responder(says("Answer."), limits={"busy_reply": "Busy."})
    assert [send(mention(ts=ts)).status_code for ts in ("1.1", "1.2")] == [200, 200]
    settle()
    send(mention(ts="1.2"))
    settle()
    assert [(post["thread_ts"], post["text"]) for post in slack.posts] == [("1.2", "Busy."), ("1.1", "Answer.")]


def test_a_channel_has_one_role_across_all_fleets(responder, crew, outside):
    responder()
    rival = {"rival": outside.role("rival", triggers=IN_C1)}
    with pytest.raises(definitions.InvalidDefinition, match=r"roles.rival.triggers\[0\].slack: 'C1' .* another fleet"):
        definitions.apply_file(json.dumps({"fleet": "other", "roles": rival}), actor=Actor("an owner"))
    with pytest.raises(definitions.InvalidDefinition, match="answered by crew/responder"):
        definitions.apply_file(json.dumps({"fleet": "other", "roles": rival}), actor=COMMAND_LINE, dry_run=True)
    assert Fleet.objects.count() == 1

    crew.apply({"responder": outside.role("responder")})
    Crew("other").apply(rival)
    assert mentions.receive(mention()).role.name == "rival"


def direct(text="What changed?", **fields):
    return mention(text, type="message", channel="D1", channel_type="im", **fields)


def test_a_direct_message_is_answered_by_the_role_that_takes_them(crew, outside, send, slack):
    crew.apply({"responder": outside.role("responder", says("59."), triggers=[{"slack": "direct-messages"}])})
    ignored = [direct(ts="2.0", bot_id="B1"), direct(ts="3.0", subtype="message_changed"), mention(type="message")]
    for payload in (direct(), direct(), *ignored):
        assert send(payload).status_code == 200
    settle()
    assert [(post["channel"], post["text"]) for post in slack.posts] == [("D1", "59.")]
    assert Run.objects.get().input == "What changed?"


def test_a_direct_message_does_not_reach_a_channels_role(responder, send, slack):
    responder(says("For the channel only."))
    send(direct())
    send(direct())
    settle()
    assert slack.texts == [mentions.NO_ROLE_FOR_DIRECT_MESSAGES]
    assert not Run.objects.exists()
