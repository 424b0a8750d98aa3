"""Acts on the admission rule: rings for the runs that may start, and records why the others wait."""

from datetime import timedelta
from typing import NamedTuple

from django.db.models import Q

from apps.core import clock, doorbell
from apps.engine import admission, waits
from apps.engine.models import Process
from apps.fleets.models import Fleet
from apps.runs.models import Run
from apps.runs.vocabulary import PAUSED, Reason

EXECUTE_TASK = "fleetdash.execute_run"
RING_AGAIN_AFTER = timedelta(seconds=1)
BATCH = 200


class Agenda(NamedTuple):
    decision: admission.Admission
    to_ring: list[admission.Slot]
    to_explain: list[Run]


def dispatch(fleet: Fleet) -> None:
    """Call it under the fleet's lock, whenever a run joins the queue or a slot comes free."""
    decision, to_ring, to_explain = agenda(fleet)
    unanswered = [slot.run_id for slot in to_ring if slot.rung_at and slot.wait_reason != Reason.NO_WORKER]
    for run in to_explain + list(fleet.runs.filter(id__in=unanswered).select_related("role")):
        waits.begin(run, decision.obstacle(run))
    if to_ring:
        fleet.runs.filter(id__in=[slot.run_id for slot in to_ring]).update(rung_at=clock.now())
    for slot in to_ring:
        doorbell.ring(EXECUTE_TASK, slot.run_id)


def agenda(fleet: Fleet) -> Agenda:
    """Only reads, so that the scheduler can look without taking the lock."""
    decision = admission.decide(fleet)
    long_ago = clock.now() - RING_AGAIN_AFTER
    to_ring = [slot for slot in decision.admitted if slot.rung_at is None or slot.rung_at < long_ago]
    if not doorbell.is_connected():
        to_ring = []
    elif any(slot.wait_reason == Reason.NO_WORKER for slot in to_ring) and not _any_worker():
        to_ring = [slot for slot in to_ring if slot.wait_reason != Reason.NO_WORKER]  # or the broker would fill up

    paused, said_paused = admission.paused(fleet), Q(wait_reason__in=PAUSED)
    unexplained = Q(wait_reason="") | Q(rung_at__isnull=False) | (paused & ~said_paused) | (~paused & said_paused)
    held_up = admission.queued(fleet).exclude(id__in=[slot.run_id for slot in decision.admitted])
    to_explain = held_up.filter(unexplained).select_related("role").defer("input")[:BATCH]
    return Agenda(decision, to_ring, list(to_explain))


def _any_worker() -> bool:
    return Process.objects.alive(Process.Kind.WORKER).exists()
