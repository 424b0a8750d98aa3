"""Waitress, with a stop that answers the requests it has begun to receive."""

import logging
import select
import threading
import time
from typing import Any

from django.core.servers.basehttp import get_internal_wsgi_application
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server

THREADS = 12
MAX_REQUEST_BYTES = 80 * 1024 * 1024
POLL_SECONDS = 0.25
FIRST_BYTE_SECONDS = 1  # at a stop, for a client that has connected and not yet spoken


class WebServer:
    def __init__(self, host: str, port: int) -> None:
        self._sockets: dict[int, Any] = {}
        server = create_server(
            get_internal_wsgi_application(),
            map=self._sockets,
            host=host,
            port=port,
            threads=THREADS,
            connection_limit=1000,
            max_request_body_size=MAX_REQUEST_BYTES,
            recv_bytes=2**18,  # a batch of spans arrives in a few reads, and stays in memory
            inbuf_overflow=2**21,
            clear_untrusted_proxy_headers=False,  # Django's settings decide which to trust
            ident="fleetdash",
        )
        self.port = int(getattr(server, "effective_port", port))
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)

    def run(self, stop: threading.Event) -> None:
        """Serves until `stop` is set, and returns once the last connection has had its answer."""
        while not stop.is_set():
            self._poll()
        listeners = self._open(BaseWSGIServer)
        for listener in listeners:
            _stop_listening(listener)
        while self._open(HTTPChannel):
            self._poll()
            for channel in self._open(HTTPChannel):
                if _is_idle(channel):
                    channel.handle_close()
        for listener in listeners:
            listener.task_dispatcher.shutdown()  # it waits for requests whose clients have gone
            listener.close()

    def _poll(self) -> None:
        wasyncore.loop(POLL_SECONDS, use_poll=True, map=self._sockets, count=1)

    def _open(self, kind: type) -> list[Any]:
        return [each for each in list(self._sockets.values()) if isinstance(each, kind)]


def _stop_listening(listener: Any) -> None:
    backlog = select.poll()
    backlog.register(listener.socket, select.POLLIN)
    for _ in range(listener.adj.backlog):  # closing would reset the connections that the system has accepted
        if not backlog.poll(0):
            break
        listener.handle_accept()
    wasyncore.dispatcher.close(listener)  # its own close() also ends what wakes the loop for an answer


def _is_idle(channel: Any) -> bool:
    if channel.request or channel.requests or channel.total_outbufs_len:
        return False
    has_spoken = channel.last_activity > channel.creation_time
    return has_spoken or time.time() > channel.creation_time + FIRST_BYTE_SECONDS
