import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import TypeVar

from apps.core.db import OUTAGE, write_transaction

TRANSACTION_SECONDS = 0.05
PAUSE_SECONDS = 0.02  # after each batch, for whoever waits for the lock

T = TypeVar("T")
logger = logging.getLogger(__name__)


def each(rows: Iterable[T], action: Callable[[T], object]) -> None:
    """Acts on every row, so that one which raises holds up no other."""
    for row in rows:
        try:
            action(row)
        except OUTAGE:
            raise
        except Exception:
            logger.exception("%s failed for %r", getattr(action, "__qualname__", action), row)


def in_short_transactions(
    rows: Iterable[T],
    action: Callable[[T], object],
    *,
    opening: Callable[[], AbstractContextManager[object]] = write_transaction,
    closing: Callable[[], object] = lambda: None,
) -> None:
    """For rows whose cost is not known beforehand. `closing` is the last thing in each transaction."""
    left = deque(rows)
    while left:
        with opening():
            until = time.monotonic() + TRANSACTION_SECONDS
            action(left.popleft())
            while left and time.monotonic() < until:
                action(left.popleft())
            closing()
        time.sleep(PAUSE_SECONDS)
