"""Scheduled runs that should exist and do not."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q

from apps.core import clock, cron
from apps.engine.models import Tick
from apps.fleets.models import Fleet, Schedule

SCHEDULER_GRACE = timedelta(seconds=30)
SKIPPED = (Tick.Result.PAUSED, Tick.Result.MISSED, Tick.Result.QUEUE_FULL)


@dataclass(frozen=True)
class SkippedStart:
    role: str
    reason: str  # one of SKIPPED
    due_at: datetime | None  # none for a role that has no schedule


def latest(
    fleet: Fleet, roles: set[str], *, after: datetime | None, before: datetime | None = None
) -> SkippedStart | None:
    """The last moment in this period at which a schedule should have started one of the roles and did not."""
    scheduled = {name for name, role in fleet.spec.roles.items() if any(it.cron for it in role.triggers)} & roles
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
            return SkippedStart(name, Tick.Result.PAUSED if fleet.is_paused(name) else Tick.Result.MISSED, due_at)
    return next(iter(recorded(fleet, scheduled, after=after, before=before, limit=1)), None)


def recorded(
    fleet: Fleet, roles: set[str], *, after: datetime | None = None, before: datetime, limit: int
) -> list[SkippedStart]:
    """The ticks that started nothing, newest first."""
    ticks = Tick.objects.filter(role__fleet=fleet, role__name__in=roles, result__in=SKIPPED, due_at__lt=before)
    rows = ticks.filter(Q(due_at__gt=after) if after else Q()).values_list("role__name", "result", "due_at")
    return [SkippedStart(*row) for row in rows.order_by("-due_at")[:limit]]
