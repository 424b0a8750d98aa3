"""Slow requests for a row that is held under a lease, such as a message or a grade."""

import contextvars
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import datetime, timedelta
from typing import TypeVar

from django.conf import settings

from apps.core import clock
from apps.core.db import release_connection

T = TypeVar("T")


class GaveUp(Exception):
    """The time ran out, or the lease was lost. The request's thread is left behind."""


def lease_expiry() -> datetime:
    return clock.now() + timedelta(seconds=settings.FLEETDASH_LEASE_SECONDS)


def call_and_renew(request: Callable[[], T], *, renew: Callable[[], bool], max_seconds: float) -> T:
    """Makes the request in a thread with no database access, and renews the lease meanwhile."""
    release_connection()
    pool = ThreadPoolExecutor(1, "leased request")
    answer = pool.submit(contextvars.copy_context().run, request)  # so that its log lines name the run
    pool.shutdown(wait=False)
    give_up_at = time.monotonic() + max_seconds
    while not wait([answer], settings.FLEETDASH_LEASE_SECONDS / 4).done:
        if time.monotonic() > give_up_at or not renew():
            raise GaveUp
        release_connection()
    return answer.result()
