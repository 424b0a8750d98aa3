"""Acts on the admission rule: enqueues a task for each run that may start, and records why the others wait."""

from datetime import timedelta
from typing import NamedTuple

from django.db.models import Q, QuerySet

from apps.background import tasks
from apps.core import clock
from apps.engine import admission, waits
from apps.engine.models import Process
from apps.fleets.models import Fleet
from apps.runs.locking import assert_locked
from apps.runs.models import Run, Wait
from apps.runs.states import PAUSED, Reason, Status

EXECUTE_TASK = "fleetdash.execute_run"
ENQUEUE_AGAIN_AFTER = timedelta(seconds=1)
TIME_FOR_A_CLAIM = timedelta(milliseconds=50)  # claims are made in turn, so many runs take a while to answer
BATCH = 200
# In a busy fleet the two limits take turns at every ending, and each new reason costs a row and a span.
REVIEWED_RUNS = 20
REVIEW_AFTER = timedelta(seconds=2)


class Plan(NamedTuple):
    to_enqueue: list[admission.Slot]
    to_explain: list[tuple[Run, admission.Obstacle]]


def dispatch(fleet: Fleet, *, review: bool = False) -> None:
    """Call it whenever a run joins the queue or a slot comes free. `review` also renews the recorded reasons."""
    assert_locked(fleet.pk)
    to_enqueue, to_explain = plan(fleet, review=review)
    for run, obstacle in to_explain:
        waits.begin(run, obstacle)
    if to_enqueue:
        fleet.runs.filter(id__in=[slot.run_id for slot in to_enqueue]).update(rung_at=clock.now())
    for slot in to_enqueue:
        tasks.enqueue(EXECUTE_TASK, slot.run_id)


def plan(fleet: Fleet, *, review: bool = False) -> Plan:
    """Only reads, so that the scheduler can look without taking the lock."""
    if admission.all_fit(fleet):
        admitted, to_explain = admission.slots(admission.queued(fleet)), []
    else:
        decision = admission.decide(fleet)
        admitted, to_explain = decision.admitted + admission.admitted_replays(fleet), _unexplained(decision)
        if review and not to_explain:
            to_explain = _with_a_new_reason(decision)
    to_enqueue = _due_for_enqueuing(fleet, admitted)
    unclaimed = [slot.run_id for slot in to_enqueue if slot.rung_at and slot.wait_reason != Reason.NO_WORKER]
    if unclaimed:
        no_worker = admission.Obstacle(Reason.NO_WORKER, [])
        to_explain += [(run, no_worker) for run in _without_input(fleet.runs.filter(id__in=unclaimed))]
    return Plan(to_enqueue, to_explain)


def _due_for_enqueuing(fleet: Fleet, admitted: list[admission.Slot]) -> list[admission.Slot]:
    if not tasks.is_connected():
        return []
    claims = len(admitted)
    if any(slot.rung_at for slot in admitted):
        claims += fleet.runs.filter(status=Status.RUNNING).count()
    long_ago = clock.now() - max(ENQUEUE_AGAIN_AFTER, TIME_FOR_A_CLAIM * claims)
    due = [slot for slot in admitted if slot.rung_at is None or slot.rung_at < long_ago]
    if any(slot.wait_reason == Reason.NO_WORKER for slot in due) and not Process.objects.has_worker():
        return [slot for slot in due if slot.wait_reason != Reason.NO_WORKER]  # or the broker would fill up
    return due


def _unexplained(decision: admission.Admission) -> list[tuple[Run, admission.Obstacle]]:
    """The runs that are held up for no recorded reason, or for one that no longer holds."""
    paused, recorded_as_paused = admission.paused(decision.fleet), Q(wait_reason__in=PAUSED)
    pause_has_changed = (paused & ~recorded_as_paused) | (~paused & recorded_as_paused)
    unexplained = Q(wait_reason="") | Q(rung_at__isnull=False) | pause_has_changed
    return [(run, decision.obstacle(run)) for run in _without_input(_held_up(decision).filter(unexplained))[:BATCH]]


def _with_a_new_reason(decision: admission.Admission) -> list[tuple[Run, admission.Obstacle]]:
    """Of the runs at the front of the queue. The others come to be among them before they start."""
    front = [slot.run_id for slot in admission.slots(_held_up(decision)[:REVIEWED_RUNS])]
    for_a_while = Wait.objects.filter(run__in=front, ended_at=None, started_at__lte=clock.now() - REVIEW_AFTER)
    runs = list(_without_input(Run.objects.filter(id__in=for_a_while.values("run"))))
    turns = admission.open_turns(runs)
    found = ((run, decision.obstacle(run, turns)) for run in runs)
    return [(run, obstacle) for run, obstacle in found if obstacle.reason != run.wait_reason]


def _held_up(decision: admission.Admission) -> QuerySet[Run]:
    return admission.queued(decision.fleet).exclude(id__in=[slot.run_id for slot in decision.admitted])


def _without_input(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.select_related("role").defer("input")
