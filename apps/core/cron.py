"""Cron lines, read in a fleet's zone. Every result is in UTC, where arithmetic is safe."""

import calendar
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_CLOCK_CHANGE = timedelta(hours=2)  # the furthest that any zone moves its clocks
_ANY_DAY = datetime(2024, 1, 1, tzinfo=UTC)
_UP_TO_SUNDAY = re.compile(r"\b(MON|TUE|WED|THU|FRI|SAT|[1-6])-(?:SUN|0)\b", re.IGNORECASE)


def check(line: str) -> None:
    """Raises ValueError, with the reason, unless the line has five good fields and fires some day."""
    if len(line.split()) != 5:
        raise ValueError("it needs five fields: minute, hour, day of month, month and day of week")
    try:
        next(_parse(line, _ANY_DAY))
    except CronSimError as error:
        raise ValueError(str(error).lower()) from error
    except StopIteration:
        raise ValueError("it never fires") from None


def next_tick(line: str, zone: ZoneInfo, after: datetime) -> datetime:
    # In the hour that happens twice, cronsim may answer with the first pass, which is already over.
    return next(tick for tick in _ticks(line, zone, after) if tick > after)


def previous_tick(line: str, zone: ZoneInfo, before: datetime) -> datetime:
    """The last tick strictly before a moment."""
    # Going backwards only finds a place to start, so that both functions agree when the clocks change.
    earlier = next(_ticks(line, zone, before.astimezone(UTC) - _CLOCK_CHANGE, reverse=True))
    return max(takewhile(lambda tick: tick < before, _ticks(line, zone, earlier - _CLOCK_CHANGE)), default=earlier)


def describe(line: str) -> str:
    """A few words, such as "Mon 09:00" or "Weekdays 08:30"."""
    cron = _parse(line, _ANY_DAY)
    minute, hour, day, month, weekday = line.split()
    hourly = (hour, day, month, weekday) == ("*", "*", "*", "*")
    if hourly and minute in ("*/2", "*/5", "*/10", "*/15", "*/20", "*/30"):
        return f"Every {minute[2:]} minutes"
    if hourly and minute.isdigit():
        return "Hourly" if int(minute) == 0 else f"Hourly at :{int(minute):02}"
    times = [f"{hour:02}:{minute:02}" for hour in sorted(cron.hours) for minute in sorted(cron.minutes)]
    if len(times) > 3 or month != "*":
        return cron.explain()
    if day == "*" and (days := _weekdays(cron)):
        return f"{days} {', '.join(times)}"
    if day.isdigit() and weekday == "*":
        return f"Monthly on day {int(day)}, {', '.join(times)}"
    return cron.explain()


def _weekdays(cron: CronSim) -> str | None:
    plain = [day for day in cron.weekdays if isinstance(day, int)]
    if len(plain) < len(cron.weekdays):  # "the first Monday" and the like
        return None
    names = ", ".join(calendar.day_abbr[day] for day in sorted({(day - 1) % 7 for day in plain}))
    return {"Mon, Tue, Wed, Thu, Fri": "Weekdays", "Mon, Tue, Wed, Thu, Fri, Sat, Sun": "Daily"}.get(names, names)


def _ticks(line: str, zone: ZoneInfo, start: datetime, *, reverse: bool = False) -> Iterator[datetime]:
    return (tick.astimezone(UTC) for tick in _parse(line, start.astimezone(zone), reverse=reverse))


def _parse(line: str, start: datetime, *, reverse: bool = False) -> CronSim:
    *others, weekdays = line.split()
    # Sunday is both 0 and 7. cronsim reads its name as 0, so SAT-SUN would run backwards.
    return CronSim(" ".join([*others, _UP_TO_SUNDAY.sub(r"\1-7", weekdays)]), start, reverse=reverse)
