"""A run gives up its slot to wait, and is woken again. Dispatch afterwards."""

from apps.engine import deadlines
from apps.runs.locking import assert_locked
from apps.runs.models import Run
from apps.runs.states import UNFINISHED, Reason, Status, Suspension


def suspend(run: Run, suspension: Suspension) -> None:
    assert_locked(run.fleet_id)
    if suspension.reason is None:
        requeue(run)
        return
    run.change(
        status=Status.WAITING,
        wait_reason=suspension.reason,
        wake_at=suspension.until,
        lease_expires_at=None,
        label_sources=run.label_sources,
    )
    if suspension.reason == Reason.PERSON:
        deadlines.stop_or_start_clocks(run)


def requeue(run: Run) -> None:
    assert_locked(run.fleet_id)
    asked_a_person = run.wait_reason == Reason.PERSON
    run.change(status=Status.QUEUED, wait_reason="", wake_at=None, rung_at=None, lease_expires_at=None)
    if asked_a_person:
        deadlines.stop_or_start_clocks(run)


def wake_caller(child: Run, caller: Run) -> None:
    """The last sub-agent to end wakes its caller. A caller that is not asleep finds the mark before it sleeps."""
    assert_locked(caller.fleet_id)
    caller.calls.filter(child=child).update(ready=True)
    if caller.status == Status.WAITING and not caller.children.filter(status__in=UNFINISHED).exists():
        requeue(caller)
