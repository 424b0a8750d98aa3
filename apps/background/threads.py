import functools
import threading
from collections.abc import Callable

Work = Callable[[], None]


def at_most(*, threads: int) -> Callable[[Work], Work]:
    """For work that empties a backlog. While so many threads of this process are at it, another returns at once."""

    def limit(work: Work) -> Work:
        places = threading.BoundedSemaphore(threads)

        @functools.wraps(work)
        def unless_busy() -> None:
            if places.acquire(blocking=False):
                try:
                    work()
                finally:
                    places.release()

        return unless_busy

    return limit
