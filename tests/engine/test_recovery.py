"""Leases, takeover and deadlines. Runs are executed in threads here, as a worker does."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import OperationalError, connection

from apps.approvals.models import Approval
from apps.budgets import ledger
from apps.core import clock
from apps.engine import claims, controls, decisions, sweeps
from apps.engine.execution import execute
from apps.runs.models import Run
from apps.worker.runner import Runner
from tests.support.crew import TESTER, claim_next, drain
from tests.support.outside import Raw, calls, in_order, says, tool
from tests.support.product import eventually

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def in_thread():
    def closing(work, *arguments):
        try:
            work(*arguments)
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        yield lambda work, *arguments: pool.submit(closing, work, *arguments)


def lose_the_worker():
    Run.objects.filter(status="running").update(lease_expires_at=clock.now() - timedelta(seconds=1))
    sweeps.expire_leases()


def paying(crew, outside, answers, *, idempotent=None, then=None):
    role = outside.role("a", calls(tool("pay")), then or says("Paid."), tools=["pay"])
    crew.apply({"a": role}, tools={"pay": outside.http_tool("pay", {}, answers, idempotent=idempotent)})
    return crew.start("a")


def test_a_takeover_repeats_no_recorded_step_and_the_old_worker_changes_nothing(crew, outside, in_thread, hold):
    paying(crew, outside, {"ok": True}, then=says("From the old worker.", hold=hold))
    old = in_thread(execute, claim_next())
    eventually(lambda: len(outside.requests["a"]) == 2)
    lose_the_worker()
    outside.scripts["a"] = in_order(says("From the new worker."))
    drain()
    hold.set()
    old.result(30)
    run = Run.objects.get()
    assert (run.output, run.crashes, run.input_tokens) == ("From the new worker.", 1, 200)
    assert ([request.turn for request in outside.requests["a"]], len(outside.visits["/pay"])) == ([0, 1, 1], 1)
    assert [span.status for span in crew.spans(run, kind="model")] == ["ok", "error", "ok"]


@pytest.mark.parametrize(("idempotent", "approve", "visits"), [(True, None, 2), (False, True, 2), (False, False, 1)])
def test_an_interrupted_tool_is_repeated_only_if_that_is_safe_or_approved(
    crew, outside, in_thread, hold, idempotent, approve, visits
):
    paying(crew, outside, in_order(Raw("late", hold=hold), Raw("ok")), idempotent=idempotent)
    lease = claim_next()
    old = in_thread(execute, lease)
    eventually(lambda: outside.visits["/pay"])
    lose_the_worker()
    lease.abandon()
    old.result(30)
    drain()
    if not idempotent:
        assert (Run.objects.get().status, len(outside.visits["/pay"])) == ("waiting", 1)
        decisions.decide(Approval.objects.get(kind="repeat"), approve=approve, actor=TESTER)
        drain()
    assert (Run.objects.get().status, len(outside.visits["/pay"])) == ("succeeded", visits)
    assert len({visit.headers["Idempotency-Key"] for visit in outside.visits["/pay"]}) == 1


def test_the_third_crash_fails_the_run(crew, outside):
    crew.apply({"a": outside.role("a")})
    run = crew.start("a")
    statuses = []
    while claim_next():
        lose_the_worker()
        statuses.append(Run.objects.get().status)
    assert (statuses, Run.objects.get().fault) == (["queued", "queued", "failed"], "worker_lost")
    assert crew.spans(run, status="running") == []


@pytest.mark.parametrize("trickles", [False, True])
def test_the_timeout_ends_a_call_that_hangs_or_trickles(crew, outside, hold, trickles):
    def pings():
        while not hold.wait(0.05):
            yield b"event: ping\ndata: {}\n\n"

    slow = Raw(pings(), content_type="text/event-stream") if trickles else says("Late.", hold=hold)
    crew.apply({"a": outside.role("a", slow, timeout="1s")})
    crew.start("a")
    execute(claim_next())
    assert Run.objects.values_list("status", "fault").get() == ("timed_out", "timed_out")


def test_a_database_outage_repeats_no_call(crew, outside, monkeypatch):
    paying(crew, outside, {"ok": True})
    charge, failures = ledger.charge, [OperationalError("The server closed the connection.")]

    def flaky(*arguments):
        cost = charge(*arguments)
        if failures:
            raise failures.pop()
        return cost

    monkeypatch.setattr(ledger, "charge", flaky)
    execute(claim_next())
    run = Run.objects.get()
    assert (run.status, run.input_tokens, len(outside.requests["a"])) == ("succeeded", 200, 2)
    assert [span.status for span in crew.spans(run, kind="model")] == ["ok", "ok"]


def test_a_bug_fails_its_run_and_frees_the_slot(crew, outside, monkeypatch):
    paying(crew, outside, {"ok": True})
    monkeypatch.setattr(ledger, "charge", lambda *_: 1 / 0)
    execute(claim_next())
    assert Run.objects.values_list("status", "fault").get() == ("failed", "internal_error")


def test_a_worker_drops_a_cancelled_run_without_waiting_for_its_call(crew, outside, in_thread, hold):
    crew.apply({"a": outside.role("a", says("Late.", hold=hold))})
    runner, run, stop = Runner(), crew.start("a"), threading.Event()
    in_thread(runner.keep_alive, stop)
    try:
        working = in_thread(runner.execute, run.id)
        eventually(lambda: outside.requests["a"])
        controls.cancel(run, actor=TESTER)
        working.result(30)
    finally:
        stop.set()
    assert (Run.objects.get().status, outside.requests["a"][0].answered_at) == ("cancelled", None)


def test_a_stopping_worker_finishes_the_step_and_gives_the_run_back(crew, outside, in_thread, hold):
    runner, run = Runner(), paying(crew, outside, lambda _: Raw("ok", hold=hold))
    in_thread(runner.execute, run.id)
    eventually(lambda: outside.visits["/pay"])
    threading.Timer(0.3, hold.set).start()
    runner.drain(30, 30)
    assert Run.objects.values_list("status", "crashes").get() == ("queued", 0)
    drain()
    assert (Run.objects.get().output, len(outside.visits["/pay"])) == ("Paid.", 1)


def test_a_stopping_worker_hands_back_model_calls_first_and_keeps_a_payment_for_longer(crew, outside, in_thread, hold):
    paid = threading.Event()
    roles = {
        "thinker": outside.role("thinker", says("Late.", hold=hold)),
        "payer": outside.role("payer", calls(tool("pay")), says("Paid."), tools=["pay"]),
    }
    crew.apply(roles, tools={"pay": outside.http_tool("pay", {}, hold=paid)})
    runner = Runner()
    for role in ("thinker", "thinker", "payer"):
        in_thread(runner.execute, crew.start(role).id)
        eventually(lambda: not Run.objects.filter(status="queued").exists())
    eventually(lambda: outside.visits["/pay"] and len(outside.requests["thinker"]) == 2)
    stopping = in_thread(runner.drain, 0, 60)
    eventually(lambda: [run.status for run in crew.runs("thinker")] == ["queued", "queued"])
    assert crew.runs("payer")[0].status == "running"
    paid.set()
    stopping.result(30)
    assert list(Run.objects.values_list("status", "crashes")) == [("queued", 0)] * 3
    hold.set()
    drain()
    assert set(Run.objects.values_list("status", flat=True)) == {"succeeded"}
    assert (len(outside.visits["/pay"]), Approval.objects.count()) == (1, 0)


def test_a_tool_call_that_outlasts_a_stop_is_no_crash(crew, outside, in_thread, hold):
    runner, run = Runner(), paying(crew, outside, lambda _: Raw("ok", hold=hold))
    working = in_thread(runner.execute, run.id)
    eventually(lambda: outside.visits["/pay"])
    runner.drain(0, 0)
    assert Run.objects.values_list("status", "crashes").get() == ("queued", 0)
    assert crew.spans(run, name="execute_tool pay")[0].error == "The worker was stopped."
    working.result(30)


def test_a_claim_that_waited_for_the_lock_while_the_worker_began_to_stop_takes_nothing(crew, outside):
    crew.apply({"a": outside.role("a")})
    assert claims.claim(crew.start("a").id, "a worker", wants=lambda run: False) is None
    assert Run.objects.get().status == "queued"


def test_a_worker_without_a_free_thread_claims_nothing(crew, outside, in_thread, hold, settings):
    settings.FLEETDASH_WORKER_THREADS = 1
    crew.apply({"a": outside.role("a", says("Late.", hold=hold))})
    runner, first, second = Runner(), crew.start("a"), crew.start("a")
    in_thread(runner.execute, first.id)
    eventually(lambda: outside.requests["a"])
    runner.execute(second.id)
    assert [run.status for run in crew.runs("a")] == ["running", "queued"]
    hold.set()
