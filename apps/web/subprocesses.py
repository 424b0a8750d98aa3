"""Runs a function in a child process, under a cap on memory and time.

A small document can make a parser take gigabytes or hours, and only a process can be stopped.
"""

import atexit
import math
import os
import resource
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import Empty, Full, LifoQueue
from typing import Any, TypeVar

T = TypeVar("T")

MEGABYTE = 1024 * 1024
MAX_MEMORY_BYTES = 80 * MEGABYTE

# Starting Python takes many times as long as reading an ordinary page.
_idle: LifoQueue["_Child"] = LifoQueue(maxsize=2)
_INHERITED = ("PATH", "HOME", "LANG", "LC_", "LD_", "PYTHON", "SSL_CERT_", "PLAYWRIGHT_", "TMPDIR")


class OutOfTime(Exception):
    pass


class OutOfMemory(Exception):
    """Or the child crashed, which is how native code meets the cap."""


def call(function: Callable[..., T], *arguments: Any, seconds: float) -> T:
    """In a child that is kept for the next call. Returns what the function returns, and raises what it raises."""
    child = _take_idle() or _Child(MAX_MEMORY_BYTES)
    try:
        result = child.call(function, arguments, seconds)
    except BaseException:
        child.stop()
        raise
    try:
        _idle.put_nowait(child)
    except Full:
        child.stop()
    return result


def call_once(function: Callable[..., T], *arguments: Any, seconds: float, memory: int = MAX_MEMORY_BYTES) -> T:
    """In a child of its own, for work that would leave a kept one large."""
    child = _Child(memory)
    try:
        return child.call(function, arguments, seconds)
    finally:
        child.stop()


def _take_idle() -> "_Child | None":
    with suppress(Empty):
        while not (child := _idle.get_nowait()).is_alive():
            child.stop()
        return child
    return None


@atexit.register
def _stop_idle() -> None:
    while child := _take_idle():
        child.stop()


class _Child:
    def __init__(self, memory: int) -> None:
        environment = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(memory)],
                env=environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # parsers complain of every flaw in a document
                start_new_session=True,
            )
        self.connection = Connection(ours.detach())

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def call(self, function: Callable[..., T], arguments: tuple[Any, ...], seconds: float) -> T:
        try:
            self.connection.send((function, arguments, seconds))
            if not self.connection.poll(max(seconds, 0)):
                raise OutOfTime
            result, error = self.connection.recv()
        except (EOFError, OSError):
            raise OutOfMemory from None
        if isinstance(error, MemoryError):
            raise OutOfMemory
        if error:
            raise error
        return result

    def stop(self) -> None:
        if self.is_alive():
            os.killpg(self.process.pid, signal.SIGKILL)  # with any program that it started
        self.process.wait()
        self.connection.close()


def _serve(connection: Connection) -> None:
    """Ends with an EOFError once the parent is gone."""
    while True:
        function, arguments, seconds = connection.recv()
        signal.alarm(math.ceil(max(seconds, 0)) + 2)  # in case the parent dies before it can stop us
        try:
            connection.send((function(*arguments), None))
        except Exception as error:
            connection.send((None, error.with_traceback(None)))
        signal.alarm(0)


if __name__ == "__main__":
    descriptor, cap = map(int, sys.argv[1:])
    if sys.platform == "linux":  # macOS does not apply the cap to mapped memory, and may refuse to set it
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _serve(Connection(descriptor))
