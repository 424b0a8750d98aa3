from datetime import timedelta

import pytest

from apps.background import tasks
from apps.core import clock
from apps.core.errors import Conflict, NotFound, TooLarge, TooMany
from apps.diagnosis.explain import explain_run
from apps.engine import admission, claims, controls, dispatch, queue, sweeps, triggers
from apps.engine.execution import execute
from apps.runs.models import Run
from apps.runs.states import Trigger
from tests.support.crew import TESTER, claim_next, drain, tick
from tests.support.outside import calls, says, tool


@pytest.fixture
def pair(crew, outside):
    def apply(**limits):
        crew.apply({name: outside.role(name) for name in "ab"}, limits=limits)

    apply()
    return apply


def claim_all():
    return list(iter(claim_next, None))


def test_both_limits_hold_and_a_full_role_blocks_no_other(pair, crew):
    a1, a2, a3, b1, b2 = (crew.start(role) for role in "aaabb")
    assert [lease.run for lease in claim_all()] == [a1, a2, b1]
    assert claims.claim(a3.id, "eager-worker") is None
    assert [
        (place.run, place.position, place.reason, set(place.waits_for)) for place in queue.look(crew.fleet).queued
    ] == [
        (a3, 1, "role_limit", {a1.id, a2.id}),
        (b2, 2, "fleet_limit", {a1.id, a2.id, b1.id}),
    ]


def test_a_message_delivered_twice_claims_once(pair, crew):
    run = crew.start("a")
    assert claims.claim(run.id, "one")
    assert claims.claim(run.id, "two") is None


def test_the_reason_and_the_holders_outlast_the_wait(pair, crew):
    pair(max_parallel_runs=1)
    holder, waiter = crew.start("a"), crew.start("b")
    drain()
    wait = waiter.waits.get()
    assert (wait.reason, wait.holder_ids, wait.limit, bool(wait.ended_at)) == ("fleet_limit", [str(holder.id)], 1, True)
    assert [span.status for span in crew.spans(waiter, kind="queue")] == ["ok"]
    assert not holder.waits.exists()


def test_work_that_has_begun_goes_first(crew, outside):
    caller = outside.role("a", calls(tool("delegate", role="b", task="Go.")), says("Ok."), delegates=["b"])
    crew.apply({"a": caller, "b": outside.role("b"), "c": outside.role("c")}, limits={"max_parallel_runs": 1})
    crew.start("a")
    crew.start("c")
    order = []
    while lease := claim_next():
        order.append(lease.run.role.name)
        execute(lease)
    assert order == ["a", "b", "a", "c"]


@pytest.mark.parametrize("trigger", Trigger.values)
def test_only_someone_who_waits_is_turned_away(pair, crew, trigger):
    pair(busy_reply="Later, please.")
    crew.start("a", trigger=Trigger(trigger))
    with clock.travel(timedelta(seconds=61)):
        tick()
    expected = ("turned_away", "Later, please.") if trigger in ("api", "slack", "chat") else ("queued", "")
    assert Run.objects.values_list("status", "output").get() == expected


def test_a_full_queue_refuses_new_triggers_but_knows_its_keys(pair, crew, monkeypatch):
    monkeypatch.setattr(triggers, "MAX_QUEUE_DEPTH", 2)
    first = crew.start("a", idempotency_key="k")
    assert crew.start("b", idempotency_key="k") != first
    with pytest.raises(TooMany):
        crew.start("a")
    assert crew.start("a", idempotency_key="k") == first


def test_bad_triggers_say_what_is_wrong(pair, crew):
    with pytest.raises(NotFound, match="Did you mean 'a'"):
        crew.start("aa")
    with pytest.raises(TooLarge):
        crew.start("a", "x" * (triggers.MAX_INPUT_CHARACTERS + 1))
    with pytest.raises(Conflict, match="still queued"):
        triggers.retry(crew.start("a"), actor=TESTER)


def test_a_paused_role_keeps_its_runs_queued_and_says_why(pair, crew):
    controls.set_role_paused(crew.fleet, "a", True, actor=TESTER)
    paused = crew.run("a")
    assert (paused.status, paused.wait_reason, crew.run("b").status) == ("queued", "role_paused", "succeeded")
    controls.set_role_paused(crew.fleet, "a", False, actor=TESTER)
    drain()
    assert (crew.runs("a")[0].status, crew.runs("a")[0].role_version.number) == ("succeeded", 1)


def test_a_pause_stops_a_run_under_way_and_its_clock(pair, crew, outside):
    crew.start("a")
    lease = claim_next()
    controls.set_fleet_paused(crew.fleet, True, actor=TESTER)
    execute(lease)
    assert (Run.objects.values_list("status", "wait_reason").get(), outside.requests) == (
        ("queued", "fleet_paused"),
        {},
    )
    with clock.travel(timedelta(days=1)):
        tick()
        controls.set_fleet_paused(crew.fleet, False, actor=TESTER)
        drain()
    assert Run.objects.get().status == "succeeded"


def test_a_run_takes_the_version_of_its_start_and_keeps_it(crew, outside):
    def edit(prompt):
        crew.apply({"a": {"prompt": f"You play a. {prompt}"}})

    outside.role("a")
    edit("First.")
    crew.start("a")
    edit("Second.")
    lease = claim_next()
    edit("Third.")
    execute(lease)
    assert (outside.requests["a"][0].system, Run.objects.get().role_version.number) == ("You play a. Second.", 2)


def test_a_queued_run_of_a_removed_role_fails_clearly(pair, crew, outside):
    crew.start("b")
    crew.apply({"a": outside.role("a")})
    drain()
    assert Run.objects.get().fault == "role_removed"


def test_one_row_that_raises_holds_up_no_other(pair, crew, monkeypatch):
    broken, _ = crew.start("a"), crew.start("a")
    claim_all()
    expire = claims.expire
    monkeypatch.setattr(claims, "expire", lambda run: 1 / 0 if run == broken else expire(run))
    with clock.travel(timedelta(seconds=31)):
        sweeps.expire_leases()
    assert [run.status for run in crew.runs("a")] == ["running", "queued"]


@pytest.mark.parametrize(("runs", "enqueued_again"), [(1, 1), (60, 0)])
def test_many_runs_get_longer_before_they_are_enqueued_again(pair, crew, monkeypatch, runs, enqueued_again):
    pair(max_parallel_runs=60, max_parallel_runs_per_role=60)
    for _ in range(runs):
        crew.start("a")
    now = clock.now()
    monkeypatch.setattr(clock, "now", lambda: now)
    monkeypatch.setattr(tasks, "worker_in_this_process", True)
    for seconds, expected in ((1.5, enqueued_again), (4, runs)):
        Run.objects.update(rung_at=now - timedelta(seconds=seconds))
        assert len(dispatch.plan(crew.fleet).to_enqueue) == expected


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_run_that_starts_while_it_is_looked_at_is_behind_no_limit(pair, crew, has_ended):
    pair(max_parallel_runs_per_role=1)
    as_read = crew.start("a")
    [lease] = claim_all()
    if has_ended:
        execute(lease)
    assert admission.decide(crew.fleet).obstacle(as_read) == ("no_worker", [], None)


def test_each_reason_of_a_wait_is_recorded_and_the_whole_of_it_is_counted(pair, crew):
    pair(max_parallel_runs=1)
    crew.start("a", conversation="c")
    [first] = claim_all()
    other, second = crew.start("b"), crew.start("a", conversation="c", trigger=Trigger.CHAT)
    execute(first)
    claims.claim(other.id, "test-worker")
    with clock.travel(timedelta(seconds=30)):
        sweeps.dispatch_queues()
        sweeps.dispatch_queues()
    assert list(second.waits.order_by("started_at").values_list("reason", "holder_ids")) == [
        ("conversation_busy", [str(first.run.id)]),
        ("fleet_limit", [str(other.id)]),
    ]
    with clock.travel(timedelta(seconds=40)):
        controls.cancel(second, actor=TESTER)
    second.refresh_from_db()
    [cause] = [cause for cause in explain_run(second).causes if cause.code == "queue_blocked"]
    assert cause.at == second.waits.earliest("started_at").started_at
