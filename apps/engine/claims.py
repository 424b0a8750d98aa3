"""Claiming a run, keeping the claim alive, and taking it back from a worker that stops or has gone silent."""

from collections.abc import Callable, Collection
from uuid import UUID

from apps.background.heartbeat import lease_expiry
from apps.core import clock
from apps.core.db import write_transaction
from apps.engine import admission, deadlines, endings, suspension, waits
from apps.engine.dispatch import dispatch
from apps.fleets.models import Fleet
from apps.runs import spans
from apps.runs.lease import Lease
from apps.runs.locking import locked_fleet, locked_run, run_of
from apps.runs.models import Run, ToolCall
from apps.runs.states import PAUSED, Ending, Fault, Status
from apps.traces.records import Kind

MAX_CRASHES = 3


def claim(run_id: UUID, worker: str, *, wants: Callable[[Run], bool] = lambda run: True) -> Lease | None:
    """A lease on the run, if the admission rule lets it start now."""
    found = Fleet.objects.filter(runs__id=run_id, runs__status=Status.QUEUED).first()
    if found is None:
        return None
    with locked_fleet(found) as fleet:
        run = run_of(fleet, run_id)
        if not admission.admits(run) or not wants(run):  # asked last: the wait for the lock may have been long
            return None
        if run.started_at is None and run.role.archived and not run.replay_id:
            endings.end(run, Ending.failure(Fault.ROLE_REMOVED, f"{run.role} is no longer part of the fleet."))
            return None
        _mark_running(run, worker)
        return Lease(run)  # it reads the fleet's secrets, and an outage there must undo the claim


def still_held(worker: str) -> set[tuple[UUID, int]]:
    """The runs, each with its attempt, that are this worker's to advance."""
    return set(Run.objects.filter(status=Status.RUNNING, worker=worker).values_list("id", "attempt"))


def renew(worker: str, run_ids: Collection[UUID]) -> None:
    with write_transaction():
        # Waiting for a locked row could deadlock with a transaction that ends several runs. The next beat gets it.
        free = Run.objects.filter(id__in=run_ids, status=Status.RUNNING, worker=worker)
        free = free.select_for_update(skip_locked=True, no_key=True)
        Run.objects.filter(id__in=list(free.values_list("id", flat=True))).update(lease_expires_at=lease_expiry())


def hand_back(worker: str, *, keep_tool_calls: bool) -> None:
    """Puts a stopping worker's runs back in the queue, a fleet's all at once. It counts as no crash."""
    held = Run.objects.filter(status=Status.RUNNING, worker=worker)
    if keep_tool_calls:
        held = held.exclude(calls__state=ToolCall.State.RUNNING)
    for found in Fleet.objects.filter(id__in=held.values("fleet")):
        with locked_fleet(found) as fleet:
            for run in fleet.runs.filter(id__in=held.values("id")).select_related("role", "role_version"):
                spans.abandon_open(run, "The worker was stopped.")
                suspension.requeue(run)


def expire(run: Run) -> None:
    """Puts the run back in the queue, where the next worker takes it up from its journal."""
    with locked_run(run) as run:
        if run.status != Status.RUNNING or run.lease_expires_at is None or run.lease_expires_at > clock.now():
            return
        run.change(crashes=run.crashes + 1)
        why = f"The worker {run.worker} stopped responding."
        spans.record(run, Kind.OTHER, "worker lost", {"fleetdash.worker": run.worker}, error=why)
        if run.crashes >= MAX_CRASHES:
            endings.end(run, Ending.failure(Fault.WORKER_LOST, f"{why} That happened {MAX_CRASHES} times to this run."))
            return
        spans.abandon_open(run, why)
        suspension.requeue(run)
        dispatch(run.fleet)


def _mark_running(run: Run, worker: str) -> None:
    has_a_clock = run.started_at or run.parent_id  # its own, or its caller's
    was_paused = run.wait_reason in PAUSED
    waits.end(run)
    first_start = {} if run.started_at else _fields_of_first_start(run)
    lease = {"attempt": run.attempt + 1, "worker": worker, "lease_expires_at": lease_expiry()}
    run.change(status=Status.RUNNING, wait_reason="", **lease, **first_start)
    if has_a_clock and was_paused:
        deadlines.stop_or_start_clocks(run)
        run.refresh_from_db(fields=["deadline", "time_left"])


def _fields_of_first_start(run: Run) -> dict[str, object]:
    follows_edits = not (run.role_version.draft or run.replay_id)
    if follows_edits and run.role.current_id != run.role_version_id and run.role.current:
        run.role_version = run.role.current  # it was edited while the run was queued
    now = clock.now()
    return {
        "role_version": run.role_version,
        "started_at": now,
        "begun": True,
        "give_up_at": None,
        "baseline_at": run.baseline_at or now,
        "deadline": deadlines.first_deadline(run),
    }
