"""Blocking calls that may have to be left behind, each in a thread that is kept for the next.

Starting three threads was a large share of each turn. `ThreadPoolExecutor` keeps its threads too, but the process would
wait for an abandoned call before it could exit, and the threads of one busy minute would stay for ever.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

IDLE_SECONDS = 30

_idle: list[Inbox] = []


def start(call: Callable[[], T]) -> Future[T]:
    """Never waits for a thread: if none is idle, there is a new one."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="call", daemon=True).start()
    inbox.put((call, future := Future[T]()))
    return future


def _serve(inbox: Inbox) -> None:
    while True:
        try:
            _perform(*inbox.get(timeout=IDLE_SECONDS))
        except Empty:
            with suppress(ValueError):  # it has just been taken, and its call is on the way
                _idle.remove(inbox)
                return
        else:
            _idle.append(inbox)


def _perform(call: Callable[[], T], future: Future[T]) -> None:
    try:
        future.set_result(call())
    except Exception as error:
        future.set_exception(error)
    except BaseException as error:  # an extension's sys.exit() must not end the thread that reads the result
        future.set_exception(RuntimeError(repr(error)))
