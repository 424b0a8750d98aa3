"""What lies on the way to an outcome, what does not, and which cause comes first."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.core import clock
from apps.diagnosis import outcomes
from apps.diagnosis.explain import explain_run
from apps.engine import controls, decisions, delivery, triggers
from apps.engine.execution import execute
from apps.memory import eviction
from apps.traces.retention import expire_payloads
from tests.diagnosis.watchlist import BRIEFING, FIELDS, FINDING, KEY, PAGE, briefer, found, hand_over, store
from tests.support.crew import TESTER, claim_next, drain, tick
from tests.support.outside import Raw, api_error, by_turn, calls, in_order, says, tool

REFUSAL = says("", "refusal")


def delegate(role, *tasks):
    return calls(*(tool("delegate", role=role, task=task) for task in tasks))


def test_faults_that_were_recovered_from_are_listed_and_not_blamed(watchlist, outside):
    flaky = calls(tool("fetch_page", url=outside.serve("/flaky", in_order(Raw("", 503), Raw(PAGE)))))
    turns = [flaky, flaky, store(), hand_over([{"domain": 1}]), hand_over(), says("Scanned.")]

    diagnosis = watchlist.week(scan=[in_order(api_error(529, "overloaded_error"), *turns)])

    assert diagnosis.verdict == "healthy"
    assert diagnosis.ruled_out[-1].endswith("/flaky and a rejected payload for findings.")


def test_a_repaired_payload_is_not_blamed_when_the_run_fails_for_another_reason(watchlist):
    diagnosis = watchlist.week(scan=[hand_over([{"domain": 1}]), hand_over(), REFUSAL])

    assert found(diagnosis) == [("model_refused", "scan")]


def test_what_stopped_the_chain_ranks_before_an_earlier_fault_that_only_cost_content(watchlist):
    diagnosis = watchlist.week(down=(0,), writer=[REFUSAL])

    assert found(diagnosis) == [("model_refused", "writer"), ("source_unreachable", "scan")]
    assert diagnosis.headline == "The briefing is missing: the model refused the task of the writer."


def test_a_producer_that_gives_up_after_a_rejection_is_blamed_for_the_payload(watchlist):
    diagnosis = watchlist.week(scan=[hand_over([{"domain": 1}]), says("I give up.")])

    assert found(diagnosis) == [("contract_violated", "scan")]


def test_a_read_leads_to_the_faults_of_the_run_that_wrote(watchlist, crew):
    watchlist.week([], down=(2,))

    assert found(explain_run(crew.run("responder"))) == [("source_unreachable", "scan")]


def test_a_read_of_last_week_does_not_bring_back_last_weeks_faults(watchlist):
    watchlist.week(down=(2,), scan=[watchlist.fetch_all, store(key="watchlist/old"), hand_over(), says("Done.")])

    assert watchlist.week(writer=[briefer("watchlist/old")]).verdict == "healthy"


def test_a_miss_leads_to_the_failure_that_rolled_the_write_back(watchlist, crew):
    watchlist.week(scan=[store(), REFUSAL])

    diagnosis = explain_run(crew.run("responder"))

    assert found(diagnosis) == [("model_refused", "scan"), ("memory_never_written", "responder")]
    assert "rolled back" in diagnosis.causes[1].text


def test_a_miss_leads_to_the_only_writer_failing_before_it_wrote(watchlist, crew):
    watchlist.week(scan=[REFUSAL])

    assert found(explain_run(crew.run("responder")))[0] == ("model_refused", "scan")
    with clock.travel(timedelta(weeks=1)):
        assert found(explain_run(crew.run("responder"))) == [("memory_never_written", "responder")]


def test_a_miss_leads_to_a_writers_faults_only_if_it_wrote_nothing(watchlist, crew):
    watchlist.week(scan=[watchlist.fetch_all, hand_over([]), says("Nothing.")], down=(0,))
    assert found(explain_run(crew.run("responder")))[0] == ("source_unreachable", "scan")

    watchlist.week(scan=[watchlist.fetch_all, store(key="watchlist/other"), hand_over(), says("Done.")], down=(0,))
    assert found(explain_run(crew.run("responder"))) == [("memory_never_written", "responder")]


def test_a_miss_leads_to_a_denied_write(watchlist, crew):
    watchlist.week(roles={"scan": {"memory": {"write": ["other"]}}})

    diagnosis = explain_run(crew.run("responder"))

    assert found(diagnosis) == [("memory_denied", "scan"), ("memory_never_written", "responder")]


def test_a_miss_leads_to_the_writers_skipped_schedule(watchlist, crew):
    watchlist.build(roles={"scan": {"triggers": [{"cron": "* * * * *"}], "paused": True}, "responder": {}})
    watchlist.outside.role("responder", briefer("watchlist/latest"))
    with clock.travel(timedelta(minutes=2)):
        tick()
        assert found(explain_run(crew.run("responder")))[0] == ("role_paused", "scan")


def test_a_read_that_came_before_the_write_says_so(watchlist, crew):
    watchlist.build()
    early = crew.run("responder")
    crew.run("scan")

    assert "written only later" in explain_run(early).summary


def test_a_miss_names_the_nearest_key(watchlist):
    diagnosis = watchlist.week(writer=[briefer("watchlist/finding/{week}")])

    assert found(diagnosis) == [("memory_never_written", "writer")]
    assert "the nearest key that exists is watchlist/findings/" in diagnosis.summary


def test_a_role_without_any_grant_was_denied_memory(watchlist):
    assert found(watchlist.week(roles={"writer": {"memory": {}}})) == [("memory_denied", "writer")]


def test_an_empty_listing_leads_to_the_eviction_and_to_who_deleted(watchlist, crew, outside):
    watchlist.week()
    eviction.delete(crew.fleet, crew.fleet.memory_entries.get().key, actor=TESTER)
    outside.role("responder", calls(tool("memory_list", prefix="watchlist/")), says("I know of nothing."))

    diagnosis = explain_run(crew.run("responder"))

    assert found(diagnosis) == [("memory_evicted", "responder")]
    assert "needed a memory entry that a test had deleted." in diagnosis.summary


def test_a_payload_whose_key_expired_while_it_was_held_is_blamed_on_the_eviction(watchlist, crew):
    watchlist.week(
        scan=[store(), hand_over([FINDING | {"diff": KEY}]), says("Done.")],
        handoff={"schema": {"findings": [FIELDS | {"diff": "storage-key"}]}, "not_before": "0 0 1 1 *"},
        memory={"watchlist": {"ttl": "1h"}},
    )
    with clock.travel(timedelta(hours=2)):
        delivery.release(crew.fleet.handoffs.get(), actor=TESTER)

    assert found(watchlist.why()) == [("memory_evicted", "scan"), ("contract_violated", "scan")]


def test_a_sub_agents_fault_is_its_own_unless_it_was_asked_again(crew, outside):
    helper = outside.role("helper", lambda request: REFUSAL if "first" in request.text else says("Found."))
    crew.apply({"boss": outside.role("boss", delegates=["helper"]), "helper": helper})

    def causes(*turns):
        outside.role("boss", *turns, says("Done."))
        return found(explain_run(crew.run("boss")))

    assert causes(delegate("helper", "first"), delegate("helper", "second")) == []
    assert causes(delegate("helper", "first", "second")) == [("model_refused", "helper")]
    assert causes(delegate("helper", "first one", "first two")) == [("model_refused", "helper")] * 2


def test_a_sub_agent_is_not_blamed_for_what_its_caller_did_later(crew, outside):
    boss = outside.role("boss", delegate("helper", "Look."), REFUSAL, delegates=["helper"])
    crew.apply({"boss": boss, "helper": outside.role("helper")})
    crew.run("boss")

    assert explain_run(crew.runs("helper")[0]).verdict == "healthy"


def test_a_caller_that_times_out_is_explained_by_its_queued_sub_agent(crew, outside):
    roles = {"boss": outside.role("boss", delegate("helper", "Look."), delegates=["helper"], timeout="20s")}
    crew.apply(roles | {"helper": outside.role("helper")}, limits={"max_parallel_runs_per_role": 1})
    holder = crew.start("helper")
    claim_next()
    boss = crew.start("boss")
    execute(claim_next())
    with clock.travel(timedelta(seconds=25)):
        tick()

    diagnosis = explain_run(boss)

    assert found(diagnosis) == [("queue_blocked", "helper"), ("timed_out", "boss")]
    assert diagnosis.causes[0].subjects == [str(holder.id)]


def test_a_wait_that_the_run_outlived_is_told_and_not_blamed(watchlist, crew):
    watchlist.build(limits={"max_parallel_runs": 1})
    holder, question = crew.start("scan"), crew.start("responder")
    drain()

    diagnosis = explain_run(question)

    assert diagnosis.verdict == "healthy"
    assert f"slots are taken; behind run {holder.short_id}" in diagnosis.summary


def test_a_cancelled_run_names_who_cancelled_it(watchlist, crew):
    watchlist.build()
    controls.cancel(crew.start("scan"), actor=TESTER)

    assert watchlist.why().summary.startswith("The briefing is missing: the run of the scan was cancelled (by a test")


def test_an_approval_is_pending_then_refused_or_left_to_expire(watchlist, crew):
    assert found(watchlist.week(handoff={"approval": True})) == [("approval_pending", "scan")]

    decisions.decide(crew.fleet.approvals.get(), approve=False, actor=TESTER, note="Too thin.")
    assert found(watchlist.why()) == [("hook_denied", "scan")]
    assert "Rejected by a test: Too thin" in watchlist.why().summary

    crew.run("scan")
    with clock.travel(timedelta(days=4)):
        tick()
    assert watchlist.why().headline.startswith("The briefing is missing: nobody decided in time")


def test_a_run_that_three_workers_lost_is_blamed_on_the_workers(watchlist, crew):
    watchlist.build()
    crew.start("scan")
    for minutes in (1, 2, 3):
        with clock.travel(timedelta(minutes=minutes - 1)):
            claim_next()
        with clock.travel(timedelta(minutes=minutes)):
            silent = watchlist.why()
            tick()

    assert "has stopped responding" in silent.summary
    assert (watchlist.why().state, found(watchlist.why())) == ("missing", [("no_worker", "scan")])


def test_a_retry_takes_the_place_of_the_run_that_failed(watchlist, crew, outside):
    watchlist.week(writer=[REFUSAL])
    outside.role("writer", briefer())
    triggers.retry(crew.runs("writer")[0], actor=TESTER)
    drain()

    assert watchlist.why().verdict == "healthy"


def test_an_edit_before_a_failure_is_a_suspect_and_no_more(watchlist):
    watchlist.week()
    watchlist.build(roles={"writer": {"prompt": "You play writer. Be brief."}})
    described = {"writer": {"prompt": "You play writer. Be brief.", "description": "Writes."}}

    diagnosis = watchlist.week(writer=[says("-")], roles=described | {"scan": {"description": "Scans."}})

    assert found(diagnosis) == [("role_changed", "writer"), ("non_answer", "writer")]
    assert diagnosis.causes[0].suspect
    assert diagnosis.summary.startswith("The briefing is empty, perhaps because the writer had its prompt changed by a")
    assert watchlist.week([], roles=described).verdict == "nothing_to_report"
    assert found(watchlist.week([], down=(0,), roles=described)) == [("source_unreachable", "scan")]


def test_an_edit_after_which_the_score_fell_is_a_suspect(watchlist):
    evals = {"evals": [{"name": "concise", "check": "size(output) < 100"}]}
    watchlist.week(roles={"writer": evals})
    edited = {"writer": evals | {"prompt": "You play writer. Be thorough."}}

    diagnosis = watchlist.week(writer=[by_turn(says(BRIEFING * 9))], roles=edited)

    assert (diagnosis.state, found(diagnosis)) == ("degraded", [("role_changed", "writer")])
    assert "fell from 100%" in diagnosis.causes[0].text


def test_without_evidence_it_says_so_and_what_it_ruled_out(watchlist):
    diagnosis = watchlist.week(writer=[says("Acme: 59.")])

    assert (diagnosis.verdict, diagnosis.causes) == ("unknown", [])
    assert "Ruled out: every site was reached (4); " in diagnosis.summary
    assert "memory" not in diagnosis.summary


def test_the_answer_outlives_the_payloads_and_says_that_they_have_expired(watchlist, crew):
    before = watchlist.week([], down=(1,))
    expire_payloads(crew.fleet.pk, clock.now())

    with CaptureQueriesContext(connection) as queries:
        after = watchlist.why()

    assert (after.evidence_expired, after.causes[0].text) == (True, before.causes[0].text)
    assert "have expired" in after.summary
    assert not [query for query in queries if "traces_span" in query["sql"] or "runs_step" in query["sql"]]


def test_ten_times_the_history_takes_the_same_queries(watchlist, crew):
    """Each scan reads what the one before it wrote, so a walk that followed history would grow with it."""
    notes = calls(tool("memory_read", key="watchlist/notes"), tool("memory_write", key="watchlist/notes", value=1))
    scan = [notes, store(), hand_over(), says("Done.")]

    def queries_after(good_weeks):
        for _ in range(good_weeks):
            watchlist.week(scan=scan)
        watchlist.week(scan=[notes, watchlist.fetch_all, store([]), hand_over([]), says("Done.")], down=(1,))
        with CaptureQueriesContext(connection) as queries:
            assert found(watchlist.why()) == [("source_unreachable", "scan")]
            outcomes.current(crew.fleet)
        return len(queries)

    assert queries_after(1) == queries_after(17)
    assert len(crew.runs("scan")) == 20


def test_a_model_without_a_price_is_not_taken_for_a_spent_budget(crew, outside):
    crew.apply({"a": outside.role("a", model="haiku")}, budgets=[{"usd": 50, "per": "month"}])

    diagnosis = explain_run(crew.run("a"))

    assert found(diagnosis) == [("budget_exceeded", "a")]
    assert "its model has no known price" in diagnosis.summary
    assert diagnosis.causes[0].fix.startswith("Correct the model's name")


def test_a_role_that_only_wrote_what_was_read_is_not_missed(crew, outside):
    write = calls(tool("memory_write", key="notes/a", value="x"))
    read = calls(tool("memory_read", key="notes/a"))
    crew.apply(
        {
            "scan": outside.role("scan", write, says("Stored."), memory={"write": ["notes"]}),
            "responder": outside.role("responder", in_order(read, says("x"), REFUSAL), memory={"read": ["notes"]}),
        }
    )
    assert [crew.run(role).status for role in ("scan", "responder")] == ["succeeded", "succeeded"]

    diagnosis = explain_run(crew.run("responder"))

    assert found(diagnosis) == [("model_refused", "responder")]
    assert "Runs of scan" not in [change.what for change in diagnosis.changes]
