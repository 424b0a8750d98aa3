"""The one source of the time, so that the demo can live through past weeks and tests can skip ahead."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.utils import timezone

_offset = timedelta()


def now() -> datetime:
    return timezone.now() + _offset


@contextmanager
def travel(to: datetime | timedelta) -> Iterator[None]:
    """Moves the clock of the whole process to a moment, or by a duration. It keeps running there."""
    global _offset
    before = _offset
    _offset = before + to if isinstance(to, timedelta) else to - timezone.now()
    try:
        yield
    finally:
        _offset = before
