"""Whatever comes due with time. Each sweep only reads until it finds something, and looks again under the lock."""

from collections.abc import Callable
from datetime import timedelta

from django.db.models import Q, QuerySet

from apps.accounts.audit import SYSTEM
from apps.approvals.models import Approval
from apps.background.batches import each
from apps.core import clock
from apps.core.durations import spell
from apps.engine import claims, decisions, delivery, dispatch, endings, schedules, suspension
from apps.fleets.models import Fleet, Schedule
from apps.handoffs.models import Handoff
from apps.memory import eviction
from apps.runs.locking import locked_fleet, locked_run
from apps.runs.models import Run
from apps.runs.states import Ending, Fault, Reason, Status

BATCH = 500
_ANY_RUN = Q()


def expire_leases(among: Q = _ANY_RUN) -> None:
    each(_runs(among & Q(status=Status.RUNNING, lease_expires_at__lte=clock.now())), claims.expire)


def wake_waiting_runs(among: Q = _ANY_RUN) -> None:
    def wake(run: Run) -> None:
        suspension.requeue(run)
        dispatch.dispatch(run.fleet)

    _under_lock(among & Q(status=Status.WAITING, wake_at__lte=clock.now()), wake)


def time_out_runs(among: Q = _ANY_RUN) -> None:
    now = clock.now()
    idle = Q(status__in=(Status.QUEUED, Status.WAITING), deadline__lte=now)
    stuck = Q(status=Status.RUNNING, deadline__lte=now - timedelta(seconds=1))  # its worker has had time to end it
    _under_lock(among & (idle | stuck), lambda run: endings.end(run, endings.out_of_time(run)))


def expire_queued_runs() -> None:
    def turn_away(run: Run) -> None:
        limits = run.fleet.spec.limits
        why = Reason(run.wait_reason or Reason.NO_WORKER).label
        error = f"It did not start within {spell(limits.queue_timeout)}. {why}."
        endings.end(run, Ending(Status.TURNED_AWAY, limits.busy_reply, error, Fault.QUEUE_BLOCKED))

    _under_lock(Q(status=Status.QUEUED, give_up_at__lte=clock.now()), turn_away)


def dispatch_queues() -> None:
    def look(fleet: Fleet) -> None:
        plan = dispatch.plan(fleet, review=True)
        if plan.to_enqueue or plan.to_explain:
            with locked_fleet(fleet) as fleet:
                dispatch.dispatch(fleet, review=True)

    each(Fleet.objects.filter(id__in=Run.objects.filter(status=Status.QUEUED).values("fleet")), look)


def fire_schedules() -> None:
    each(Schedule.objects.filter(next_at__lte=clock.now()).select_related("role__fleet"), schedules.fire)


def expire_approvals() -> None:
    overdue = Approval.objects.filter(status=Approval.Status.PENDING, expires_at__lte=clock.now())
    each(overdue[:BATCH], decisions.expire)


def release_handoffs() -> None:
    due = Handoff.objects.filter(status=Handoff.Status.HELD, release_at__lte=clock.now(), fleet__archived_at=None)

    def release(handoff: Handoff) -> None:
        with locked_fleet(handoff.fleet):
            if due.filter(pk=handoff.pk).exists():
                delivery.release(handoff, actor=SYSTEM)

    each(due[:BATCH], release)


def evict_expired_memory() -> None:
    def look(fleet: Fleet) -> None:
        if eviction.has_expired_entries(fleet):
            with locked_fleet(fleet) as fleet:
                eviction.evict_expired(fleet)

    each(Fleet.objects.all(), look)


def _runs(condition: Q) -> QuerySet[Run]:
    return Run.objects.filter(condition).only("fleet").order_by("created_at")[:BATCH]


def _under_lock(condition: Q, action: Callable[[Run], None]) -> None:
    def act(run: Run) -> None:
        with locked_run(run) as run:
            if Run.objects.filter(condition, pk=run.pk).exists():
                action(run)

    each(_runs(condition), act)
