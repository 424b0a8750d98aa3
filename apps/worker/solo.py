import functools
import threading
from collections.abc import Callable


def one_at_a_time(work: Callable[[], None]) -> Callable[[], None]:
    """For work that empties a backlog. While a thread of this process is at it, another returns at once."""
    busy = threading.Lock()

    @functools.wraps(work)
    def unless_busy() -> None:
        if busy.acquire(blocking=False):
            try:
                work()
            finally:
                busy.release()

    return unless_busy
