"""`iso_date` of the frozen expression dialect: dates as other systems spell them.

dateutil does the parsing. By itself it would guess at 01/02/2024, take what is missing from today, drop a zone that it
does not know, and turn GMT+2 round.
"""

import re
from datetime import UTC, date, datetime

from dateutil import parser, tz

_YEAR_5000 = 10**11  # as Unix seconds; a larger number counts milliseconds
_HOURS = {"CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9}


def iso_date(value: object) -> str:
    """ISO 8601: a day stays a day, and a moment keeps its time. Raises ValueError rather than guess."""
    text = str(value).strip()
    try:
        if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text) and isinstance(value, str):
            return date.fromisoformat(text).isoformat()
        if re.fullmatch(r"-?\d+(\.\d+)?", text):
            seconds = float(text) if abs(float(text)) < _YEAR_5000 else float(text) / 1000
            return _spell(datetime.fromtimestamp(seconds, UTC))
        readings = _readings(text)
    except (ValueError, ArithmeticError, OSError):
        raise ValueError(f"{text[:80]!r} is not a date") from None
    days = {reading.date() for reading in readings}
    if len(days) > 1:
        raise ValueError(f"{text[:80]!r} is ambiguous: it does not settle the day, the month and the year")
    has_time = readings[0].hour == readings[1].hour
    return _spell(readings[0]) if has_time else readings[0].date().isoformat()


def _readings(text: str) -> list[datetime]:
    """The text read under opposite assumptions. Whatever it really says comes out the same both times."""
    year_first = bool(re.search(r"(?<!\d)\d{4}[-/.]\d\d?[-/.]\d|^\d{8}", text))
    dotted = not year_first and bool(re.search(r"\b\d\d?\.\d\d?\.\d{4}", text))  # always day first
    # dateutil reads GMT+2 the POSIX way, as two hours behind; no API means that.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)| \(.*\)$", "", text)
    return [
        parser.parse(text, default=datetime(2000, 1, 1, 0), dayfirst=dotted, tzinfos=_zone),  # noqa: DTZ001
        parser.parse(text, default=datetime(2004, 3, 2, 1), dayfirst=not year_first, tzinfos=_zone),  # noqa: DTZ001
    ]


def _zone(name: str | None, offset: int | None) -> tz.tzoffset | None:
    if offset is not None:
        return tz.tzoffset(name, offset)
    if name and name not in _HOURS:
        raise ValueError(f"unknown zone {name}")
    return tz.tzoffset(name, _HOURS[name] * 3600) if name else None


def _spell(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")
