"""The scheduler says when the search index catches up, and a worker does it, so that a backlog makes no tick late."""

import time

from apps.background import tasks
from apps.background.threads import at_most
from apps.engine.models import Process
from apps.traces import indexing

INDEX_TASK = "fleetdash.index_spans"
LONGEST_DELAY_SECONDS = 10


class Debouncer:
    """Lets a burst of spans pass before it enqueues the task, since indexing would slow the burst down."""

    def __init__(self) -> None:
        self._seen: int | None = None
        self._quiet_at = time.monotonic()

    def __call__(self) -> None:
        before, self._seen = self._seen, indexing.newest_waiting()
        if self._seen not in (None, before) and time.monotonic() < self._quiet_at + LONGEST_DELAY_SECONDS:
            return
        self._quiet_at = time.monotonic()
        if self._seen and Process.objects.has_worker():
            tasks.enqueue(INDEX_TASK, "")


@at_most(threads=1)
def catch_up() -> None:
    indexing.index_backlog()
