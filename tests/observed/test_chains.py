"""Chains that ran elsewhere, as outcomes, Why and alerts see them."""

from datetime import timedelta

import pytest

from apps.core import clock
from apps.diagnosis import outcomes
from apps.diagnosis.expectations import Expectation
from apps.diagnosis.traces import explain_trace
from apps.handoffs.models import Handoff
from apps.outbox.models import Message
from tests.observed.conftest import first_cause
from tests.support.elsewhere import Program, briefing, send, work_off

FINDINGS = {"handoff": "findings", "producer": "researcher", "consumer": "writer"}
ALERTS = [{"email": "ops@example.com"}]
TEXT = "A long enough briefing."


def alerts_sent():
    return Message.objects.filter(purpose=Message.Purpose.ALERT).count()


def archive(fleet):
    found, _ = outcomes.archive(fleet, Expectation.of_outcome(fleet, "briefing"), before=None, limit=10)
    return [chain.state for chain in found]


def alone(name, input, answer, **options):
    """An agent in a trace of its own."""
    program = Program(ago=options.pop("ago", 60))
    return program.answers(name, input, answer, **options)


def test_a_chain_that_broke_off_is_the_outcomes_newest_and_alerts_once(declare, why):
    send(fleet := declare(alerts=ALERTS), briefing(ago=600).spans)
    assert why().summary.startswith("The briefing is there: no fault was found on the way")

    crash = briefing(search_error="RuntimeError: search is down")
    send(fleet, crash.spans)
    send(fleet, crash.spans)

    assert (why().state, first_cause(why())) == ("missing", ("researcher", "tool_failed"))
    assert first_cause(explain_trace(fleet, crash.trace_id)) == ("researcher", "tool_failed")
    assert archive(fleet) == ["missing", "good"]
    assert alerts_sent() == 1
    assert fleet.incidents.get().title.startswith("The briefing is missing")

    send(fleet, briefing(ago=5).spans)
    assert fleet.incidents.get().closed_at


def test_an_older_good_trace_that_comes_late_clears_nothing_and_shows_what_is_missing(declare, why):
    send(fleet := declare(alerts=ALERTS), briefing(search_error="Down").spans)
    assert why().state == "none"
    send(fleet, briefing(ago=600).spans)

    assert (why().state, fleet.incidents.get().closed_at, alerts_sent()) == ("missing", None, 1)


def test_a_chain_whose_root_has_not_come_is_under_way_until_its_time_is_up(declare, why):
    send(fleet := declare(alerts=ALERTS), briefing(ago=600).spans)
    send(fleet, briefing().without("weekly", "writer"))
    assert (why().state, alerts_sent()) == ("pending", 0)
    assert "root span has not arrived" in why().summary

    with clock.travel(clock.now() + timedelta(minutes=11)):
        work_off()
        assert (why().state, alerts_sent()) == ("missing", 1)


def test_late_spans_reword_an_alert_and_send_no_other(declare, why):
    program = briefing(search_error="Down")
    send(fleet := declare(alerts=ALERTS), program.named("researcher"))
    assert "stopped with an error" in fleet.incidents.get().title
    send(fleet, program.spans)

    assert "could not use search" in fleet.incidents.get().title
    assert alerts_sent() == 1


def test_an_empty_outcome_alerts_once_though_its_first_run_comes_last(declare):
    program = briefing(found=[])
    send(fleet := declare(alerts=ALERTS), program.without("researcher", "weekly"))
    send(fleet, program.spans)
    assert (fleet.incidents.count(), alerts_sent()) == (1, 1)


def test_a_failure_that_turns_out_to_be_a_sub_agents_is_withdrawn(declare, why):
    program = Program()
    with program.agent("writer", "Write.", TEXT):
        program.answers("researcher", "Look.", None, error="Down")
        program.answers("researcher", "Look.", "Found.")
    failed, *_ = program.named("researcher")
    send(fleet := declare(), [failed])
    assert fleet.incidents.get().closed_at is None

    send(fleet, program.spans)
    assert fleet.incidents.get().closed_at
    assert why().verdict == "healthy"


def test_a_run_that_its_program_tried_again_is_no_fault(declare, why):
    program = Program()
    with program.span("main"):
        program.answers("researcher", "Look.", None, error="Down")
        program.answers("researcher", "Look.", "Found.")
        program.answers("writer", "Found.", TEXT)
    send(fleet := declare(), program.spans)

    assert (why().verdict, explain_trace(fleet, program.trace_id).verdict) == ("healthy", "healthy")
    assert (archive(fleet), fleet.incidents.count()) == (["good"], 0)


def test_a_crash_between_the_agents_is_named(declare, why):
    send(fleet := declare(), briefing(ago=600).spans)
    program = Program()
    with program.span("weekly", error="KeyError: 'items'"):
        program.answers("researcher", "Look.", "Found.")
    send(fleet, program.spans)
    assert "the program around the researcher failed in weekly (KeyError: 'items')" in why().summary


def test_branches_that_ran_side_by_side_both_lead_to_the_next(crew, declare):
    program = Program()
    with program.span("main"):
        branches = [program.agent("researcher", "A.", "a"), program.agent("analyst", "B.", "b")]
        for branch in branches:
            branch.close()
        program.answers("writer", "a b", TEXT)
    send(fleet := declare(), program.spans)

    researcher, analyst, writer = fleet.runs.order_by("created_at")
    assert (analyst.producers, writer.producers, archive(fleet)) == ([], [researcher, analyst], ["good"])


def test_without_content_it_is_neither_empty_nor_plainly_healthy(declare, why):
    program = Program()
    with program.agent("writer"):
        program.model()
        program.tool("search").close()
    send(fleet := declare(), program.spans)

    assert (why().state, fleet.incidents.count()) == ("good", 0)
    assert "they do not show everything" in why().headline
    assert "do not hold the answer of the writer" in why().summary
    assert "do not hold every tool result" in why().summary


def test_an_outcome_that_nothing_has_reported_offers_no_start(declare, why):
    declare()
    assert (why().remedies, why().ruled_out) == ([], [])


def test_a_schema_is_checked_and_not_enforced(crew, declare, why):
    program = Program()
    with program.span("main"):
        program.answers("researcher", "Look.", '```json\n{"items": "none"}\n```')
        program.answers("writer", "Write.", TEXT)
    send(declare(handoffs=[FINDINGS | {"schema": {"items": ["string"]}}]), program.spans)

    handoff = Handoff.objects.get()
    assert (handoff.status, handoff.payload, handoff.errors[0]["field"]) == ("delivered", {"items": "none"}, "items")
    assert list(handoff.consumer_runs.all()) == crew.runs("writer")
    assert (why().state, first_cause(why())) == ("degraded", ("researcher", "contract_violated"))
    assert [link.label for link in why().causes[0].remedies] == ["Edit the contract"]


@pytest.mark.parametrize("consumer_first", [False, True])
@pytest.mark.parametrize("by", ["link", "text", "quote"])
def test_a_declared_handoff_joins_two_traces(crew, declare, why, by, consumer_first):
    older = alone("researcher", "Look.", '{"price": 59, "plan": "Pro"}', ago=500)
    producer = alone("researcher", "Look.", '{"price": 59, "plan": "Pro"}', ago=200)
    later = alone("researcher", "Look.", '{"price": 59, "plan": "Pro"}', ago=10)
    asked = {"link": "Write.", "text": '{"plan":"Pro","price":59}', "quote": 'Write up {"price": 59, "plan": "Pro"}.'}
    consumer = alone("writer", asked[by], TEXT, ago=100, links=[older] if by == "link" else [])
    fleet, arriving = declare(handoffs=[FINDINGS]), [older, producer, later, consumer]
    for span in reversed(arriving) if consumer_first else arriving:
        send(fleet, span.program.spans)

    [writer] = crew.runs("writer")
    assert [run.trace_id for run in writer.producers] == [(older if by == "link" else producer).program.trace_id]
    assert sorted(archive(fleet)) == ["good", "pending", "pending"]
    assert (writer.gaps, fleet.incidents.count()) == ([], 0)


def test_a_producer_waits_for_its_consumers_trace_and_its_fault_reaches_the_outcome(declare, why):
    producer = Program(ago=120)
    with producer.agent("researcher", "Look.", "[]"):
        producer.tool("search", {}, error="Down").close()
    send(fleet := declare(handoffs=[FINDINGS], alerts=ALERTS), producer.spans)
    assert (why().state, Handoff.objects.get().status, alerts_sent()) == ("pending", "staged", 0)

    send(fleet, alone("writer", "[]", " ").program.spans)
    assert (why().state, first_cause(why()), alerts_sent()) == ("empty", ("researcher", "tool_failed"), 1)


def test_a_consumer_without_a_producer_still_counts_and_says_so(declare, why):
    send(declare(handoffs=[FINDINGS]), alone("writer", "Write.", TEXT).program.spans)
    assert why().state == "good"
    assert "No run was found that handed over to the writer" in why().summary


@pytest.mark.parametrize("how", ["in turn", "in one batch", "the good one late", "declared afterwards"])
def test_a_search_that_came_back_empty_is_found_two_agents_upstream(crew, declare, why, how):
    good, empty = briefing(ago=600).spans, briefing(ago=5, found=[]).spans
    batches = {"in one batch": [empty + good], "the good one late": [empty, good]}.get(how, [good, empty])
    fleet = crew.apply({}) if how == "declared afterwards" else declare(alerts=ALERTS)
    for batch in batches:
        send(fleet, batch)
    declare(alerts=ALERTS)
    work_off()

    assert (why().state, first_cause(why()), alerts_sent()) == ("empty", ("researcher", "empty_result"), 1)
    assert "got nothing from search" in fleet.incidents.get().title
    assert [run.cause for run in crew.runs("researcher")] == ["", "empty_result"]
    assert why().causes[0].remedies == []


def test_an_outcome_whose_program_fell_silent_is_missed_when_it_is_due(declare, why):
    send(declare(alerts=ALERTS, outcomes={"briefing": {"role": "writer", "due": "0 9 * * *"}}), briefing().spans)
    with clock.travel(clock.now() + timedelta(days=3)):
        work_off()
        assert (why().state, why().remedies, alerts_sent()) == ("missing", [], 1)
        assert "no trace of it has arrived" in why().summary


@pytest.mark.parametrize(
    ("tool", "answer", "verdict"), [("search_knowledge", TEXT, "healthy"), ("watch_page", " ", "explained")]
)
def test_a_tool_with_the_name_of_one_of_ours_is_not_read_as_ours(declare, why, tool, answer, verdict):
    program = Program()
    with program.agent("writer", "Write.", answer):
        program.model("Write.")
        program.tool(tool, {"query": "briefing"}, "[1] A long enough passage for a briefing.").close()
    send(declare(), program.spans)
    assert (why().verdict, why().saved_baselines) == (verdict, False)
