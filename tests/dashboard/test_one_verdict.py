"""The banner, the map, Why and the trace agree, and their buttons lead to the place."""

from importlib import import_module

import pytest
from django.apps import apps

from apps.accounts.models import User
from apps.alerts.models import Incident
from apps.core.errors import Conflict
from apps.dashboard import statuses
from apps.dashboard.overview import current_state
from apps.diagnosis.explain import explain_run
from apps.engine import delivery, triggers
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.outbox.sender import send_due
from apps.runs.models import Run
from apps.runs.states import SENDING, FollowUp, Trigger
from tests.dashboard.test_why import WHY, button, read
from tests.diagnosis.watchlist import BRIEFING, FIELDS, FINDING, Watchlist, hand_over, store
from tests.support.crew import TESTER, drain, tick
from tests.support.outside import Raw, api_error, calls, says, tool

STRICTER = {"schema": {"findings": [FIELDS | {"severity": "integer"}]}}
MAILED = {"writer": {"deliver": [{"email": "team@example.com"}]}}


@pytest.fixture
def watchlist(crew, outside):
    return Watchlist(crew, outside)


@pytest.fixture
def owner(client, db):
    client.force_login(User.objects.create_superuser("owner@example.com"))
    return client


def tones(client, run):
    """Of the banner, Why, the trace's header and the run itself."""
    places = (("/fleets/crew/", ".banner"), (WHY, ".answer"), (f"/runs/{run.id}/", ".verdict"))
    shown = [read(client, path).css_first(selector).attributes["class"].split()[-1] for path, selector in places]
    return {*shown, statuses.of_run(Run.objects.get(pk=run.pk)).tone}


@pytest.fixture
def look_up(crew, outside):
    """Each argument is one reply's orders. B2 fails for as long as it is in `down`."""

    def look_up(*replies, down):
        get_order = outside.http_tool("get_order", {"order": "string"}, idempotent=True)
        outside.serve("/get_order", lambda visit: Raw({}, 500 if visit.json["order"] in down else 200))
        script = [calls(*(tool("get_order", order=order) for order in orders)) for orders in replies]
        roles = {"clerk": outside.role("clerk", *script, says("Done."), tools=["get_order"])}
        crew.apply(roles, tools={"get_order": get_order}, outcomes={"answer": {"role": "clerk"}})
        return crew.run("clerk")

    return look_up


def test_a_call_with_another_input_makes_nothing_good(owner, look_up):
    look_up(["A1"], down=[])
    run = look_up(["B2", "A1", "C3"], ["A1"], down=["B2"])
    page = read(owner, f"/fleets/crew/traces/{run.trace_id}/")

    assert (run.unrecovered, tones(owner, run)) == (1, {"warn"})
    assert not any("recovered" in note for note in explain_run(run).ruled_out)
    rows = [row.text().strip() for row in page.css(".kind-tool .truncate")]
    assert sorted(rows) == [f"get_order order: {order}" for order in ("A1", "A1", "B2", "C3")]
    assert "HTTP 500" in page.css_first(".notice.bad").text()
    assert not page.css(".notice.bad a[href*=spans]")  # neither "made up for it" nor "the same call worked"


def test_the_same_call_is_the_one_with_the_same_input(owner, look_up):
    good = look_up(["A1", "B2"], down=[])
    run = look_up(["B2", "C3"], down=["B2", "C3"])
    failed = run.calls.get(position=1)
    page = read(owner, f"/fleets/crew/traces/{run.trace_id}/spans/{failed.span_id}/")
    assert run.unrecovered == 2
    assert good.calls.get(position=2).span_id in page.css_first(".notice.bad a[href*=spans]").attributes["href"]


def test_a_malformed_call_is_made_good_by_its_repair_and_not_by_its_neighbour(look_up):
    assert look_up([5], ["A1"], down=[]).unrecovered == 0
    assert look_up([5, "A1"], down=[]).unrecovered == 1


def test_the_upgrade_counts_a_failure_that_was_overlooked(look_up):
    run = look_up(["B2", "A1"], down=["B2"])
    run.change(unrecovered=0)
    for _ in range(2):
        import_module("apps.runs.migrations.0014_mark_earlier_runs").count_overlooked_failures(apps, None)
    assert Run.objects.get().unrecovered == 1


def test_a_payload_that_was_delivered_again_is_good_on_every_page(owner, watchlist, crew):
    watchlist.week(handoff=STRICTER, scan=[store(), hand_over(), hand_over(), hand_over(), says("No.")])
    watchlist.build()
    delivery.deliver_again(crew.fleet.handoffs.earliest("created_at"), actor=TESTER)
    drain()
    [scan], [writer] = crew.runs("scan"), crew.runs("writer")

    assert tones(owner, writer) == {"good"}
    assert statuses.of_run(scan)[::2] == ("idle", "Failed, then delivered")
    assert current_state.last_handoffs(crew.fleet)["findings"].status == "delivered"
    assert "Every hand-off fitted its contract in the end." in watchlist.why().ruled_out
    page = read(owner, f"/runs/{scan.id}/why/")
    assert page.css_first(".answer h2").text().startswith("This has been fixed since. The briefing is there")
    assert not page.css(".answer form, .steps form")


def test_a_retry_on_broken_input_is_amber_on_every_page(owner, watchlist, crew):
    watchlist.week(down=[0])
    again = triggers.retry(crew.runs("writer")[0], actor=TESTER)
    drain()
    assert tones(owner, again) == {"warn"}


def test_what_another_contract_rejected_does_not_break_the_input(watchlist, crew):
    findings = {"handoff": "findings", "producer": "scan", "consumer": "writer", "schema": {"findings": [FIELDS]}}
    notes = findings | {"handoff": "notes", "consumer": "responder", "optional": True}
    watchlist.week(scan=[store(), calls(tool("handoff_notes")), hand_over(), says("Ok.")], handoffs=[findings, notes])
    [scan], [writer] = crew.runs("scan"), crew.runs("writer")
    assert (scan.unrecovered, writer.broken_input) == (1, False)


def test_an_answer_that_went_nowhere_is_amber_until_it_is_sent(owner, watchlist, crew, outside):
    hooks = [{"webhook": outside.serve(path, status=410)} for path in ("/a", "/b")]
    watchlist.week(roles={"writer": {"deliver": hooks}})
    send_due()
    [writer] = crew.runs("writer")
    assert (tones(owner, writer), statuses.of_run(writer).word) == ({"warn"}, "Not delivered")
    for path, expected in (("/a", "warn"), ("/b", "good")):
        outside.serve(path)
        queueing.send_again(Message.objects.get(address__endswith=path), actor=TESTER)
        send_due()
        assert tones(owner, writer) == {expected}


@pytest.mark.parametrize("how", ["retry", "start"])
def test_the_page_of_an_alert_says_when_running_again_has_fixed_it(owner, watchlist, crew, how):
    watchlist.week(scan=[api_error(400, "invalid_request_error")])
    link = Incident.objects.get().link
    watchlist.build()
    if how == "retry":
        owner.post(button(read(owner, link), "Run scan again"))
    else:
        crew.start("scan")
    meanwhile = read(owner, link)
    assert ("It is being tried again." in meanwhile.text(), meanwhile.css(".answer form")) == (True, [])
    drain()
    answer = read(owner, link).css_first(".answer")
    assert (answer.attributes["class"], answer.css("form")) == ("answer good", [])
    assert button(answer, "Open the briefing") == "/fleets/crew/outcomes/briefing/"
    assert answer.css_first("h2").text().startswith("This has been fixed since. The briefing is there")


def test_another_fault_does_not_undo_a_fix_and_the_same_one_does(owner, watchlist, crew):
    watchlist.week([], down=(1, 3))
    link = Incident.objects.get().link
    watchlist.week(writer=[says("-")])
    assert read(owner, link).css(".answer form")  # no run has been sound yet
    watchlist.week()
    sound = crew.runs("writer")[-1]
    watchlist.week(scan=[api_error(400, "invalid_request_error")])

    answer = read(owner, link).css_first(".answer")
    assert (answer.attributes["class"], answer.css("form")) == ("answer good", [])
    assert answer.css_first("h2").text().startswith("This had been fixed on ")
    assert answer.css_first("p a").attributes["href"] == f"/runs/{sound.id}/why/"

    watchlist.week([], down=(1,))
    assert "It has been tried again since. The briefing is empty" in read(owner, link).text()


def test_a_retry_that_fails_too_fixes_nothing(owner, watchlist, crew):
    watchlist.week(scan=[api_error(400, "invalid_request_error")])
    link = Incident.objects.get().link
    owner.post(button(read(owner, link), "Run scan again"))
    drain()
    page = read(owner, link)
    assert "It has been tried again since. The briefing is missing" in page.text()
    assert page.css(".answer.bad form")


def test_an_old_payload_says_that_a_newer_one_exists(owner, watchlist, crew):
    watchlist.week(handoff=STRICTER)
    old = crew.fleet.handoffs.get()
    watchlist.week()
    with pytest.raises(Conflict, match="A newer payload exists"):
        delivery.deliver_again(old, actor=TESTER)
    assert "Deliver again" not in [link.label for link in explain_run(old.producer_run).causes[0].remedies]

    page = read(owner, f"/fleets/crew/handoffs/{old.id}/")
    assert "A newer payload exists." in page.text()
    owner.post(button(page, "Deliver it anyway"), {"anyway": page.css_first("[name=anyway]").attributes["value"]})
    assert len(crew.runs("writer")) == 2


@pytest.mark.parametrize("trigger", [Trigger.CHAT, Trigger.API, Trigger.MANUAL])
def test_a_question_to_the_outcomes_role_is_not_the_outcome(watchlist, crew, trigger):
    watchlist.week(scan=[api_error(400, "invalid_request_error")], writer=[says(BRIEFING)], roles=MAILED)
    question = crew.run("writer", "What is new?", trigger=trigger)
    triggers.retry(question, actor=TESTER)
    drain()
    assert (watchlist.why().state, explain_run(question).outcome) == ("missing", "")
    assert Incident.objects.get().closed_at is None
    assert not Message.objects.filter(purpose="delivery").exists()


def test_a_chat_with_the_outcomes_role_leaves_its_box_on_the_map(watchlist, crew):
    watchlist.week()
    [briefing] = crew.runs("writer")
    crew.run("writer", "What is new?", trigger=Trigger.CHAT)
    assert current_state.roles(crew.fleet)["writer"].last == briefing
    again = triggers.retry(briefing, actor=TESTER)
    drain()
    assert current_state.roles(crew.fleet)["writer"].last == again


def test_the_map_tells_the_newest_chain_from_an_earlier_one(owner, watchlist, crew):
    def boxes():
        titles = [node.text() for node in read(owner, "/fleets/crew/").css(".map-desk .node > title")]
        states = dict(title.split(", ")[0].split(": ") for title in titles)
        return [states[name] for name in ("scan", "findings", "writer")]

    watchlist.build()
    crew.run("writer", "What is new?")
    assert boxes() == ["No runs yet", "None yet", "Only asked directly"]
    watchlist.week()
    assert boxes() == ["Succeeded", "1 item", "Succeeded"]
    watchlist.week(scan=[api_error(400, "invalid_request_error")])
    assert boxes() == ["Failed", "1 item earlier", "Succeeded earlier"]


def test_a_chat_turn_is_not_delivered_even_when_it_is_asked_again(crew, outside):
    crew.apply({"writer": outside.role("writer", **MAILED["writer"])})
    triggers.retry(crew.run("writer", trigger=Trigger.CHAT, conversation="c"), actor=TESTER)
    by_api = crew.run("writer", trigger=Trigger.API, conversation="c")
    assert [message.run for message in Message.objects.all()] == [by_api]


def field_behind(client, label):
    path, _, field = button(read(client, WHY), label).partition("#")
    return read(client, path).css_first(f"input#{field}").attributes["value"]


def test_raise_the_budget_leads_to_the_budget_that_was_spent(owner, watchlist):
    watchlist.week(budgets=[{"usd": 50, "per": "month"}, {"tokens": 7, "per": "run"}])
    assert field_behind(owner, "Raise the budget") == "7"


def test_an_eviction_is_one_plain_sentence_that_leads_to_its_cap(owner, watchlist):
    keys = [f"watchlist/{number}f3a9c" for number in range(4)]
    scan = [*(store(key=key) for key in keys), hand_over(), says("Scanned.")]
    writer = [calls(*(tool("memory_read", key=key) for key in keys)), says("-")]
    diagnosis = watchlist.week(scan=scan, writer=writer, memory={"a": {"ttl": "1h"}, "watchlist": {"max_entries": 1}})
    assert diagnosis.headline == (
        "The briefing is empty: the writer needed 3 memory entries that had been evicted, "
        "because watchlist holds at most 1 entry."
    )
    assert field_behind(owner, "Change what memory keeps") == "1"


@pytest.mark.parametrize(
    "reply", [api_error(400, "invalid_request_error"), says("", "refusal"), says("A", "max_tokens")]
)
def test_show_where_leads_to_the_model_call(owner, watchlist, crew, reply):
    watchlist.week(scan=[reply])
    [scan] = crew.runs("scan")
    where = button(read(owner, f"/runs/{scan.id}/"), "Show where")
    assert where.endswith(f"/spans/{crew.spans(scan, kind='model')[-1].span_id}/")


@pytest.mark.parametrize("deliver", [[], [{"slack": "C1"}, {"email": "team@example.com"}]])
def test_a_first_run_saves_baselines_and_alerts_nobody(owner, watchlist, crew, outside, deliver):
    watch = calls(*(tool("watch_page", url=url) for url in watchlist.sites))
    roles = {"scan": {"tools": ["watch_page"]}, "writer": {"deliver": deliver}}
    watchlist.week(scan=[watch, hand_over([]), says("Ok.")], writer=[says("-")], roles=roles)
    send_due()
    tick()
    banner = read(owner, "/fleets/crew/").css_first(".banner.idle")
    assert "Baselines saved: 4 pages were read for the first time" in banner.text()
    assert not Incident.objects.exists()
    assert ("could not be sent" in watchlist.why().summary) == bool(deliver)

    crew.run("scan")
    send_due()
    assert watchlist.why().headline == "The briefing is empty: no fault was found, and there was nothing to report."


def test_the_diffs_that_a_scan_saves_count_as_its_writes(watchlist, crew, outside):
    scan = [calls(tool("watch_page", url=watchlist.sites[0])), store(), hand_over([FINDING]), says("Ok.")]
    watchlist.week(scan=scan, roles={"scan": {"tools": ["watch_page"]}})
    outside.serve("/site0", "<h1>Pricing</h1><p>The Pro plan costs 69 a month and includes ten seats.</p>")
    crew.run("scan")
    assert "wrote 2 memory entries" in watchlist.why().steps[0].text


def test_the_filter_for_faults_lists_exactly_the_finished_runs_that_the_list_marks(owner, crew, outside):
    crew.apply({"writer": outside.role("writer")})
    faults = [{"unrecovered": 1}, {"cause": "non_answer"}, {"broken_input": True}, {"unsent": True}]
    faults += [{"follow_up_errors": {step: "KeyError"}} for step in SENDING]
    for fields in [*faults, {"follow_up_errors": {FollowUp.EXPORT: "KeyError"}}, {}]:
        Run.objects.filter(pk=crew.run("writer").pk).update(**fields)

    marked = {run for run in Run.objects.all() if statuses.of_run(run).tone != "good"}
    assert len(marked) == len(faults)
    assert set(owner.get("/fleets/crew/runs/?status=degraded").context["page"]) == marked
