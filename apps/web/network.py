"""Connections that reach only public addresses: the layer under `apps.web.http`.

A host is resolved once, and the connection goes to an address from that answer, so a name cannot pass the check with
one address and then connect to another.
"""

import re
import socket
import ssl
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any, Literal

import anyio
import httpcore2
import httpx2
from django.conf import settings

from apps.web.transports import AsyncTransport, Transport

FailureKind = Literal[
    "bad_url", "private_address", "unreachable", "timeout", "too_large", "too_many_redirects", "no_token"
]

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = IPv4Network("192.0.0.0/24")  # Python before 3.11.10 calls most of these global
_TLS_RECORD_BYTES = 16_384
_CONNECT_FAILURES = (httpcore2.ConnectError, httpcore2.ConnectTimeout)
_loading_certificates = threading.Lock()

backends: dict[str, httpcore2.NetworkBackend] = {}  # by host, for made-up sites that this process serves itself


class HttpFailure(Exception):
    """A request that got no complete answer. The reason is safe to show: it holds no query and no header value."""

    def __init__(self, kind: FailureKind, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind


def is_public(address: str) -> bool:
    """Whether an IP address is on the open internet. IPv6 that wraps IPv4 is judged by what it wraps."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        wrapped = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if wrapped is None:
            return ip.is_global and ip in _GLOBAL_UNICAST
        ip = wrapped
    return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS


def transport(deadline: float) -> Transport:
    """A transport for one exchange, in which no wait goes past `deadline` (on the monotonic clock)."""
    return Transport(httpcore2.ConnectionPool(ssl_context=_ssl_context(), network_backend=_Backend(deadline)))


def async_transport() -> AsyncTransport:
    """A transport for `httpx2.AsyncClient` that raises `HttpFailure` for a private address.

    It applies the address rule alone: the deadline and any size cap are the caller's.
    """
    return AsyncTransport(httpcore2.AsyncConnectionPool(ssl_context=_ssl_context(), network_backend=_AsyncBackend()))


def _ssl_context() -> ssl.SSLContext:
    with _loading_certificates:  # or each of a scan's first requests would load them all for itself
        return _shared_ssl_context()


_shared_ssl_context = cache(httpx2.create_ssl_context)


def _permitted(host: str, answers: Iterable[tuple[Any, ...]]) -> list[str]:
    addresses = list(dict.fromkeys(answer[4][0] for answer in answers))
    if host.lower().rstrip(".") in (listed.strip("[]") for listed in settings.FLEETDASH_PRIVATE_HOSTS):
        return addresses
    if public := [address for address in addresses if is_public(address)]:
        return public
    almost = any(host.lower() in re.split("[:/]", listed) for listed in settings.FLEETDASH_PRIVATE_HOSTS)
    hint = ", which takes the host alone, with no scheme or port" if almost else ""
    raise HttpFailure("private_address", f"{host} is a private address, and not in FLEETDASH_PRIVATE_HOSTS{hint}")


def _unknown(host: str) -> HttpFailure:
    return HttpFailure("unreachable", f"{host} was not found")


def _time_left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise httpcore2.TimeoutException
    return seconds


def _resolve(host: str, port: int, timeout: float) -> list[tuple[Any, ...]]:
    """The system's resolver takes no timeout, so it runs in a thread that can be left behind."""
    answers: Future[list[Any]] = Future()

    def look_up() -> None:
        try:
            answers.set_result(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except (OSError, UnicodeError):
            answers.set_exception(_unknown(host))

    threading.Thread(target=look_up, name="resolver", daemon=True).start()
    try:
        return answers.result(timeout)
    except TimeoutError:
        raise httpcore2.ConnectTimeout from None


class _Backend(httpcore2.NetworkBackend):
    def __init__(self, deadline: float) -> None:
        self.deadline = deadline

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore2.NetworkStream:
        if backend := backends.get(host):
            return _Stream(backend.connect_tcp(host, port, _time_left(self.deadline)), self.deadline)
        untried = _permitted(host, _resolve(host, port, _time_left(self.deadline)))
        while True:
            # An address that never answers must leave time for the next.
            patience = _time_left(self.deadline) / min(len(untried), 3)
            try:
                return _Stream(httpcore2.SyncBackend().connect_tcp(untried.pop(0), port, patience), self.deadline)
            except _CONNECT_FAILURES:
                if not untried:
                    raise


class _Stream(httpcore2.NetworkStream):
    """Gives each read and write only the time that is left, so that a trickle ends too."""

    def __init__(self, stream: httpcore2.NetworkStream, deadline: float) -> None:
        self.stream = stream
        self.deadline = deadline

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self.stream.read(max_bytes, _time_left(self.deadline))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _TLS_RECORD_BYTES):
            self.stream.write(buffer[start : start + _TLS_RECORD_BYTES], _time_left(self.deadline))

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.NetworkStream:
        # Never raises before the handshake starts: only a failed handshake closes the socket.
        patience = max(self.deadline - time.monotonic(), 0.001)
        return _Stream(self.stream.start_tls(ssl_context, server_hostname, patience), self.deadline)

    def close(self) -> None:
        self.stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self.stream.get_extra_info(info)


class _AsyncBackend(httpcore2.AsyncNetworkBackend):
    async def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any
    ) -> httpcore2.AsyncNetworkStream:
        try:
            answers = await anyio.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise _unknown(host) from None
        untried = _permitted(host, answers)
        while True:
            try:
                return await httpcore2.AnyIOBackend().connect_tcp(untried.pop(0), port, timeout)
            except _CONNECT_FAILURES:
                if not untried:
                    raise
