import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def freeze_gc() -> Iterator[None]:
    """For code and tables that stay to the end, which the garbage collector is never shown.

    Scanning them would take a fifth of the time of loading, and later halt every thread for 100 ms at a time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
