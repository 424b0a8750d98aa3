"""A small HTTP server on a free loopback port, for the world and for the simulated model."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from apps.worker.commands import LOOPBACK


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def host(self) -> str:
        return self.headers.get("Host", "").partition(":")[0].lower()


@dataclass(frozen=True)
class Response:
    chunks: Iterable[str]  # each is sent as soon as it is there
    status: int = 200
    media_type: str = "text/html"

    @classmethod
    def json(cls, value: Any, status: int = 200) -> "Response":
        return cls([json.dumps(value)], status, "application/json")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # a scan opens all its connections at once


@contextmanager
def serve(respond: Callable[[Request], Response]) -> Iterator[int]:
    """Gives the port."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            address = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = respond(Request(self.command, address.path, dict(parse_qsl(address.query)), self.headers, body))
            with suppress(ConnectionError):  # a cancelled run hangs up
                self.send_response(response.status)
                self.send_header("Content-Type", f"{response.media_type}; charset=utf-8")
                self.end_headers()
                for chunk in response.chunks:
                    self.wfile.write(chunk.encode())

        do_GET = do_POST = answer

        def log_message(self, *_: Any) -> None:
            pass

    with _Server((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], name="demo server", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
