"""Connections to the demo's own server. No certificate can exist for its made-up names, so they have no TLS."""

from typing import Any

import httpcore2

from apps.worker.commands import LOOPBACK


class Backend(httpcore2.NetworkBackend):
    def __init__(self, port: int) -> None:
        self.port = port

    def connect_tcp(self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any) -> "_PlainStream":
        return _PlainStream(httpcore2.SyncBackend().connect_tcp(LOOPBACK, self.port, timeout))


class _PlainStream(httpcore2.NetworkStream):
    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self.stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self.stream.read(max_bytes, timeout)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self.stream.write(buffer, timeout)

    def close(self) -> None:
        self.stream.close()

    def start_tls(self, *_: Any, **__: Any) -> httpcore2.NetworkStream:
        return self
