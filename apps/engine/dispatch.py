"""Acts on the admission rule: rings for the runs that may start, and records why the others wait."""

from datetime import timedelta
from typing import NamedTuple

from django.db.models import Q, QuerySet

from apps.core import clock, doorbell
from apps.engine import admission, waits
from apps.engine.models import Process
from apps.fleets.models import Fleet
from apps.runs.locking import assert_locked
from apps.runs.models import Run
from apps.runs.vocabulary import PAUSED, Reason, Status

EXECUTE_TASK = "fleetdash.execute_run"
RING_AGAIN_AFTER = timedelta(seconds=1)
TIME_FOR_A_CLAIM = timedelta(milliseconds=50)  # claims are made in turn, so a crowd of runs takes a while to answer
BATCH = 200


class Agenda(NamedTuple):
    to_ring: list[admission.Slot]
    to_explain: list[tuple[Run, admission.Obstacle]]


def dispatch(fleet: Fleet) -> None:
    """Call it whenever a run joins the queue or a slot comes free."""
    assert_locked(fleet.pk)
    to_ring, to_explain = agenda(fleet)
    for run, obstacle in to_explain:
        waits.begin(run, obstacle)
    if to_ring:
        fleet.runs.filter(id__in=[slot.run_id for slot in to_ring]).update(rung_at=clock.now())
    for slot in to_ring:
        doorbell.ring(EXECUTE_TASK, slot.run_id)


def agenda(fleet: Fleet) -> Agenda:
    """Only reads, so that the scheduler can look without taking the lock."""
    if admission.all_fit(fleet):
        admitted, to_explain = admission.slots(admission.queued(fleet)), []
    else:
        decision = admission.decide(fleet)
        admitted, to_explain = decision.admitted, _unexplained(decision)
    to_ring = _due_for_a_ring(fleet, admitted)
    if unanswered := [slot.run_id for slot in to_ring if slot.rung_at and slot.wait_reason != Reason.NO_WORKER]:
        no_worker = admission.Obstacle(Reason.NO_WORKER, [])
        to_explain += [(run, no_worker) for run in _briefly(fleet.runs.filter(id__in=unanswered))]
    return Agenda(to_ring, to_explain)


def _due_for_a_ring(fleet: Fleet, admitted: list[admission.Slot]) -> list[admission.Slot]:
    if not doorbell.is_connected():
        return []
    crowd = len(admitted)
    if any(slot.rung_at for slot in admitted):
        crowd += fleet.runs.filter(status=Status.RUNNING).count()
    long_ago = clock.now() - max(RING_AGAIN_AFTER, TIME_FOR_A_CLAIM * crowd)
    due = [slot for slot in admitted if slot.rung_at is None or slot.rung_at < long_ago]
    if any(slot.wait_reason == Reason.NO_WORKER for slot in due) and not Process.objects.has_worker():
        return [slot for slot in due if slot.wait_reason != Reason.NO_WORKER]  # or the broker would fill up
    return due


def _unexplained(decision: admission.Admission) -> list[tuple[Run, admission.Obstacle]]:
    """The runs that are held up for no recorded reason, or for one that no longer holds."""
    paused, said_paused = admission.paused(decision.fleet), Q(wait_reason__in=PAUSED)
    unexplained = Q(wait_reason="") | Q(rung_at__isnull=False) | (paused & ~said_paused) | (~paused & said_paused)
    held_up = admission.queued(decision.fleet).exclude(id__in=[slot.run_id for slot in decision.admitted])
    return [(run, decision.obstacle(run)) for run in _briefly(held_up.filter(unexplained))[:BATCH]]


def _briefly(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.select_related("role").defer("input")
