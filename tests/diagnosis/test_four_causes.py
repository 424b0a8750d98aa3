"""The four faults that an empty briefing most often comes down to, and the weeks in which nothing is wrong."""

from datetime import timedelta

from apps.core import clock
from apps.diagnosis import outcomes
from apps.diagnosis.explain import explain_run
from apps.engine import delivery
from apps.runs.states import Trigger
from tests.diagnosis.watchlist import FIELDS, found
from tests.support.crew import TESTER, claim_next, drain, tick

STRICTER = {"schema": {"findings": [FIELDS | {"severity": "enum[low, high]"}]}}


def test_a_good_week_is_healthy(watchlist):
    diagnosis = watchlist.week()

    assert (diagnosis.verdict, diagnosis.state, diagnosis.causes) == ("healthy", "good", [])


def test_a_quiet_week_is_no_fault(watchlist):
    diagnosis = watchlist.week([])

    assert (diagnosis.verdict, diagnosis.state, diagnosis.causes) == ("nothing_to_report", "empty", [])


def test_unreachable_sites_are_named_with_their_reasons(watchlist, crew):
    watchlist.week()
    diagnosis = watchlist.week([], down=(1, 3))

    assert found(diagnosis) == [("source_unreachable", "scan")]
    assert diagnosis.causes[0].subjects == [watchlist.sites[1], watchlist.sites[3]]
    assert "/site1: HTTP 503; " in diagnosis.summary
    assert diagnosis.summary.endswith("so it handed over no findings.")
    assert ("Sites that scan reached", "4 of 4", "2 of 4") in [(it.what, it.before, it.now) for it in diagnosis.changes]
    (briefing,) = outcomes.current(crew.fleet)
    assert briefing.headline == "The briefing is empty: the scan could not reach 2 of 4 sites."
    assert (briefing.state, briefing.run) == ("empty", crew.runs("writer")[-1])


def test_a_briefing_from_half_the_sites_is_degraded(watchlist):
    diagnosis = watchlist.week(down=(0, 1))

    assert (diagnosis.state, found(diagnosis)) == ("degraded", [("source_unreachable", "scan")])


def test_a_changed_contract_names_the_field_and_who_changed_it(watchlist):
    watchlist.week()
    diagnosis = watchlist.week(handoff=STRICTER)

    assert (diagnosis.state, found(diagnosis)) == ("missing", [("contract_changed", "scan")])
    assert diagnosis.causes[0].subjects == ["findings[0].severity"]
    assert "after a test changed the contract findings on " in diagnosis.summary
    assert "fits version 1 and not version 2" in diagnosis.causes[0].text


def test_a_payload_that_is_delivered_again_leaves_nothing_to_blame(watchlist, crew):
    watchlist.build()
    watchlist.week(handoff=STRICTER)
    watchlist.build()

    delivery.deliver_again(crew.fleet.handoffs.get(), actor=TESTER)
    drain()

    assert watchlist.why().verdict == "healthy"


def test_an_eviction_is_named_with_its_rule(watchlist, crew):
    watchlist.build(handoff={"not_before": "0 0 1 1 *"}, memory={"watchlist": {"ttl": "1h"}})
    crew.run("scan")
    with clock.travel(timedelta(hours=2)):
        delivery.release(crew.fleet.handoffs.get(), actor=TESTER)
        drain()
        diagnosis = watchlist.why()

    assert found(diagnosis) == [("memory_evicted", "writer")]
    assert diagnosis.causes[0].subjects[0].startswith("watchlist/findings/20")
    assert "because watchlist keeps entries for 1h" in diagnosis.summary


def test_a_queued_run_names_the_slot_holders_also_after_the_queue_has_drained(watchlist, crew):
    watchlist.build(limits={"max_parallel_runs": 1, "queue_timeout": "5s"})
    holder = crew.start("scan")
    claim_next()
    question = crew.start("responder", trigger=Trigger.SLACK)

    stuck = explain_run(question)
    with clock.travel(timedelta(seconds=6)):
        tick()
    with clock.travel(timedelta(minutes=1)):
        drain()
    later = explain_run(question)

    assert stuck.summary.startswith("The responder is stuck in the queue behind the fleet's limit of 1 run at a time")
    assert "so it was turned away after 6 seconds" in later.summary
    for diagnosis in (stuck, later):
        assert found(diagnosis) == [("queue_blocked", "responder")]
        assert diagnosis.causes[0].subjects == [str(holder.id)]
