"""The run that should exist and does not."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from django.db.models import Q

from apps.core import clock, cron
from apps.engine.models import Tick
from apps.fleets.models import Fleet, Schedule

SCHEDULER_GRACE = timedelta(seconds=30)


class Why(Enum):
    PAUSED = auto()
    NO_SCHEDULER = auto()
    QUEUE_FULL = auto()


_TICKS: dict[str, Why] = {
    Tick.Result.PAUSED: Why.PAUSED,
    Tick.Result.MISSED: Why.NO_SCHEDULER,
    Tick.Result.QUEUE_FULL: Why.QUEUE_FULL,
}


@dataclass(frozen=True)
class SkippedStart:
    role: str
    why: Why
    due_at: datetime | None  # none for a role that has no schedule


def latest(
    fleet: Fleet, roles: set[str], *, after: datetime | None, before: datetime | None = None
) -> SkippedStart | None:
    """The last moment in this stretch at which a schedule should have started one of the roles and did not."""
    scheduled = [name for name in roles if name in fleet.spec.roles and _has_schedule(fleet, name)]
    if not scheduled:
        return None
    before = before or clock.now()
    overdue = Schedule.objects.filter(
        role__fleet=fleet, role__name__in=scheduled, next_at__lte=min(before, clock.now() - SCHEDULER_GRACE)
    )
    # A schedule that nobody has looked at leaves no tick: it only stays overdue.
    for name, line, next_at in overdue.values_list("role__name", "cron", "next_at"):
        due_at = max(next_at, cron.previous_tick(line, fleet.zone, before))
        if after is None or due_at > after:
            return SkippedStart(name, Why.PAUSED if fleet.is_paused(name) else Why.NO_SCHEDULER, due_at)
    return next(iter(recorded(fleet, set(scheduled), after=after, before=before, limit=1)), None)


def recorded(
    fleet: Fleet, roles: set[str], *, after: datetime | None = None, before: datetime, limit: int
) -> list[SkippedStart]:
    """The ticks that started nothing, newest first."""
    ticks = Tick.objects.filter(role__fleet=fleet, role__name__in=roles, result__in=_TICKS, due_at__lt=before)
    rows = ticks.filter(Q(due_at__gt=after) if after else Q()).values_list("role__name", "result", "due_at")
    return [SkippedStart(role, _TICKS[result], due_at) for role, result, due_at in rows.order_by("-due_at")[:limit]]


def _has_schedule(fleet: Fleet, role: str) -> bool:
    return any(trigger.cron for trigger in fleet.spec.roles[role].triggers)
