"""The broker of a single process: kombu's memory transport, woken by each message where that one polls."""

import threading
from typing import Any

from kombu.transport import memory

_arrival = threading.Event()


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        super()._put(queue, message, **options)
        _arrival.set()


class Transport(memory.Transport):
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        _arrival.clear()
        try:
            super().drain_events(connection, timeout=0)
        except TimeoutError:
            _arrival.wait(timeout)
            super().drain_events(connection, timeout=0)
