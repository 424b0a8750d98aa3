"""The scheduler asks for retention and a worker does it, so that a backlog never makes a tick late."""

import time

from apps.background import tasks
from apps.background.threads import at_most
from apps.engine.models import Process
from apps.retention import tidying

TIDY_TASK = "fleetdash.tidy"
REST_SECONDS = 600

_rest_until = 0.0


def ring() -> None:
    if Process.objects.has_worker():
        tasks.enqueue(TIDY_TASK, "")


@at_most(threads=1)
def tidy_if_rested() -> None:
    global _rest_until
    if time.monotonic() >= _rest_until:
        tidying.tidy()
        _rest_until = time.monotonic() + REST_SECONDS
