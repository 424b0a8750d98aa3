import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

from apps.core.db import OUTAGE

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
