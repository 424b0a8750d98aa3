"""Which chain an outcome is judged by, and the chain that should exist and does not."""

from datetime import UTC, datetime, timedelta

import pytest

from apps.core import clock
from apps.diagnosis import outcomes
from apps.diagnosis.expectations import Expectation
from apps.diagnosis.explain import explain_outcome
from apps.engine import controls
from tests.diagnosis.watchlist import BRIEFING, found
from tests.support.crew import TESTER, claim_next, drain, tick
from tests.support.outside import calls, says, tool

SUNDAY = datetime(2027, 1, 3, 12, tzinfo=UTC)
WEEKLY = {"roles": {"scan": {"triggers": [{"cron": "0 9 * * MON"}]}}, "outcome": {"due": "30 9 * * MON"}}


@pytest.fixture(autouse=True)
def _on_a_sunday():
    with clock.travel(SUNDAY):
        yield


def monday(hour, minute, week=0):
    return clock.travel(datetime(2027, 1, 4, hour, minute, tzinfo=UTC) + timedelta(weeks=week))


def test_an_outcome_is_not_missing_before_it_was_first_due(watchlist):
    watchlist.build(**WEEKLY)

    assert (watchlist.why().state, watchlist.why().verdict) == ("none", "unknown")


def test_an_outcome_that_gets_its_due_time_later_was_not_missed(watchlist):
    watchlist.week()
    with monday(12, 0, week=2):
        watchlist.build(outcome=WEEKLY["outcome"])
        assert watchlist.why().state == "good"


def test_last_weeks_briefing_does_not_stand_in_when_no_scheduler_ran(watchlist):
    watchlist.build(**WEEKLY)
    with monday(9, 0):
        tick()
        drain()
    with monday(8, 59, week=1):
        assert watchlist.why().state == "good"
    with monday(9, 5, week=1):
        diagnosis = watchlist.why()

    assert (diagnosis.state, found(diagnosis)) == ("missing", [("schedule_missed", "scan")])
    assert "did not start on Mon 11 Jan at 09:00 (no scheduler was running)" in diagnosis.summary


def test_a_skipped_tick_names_who_paused_also_after_the_resume(watchlist, crew):
    watchlist.build(**WEEKLY)
    controls.set_fleet_paused(crew.fleet, True, actor=TESTER)
    with monday(9, 0):
        tick()
    with monday(10, 0):
        controls.set_fleet_paused(crew.fleet, False, actor=TESTER)
        diagnosis = watchlist.why()
        crew.run("scan")
        assert watchlist.why().verdict == "healthy"
        archive, _ = outcomes.archive(crew.fleet, Expectation.of_outcome(crew.fleet, "briefing"), before=None, limit=5)

    assert found(diagnosis) == [("role_paused", "scan")]
    assert "the fleet was paused (by a test on Sun 3 Jan at 12:00)" in diagnosis.summary
    assert [assessment.state for assessment in archive] == ["good", "missing"]


def test_a_due_outcome_that_nothing_starts_is_missing(watchlist):
    watchlist.build(outcome=WEEKLY["outcome"])
    with monday(9, 31):
        diagnosis = watchlist.why()

    assert (diagnosis.state, diagnosis.verdict) == ("missing", "unknown")
    assert "it was due on Mon 4 Jan at 09:30, and nothing started it" in diagnosis.summary


def test_a_chain_under_way_is_said_to_be_so_and_is_late_after_its_due_time(watchlist, crew, settings):
    settings.FLEETDASH_LEASE_SECONDS = 3600
    watchlist.build(outcome=WEEKLY["outcome"])
    with monday(9, 25):
        crew.start("scan")
        claim_next()
        early = watchlist.why()
    with monday(9, 31):
        late = watchlist.why()

    assert (early.state, early.summary) == ("pending", "The briefing is not ready yet: the scan is still running.")
    assert (late.state, late.summary) == ("missing", "The briefing is late: the scan is still running.")


def test_a_held_hand_off_is_under_way(watchlist):
    diagnosis = watchlist.week(handoff={"not_before": "0 9 * * MON"})

    assert (diagnosis.state, diagnosis.causes) == ("pending", [])
    assert "will be released on Mon 4 Jan at 09:00" in diagnosis.summary


def test_a_trial_run_is_no_occurrence(watchlist, crew, outside):
    watchlist.week()
    outside.role("writer", says("", "refusal"))
    crew.run("writer", trial=True)

    assert watchlist.why().verdict == "healthy"


def test_an_optional_hand_off_that_was_left_out_is_nothing_to_report(watchlist):
    assert watchlist.week(scan=[says("No news.")], handoff={"optional": True}).verdict == "nothing_to_report"


def test_a_rejected_payload_for_another_consumer_is_no_cause(watchlist, crew):
    findings = {"handoff": "findings", "producer": "scan", "consumer": "writer", "schema": {"findings": ["string"]}}
    aside = {"handoff": "aside", "producer": "scan", "consumer": "responder", "schema": {"n": "integer"}}
    both = calls(tool("handoff_findings", findings=["x"]), tool("handoff_aside", n="many"))

    diagnosis = watchlist.week(
        scan=[both, says("Done.")], writer=[says(BRIEFING)], handoffs=[findings, aside | {"optional": True}]
    )

    assert diagnosis.verdict == "healthy"


def test_an_outcome_of_a_sub_agent_is_missing_when_its_caller_fails_first(crew, outside):
    boss = outside.role("boss", calls(tool("delegate", role="author", task="Write.")), says("Done."))
    roles = {"boss": boss | {"delegates": ["author"]}, "author": outside.role("author")}
    crew.apply(roles, outcomes={"report": {"role": "author"}})
    crew.run("boss")
    assert explain_outcome(crew.fleet, "report").verdict == "healthy"

    outside.role("boss", says("", "refusal"))
    crew.run("boss")
    assert found(explain_outcome(crew.fleet, "report")) == [("model_refused", "boss")]


def test_an_expectation_that_cannot_be_evaluated_is_not_met_and_says_why(watchlist):
    diagnosis = watchlist.week(outcome={"expect": "int(output) > 3"})

    assert diagnosis.state == "empty"
    assert "could not be checked (int(output) > 3: " in diagnosis.steps[-1].text


def test_the_archive_pages_without_gaps(watchlist, crew):
    for findings in ([], [], []):
        watchlist.week(findings)
    expectation = Expectation.of_outcome(crew.fleet, "briefing")

    first, before = outcomes.archive(crew.fleet, expectation, before=None, limit=2)
    second, end = outcomes.archive(crew.fleet, expectation, before=before, limit=2)

    assert ([assessment.start for assessment in first + second], end) == (crew.runs("scan")[::-1], None)
