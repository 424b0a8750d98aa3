"""Small pieces of plain English."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from apps.core import clock
from apps.core.text import counted
from apps.fleets.models import Fleet

MAX_NAMED = 5


def sentence(clause: str) -> str:
    clause = clause.strip()
    return clause[:1].upper() + clause[1:] + ("" if clause.endswith((".", "?", "!", "…")) else ".")


def the(name: object) -> str:
    return f"the {name}"


def listing(names: Iterable[str], *, last: str = " and ", between: str = ", ") -> str:
    """A, B and C. A long list ends in "and 12 more"."""
    names = list(dict.fromkeys(names))
    if len(names) > MAX_NAMED + 1:
        names = [*names[:MAX_NAMED], f"{len(names) - MAX_NAMED:,} more"]
    return last.join(filter(None, [between.join(names[:-1]), *names[-1:]]))


def particulars(parts: Iterable[str]) -> str:
    return listing((part.rstrip(".") for part in parts), last="; ", between="; ")


def when(moment: datetime, fleet: Fleet) -> str:
    """In the fleet's zone, and absolute, since it may be read in a mail days later: "on Mon 21 Dec at 09:00"."""
    local = moment.astimezone(fleet.zone)
    year = "" if local.year == clock.now().astimezone(fleet.zone).year else f" {local.year}"
    return f"on {local:%a} {local.day} {local:%b}{year} at {local:%H:%M}"


def how_long(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(round(seconds), "second") if seconds >= 1 else "under a second"
