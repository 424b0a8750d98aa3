"""The scheduler asks for retention and a worker does it, so that a backlog never makes a tick late."""

import time

from apps.background import tasks
from apps.background.threads import at_most
from apps.engine.models import Process
from apps.retention import purge

PURGE_TASK = "fleetdash.tidy"
INTERVAL_SECONDS = 600

_next_purge = 0.0


def enqueue() -> None:
    if Process.objects.has_worker():
        tasks.enqueue(PURGE_TASK, "")


@at_most(threads=1)
def purge_if_due() -> None:
    global _next_purge
    if time.monotonic() >= _next_purge:
        purge.purge_expired()
        _next_purge = time.monotonic() + INTERVAL_SECONDS
