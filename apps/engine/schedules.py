"""Starts runs on their cron lines. After downtime only the latest tick fires, and the others are recorded."""

from datetime import datetime, timedelta

from apps.accounts.audit import SYSTEM
from apps.core import clock, cron
from apps.core.errors import TooMany
from apps.engine.models import Tick
from apps.engine.triggers import start_run
from apps.fleets.models import Fleet, Schedule
from apps.runs.locking import locked_fleet
from apps.runs.states import Trigger

MAX_MISSED_TICKS_RECORDED = 1000


def fire(schedule: Schedule) -> None:
    with locked_fleet(schedule.role.fleet) as fleet:
        now = clock.now()
        due = Schedule.objects.select_related("role").filter(pk=schedule.pk, next_at__lte=now).first()
        if due is None:  # another scheduler was first
            return
        *missed, latest = _due_ticks(due, fleet, now)
        Tick.objects.bulk_create(
            (Tick(role=due.role, cron=due.cron, due_at=at, result=Tick.Result.MISSED) for at in missed),
            ignore_conflicts=True,
        )
        if not due.role.ticks.filter(cron=due.cron, due_at=latest).exists():
            _start(due, fleet, latest)
        due.next_at = cron.next_tick(due.cron, fleet.zone, now)
        due.save(update_fields=["next_at"])


def _due_ticks(schedule: Schedule, fleet: Fleet, now: datetime) -> list[datetime]:
    ticks: list[datetime] = []
    at = now.replace(microsecond=0) + timedelta(seconds=1)
    while len(ticks) <= MAX_MISSED_TICKS_RECORDED:
        at = cron.previous_tick(schedule.cron, fleet.zone, at)
        if at < schedule.next_at:
            break
        ticks.append(at)
    return ticks[::-1] or [schedule.next_at]


def _start(schedule: Schedule, fleet: Fleet, at: datetime) -> None:
    tick = Tick(role=schedule.role, cron=schedule.cron, due_at=at, result=Tick.Result.PAUSED)
    if not fleet.is_paused(schedule.role.name):
        try:
            tick.run = start_run(fleet, schedule.role.name, Trigger.CRON, schedule.input, actor=SYSTEM, triggered_at=at)
            tick.result = Tick.Result.FIRED
        except TooMany:
            tick.result = Tick.Result.QUEUE_FULL
    tick.save()
