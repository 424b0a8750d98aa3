"""Runs are made after ingest has answered, and a worker that dies or fails loses none."""

from datetime import timedelta

import pytest

from apps.core import clock
from apps.evals.models import Grade
from apps.observed import backlog, making, settling
from apps.observed.models import PendingTrace
from apps.runs.models import Run
from apps.traces.models import ChangedTraces
from tests.support.elsewhere import Program, briefing, send, work_off


class Killed(BaseException):
    pass


def die(*_):
    raise Killed


def later(**how_long):
    return clock.travel(clock.now() + timedelta(**how_long))


def test_ingest_makes_no_run_and_a_trace_of_no_observed_role_leaves_nothing_waiting(declare):
    other = Program()
    other.answers("stranger", "Hello.", "Hello.")
    send(declare(), [*briefing().spans, *other.spans], then=None)
    assert not Run.objects.exists()

    work_off()
    assert Run.objects.count() == 3
    assert not ChangedTraces.objects.exists()
    assert not PendingTrace.objects.exists()


@pytest.mark.parametrize(("module", "step"), [(making._Pass, "_save_precedences"), (settling, "settle")])
def test_a_trace_whose_worker_died_is_taken_up_when_its_lease_has_run_out(declare, why, monkeypatch, module, step):
    fleet = declare()
    with monkeypatch.context() as patch:
        patch.setattr(module, step, die)
        with pytest.raises(Killed):
            send(fleet, briefing().spans)
    work_off()
    assert not Grade.objects.exists()

    with later(minutes=2):
        work_off()
    assert (Run.objects.count(), Grade.objects.count(), why().verdict) == (3, 1, "healthy")
    assert not PendingTrace.objects.exists()


def test_a_span_that_arrives_during_a_pass_gets_another(declare, monkeypatch):
    fleet, program, settle = declare(), briefing(), settling.settle

    def meanwhile(*arguments):
        monkeypatch.setattr(settling, "settle", settle)
        send(fleet, program.spans, then=backlog._take_changes)
        settle(*arguments)

    monkeypatch.setattr(settling, "settle", meanwhile)
    send(fleet, program.without("writer"))
    with later(seconds=10):
        work_off()
    assert Run.objects.count() == 3


def test_a_worker_that_was_taken_for_dead_writes_nothing(declare, monkeypatch):
    read = making._Pass._put_in_order

    def stall(self):
        monkeypatch.setattr(making._Pass, "_put_in_order", read)
        with later(minutes=2):
            work_off()
        read(self)

    monkeypatch.setattr(making._Pass, "_put_in_order", stall)
    send(declare(), briefing().spans)
    assert (Run.objects.count(), PendingTrace.objects.count()) == (3, 0)


def test_a_trace_that_always_raises_holds_up_no_other_and_is_given_up(declare, monkeypatch, caplog):
    poisoned, make_runs = briefing(ago=50), making.make_runs

    def unless_poisoned(fleet, trace_id, *more):
        assert trace_id != poisoned.trace_id
        return make_runs(fleet, trace_id, *more)

    monkeypatch.setattr(making, "make_runs", unless_poisoned)
    send(declare(), [*poisoned.spans, *briefing().spans])
    assert Run.objects.count() == 3

    for days in range(1, backlog.MAX_ATTEMPTS + 1):
        with later(days=days):
            backlog.work_off()
    assert not PendingTrace.objects.exists()
    assert "given up" in caplog.text
