"""Erases from the installation's one fleet, deletes it, and prints each time with that of the longest transaction."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from unittest.mock import patch

import django

django.setup()

from django.db import connection  # noqa: E402

from apps.accounts.audit import COMMAND_LINE  # noqa: E402
from apps.erasure import erasures, fleets  # noqa: E402
from apps.fleets.models import Fleet  # noqa: E402
from apps.traces.models import Span  # noqa: E402
from benchmarks.speed.history import FREQUENT_WORD, RARE_WORD  # noqa: E402


@contextmanager
def timed(label: str) -> Iterator[None]:
    set_autocommit, moments = connection.set_autocommit, []

    def note_the_moment(autocommit: bool, **options: bool) -> None:
        moments.append((autocommit, time.monotonic()))
        set_autocommit(autocommit, **options)

    began, busy = time.monotonic(), time.process_time()
    with patch.object(connection, "set_autocommit", note_the_moment):
        yield
    longest = max(end - start for (is_over, start), (_, end) in pairwise(moments) if not is_over)
    seconds = f"{time.monotonic() - began:.1f} s ({time.process_time() - busy:.1f} s of processor)"
    print(f"{label}: {seconds}, longest transaction {longest * 1000:.0f} ms")


def erase(label: str, text: str, *, dry_run: bool = False) -> None:
    with timed(label):
        erasure = erasures.start(Fleet.objects.get(), text, dry_run=dry_run, actor=COMMAND_LINE)
        erasures.work_off()
    erasure.refresh_from_db()
    print(f"  {erasure.status}, {erasures.progress_of(erasure).total:,} records")


print(f"{Span.objects.count():,} spans")
erase("searching", RARE_WORD, dry_run=True)
erase("erasing a rare word", RARE_WORD)
erase("erasing a frequent word", FREQUENT_WORD)
with timed("deleting the fleet"):
    fleets.delete(Fleet.objects.get(), actor=COMMAND_LINE)
    while Fleet.objects.exists():
        fleets.work_off()
