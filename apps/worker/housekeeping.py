"""The scheduler asks for retention and a worker does it, so that a backlog never makes a tick late."""

import threading
import time

from apps.core import doorbell
from apps.engine.models import Process
from apps.retention import tidying

TIDY_TASK = "fleetdash.tidy"
REST_SECONDS = 600

_one_at_a_time = threading.Lock()
_rest_until = 0.0


def ring() -> None:
    if Process.objects.alive(Process.Kind.WORKER).exists():
        doorbell.ring(TIDY_TASK, "")


def tidy_if_rested() -> None:
    global _rest_until
    if time.monotonic() >= _rest_until and _one_at_a_time.acquire(blocking=False):
        try:
            tidying.tidy()
            _rest_until = time.monotonic() + REST_SECONDS
        finally:
            _one_at_a_time.release()
