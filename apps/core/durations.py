"""Lengths of time as people write them: 90s, 10m, 2h, 30d."""

import re
from datetime import timedelta

LONGEST = timedelta(days=36500)

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?) ?([dhms]) ?")


def parse(text: str) -> timedelta:
    """Also reads `1h30m` and `1.5h`. Raises ValueError for anything else, or for no time at all."""
    if not re.fullmatch(f"(?:{_PART.pattern})+", text.strip()):
        raise ValueError("is not a duration. Write a number and a unit, such as 90s, 10m, 2h or 30d")
    seconds = round(sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text)), 3)
    if not 0 < seconds <= LONGEST.total_seconds():
        raise ValueError(f"must be longer than 0s and at most {spell(LONGEST)}")
    return timedelta(seconds=seconds)


def spell(duration: timedelta) -> str:
    """In the largest unit that gives a whole number."""
    seconds = duration.total_seconds()
    for unit, size in _SECONDS.items():
        if seconds and seconds % size == 0:
            return f"{int(seconds // size)}{unit}"
    return f"{seconds:.3f}".rstrip("0").rstrip(".") + "s"
