"""Every outgoing request to an address that a fleet or a model names passes here."""

import re
import ssl
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import httpx2
from w3lib.encoding import html_to_unicode

from apps.core.text import storable
from apps.web import network
from apps.web.network import HttpFailure, async_transport

__all__ = ["HttpFailure", "Response", "async_transport", "reason", "request"]

MEGABYTE = 1024 * 1024
MAX_BYTES = 5 * MEGABYTE
TIMEOUT_SECONDS = 20
MAX_REDIRECTS = 10
USER_AGENT = "Mozilla/5.0 (compatible; fleetdash)"

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HOST = re.compile(rb"[\w.:-]+")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(repr=False)  # names match in any case
    body: bytes = field(repr=False)
    url: str = field(repr=False)  # where the redirects ended

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        """The body in the charset that its byte-order mark, its header or its markup names; otherwise UTF-8."""
        return storable(html_to_unicode(self.headers.get("content-type"), self.body)[1])


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    params: Mapping[str, Any] | None = None,
    json: Any = None,
    content: bytes | str | None = None,
    timeout: float = TIMEOUT_SECONDS,
    max_bytes: int = MAX_BYTES,
) -> Response:
    """Sends one request and reads the whole answer. Any status is returned; all else raises `HttpFailure`.

    `timeout` covers everything from looking up the host to the last byte, and `max_bytes` counts unpacked bytes.
    `params` are added to the URL's own query. Only GET and HEAD follow redirects; other methods get the 3xx back.
    """
    transport = network.transport(deadline=time.monotonic() + timeout)
    # A client for each call, so that cookies last for one chain of redirects and no longer.
    with httpx2.Client(transport=transport, trust_env=False, headers={"User-Agent": USER_AGENT}) as client:
        # The library's own messages can quote the URL or a header, so no failure is chained to them.
        try:
            target = httpx2.URL(url.strip())
            target = target.copy_merge_params(params) if params else target
            own_headers = _checked(headers or {})
            first = client.build_request(method, target, headers=own_headers, json=json, content=content)
            return _follow(client, first, own_headers, max_bytes)
        except httpx2.InvalidURL:
            raise HttpFailure("bad_url", "not a valid web address") from None
        except (httpx2.LocalProtocolError, ValueError):
            raise HttpFailure("bad_url", "the request is not valid HTTP") from None
        except httpx2.TimeoutException:
            raise HttpFailure("timeout", "timed out") from None
        except httpx2.HTTPError as error:
            raise HttpFailure("unreachable", reason(error)) from None


def _follow(client: httpx2.Client, outgoing: httpx2.Request, headers: Mapping[str, str], max_bytes: int) -> Response:
    for _ in range(MAX_REDIRECTS + 1):
        url = outgoing.url
        if url.scheme not in ("http", "https") or not _HOST.fullmatch(url.raw_host) or not 0 < (url.port or 80) < 65536:
            raise HttpFailure("bad_url", "not an http or https address")
        with closing(client.send(outgoing, stream=True)) as answer:
            if answer.next_request is None or outgoing.method not in ("GET", "HEAD"):
                body = _read(answer, max_bytes)
                return Response(answer.status_code, answer.headers, body, str(url.copy_with(userinfo=b"")))
            target = answer.next_request.url
        if (target.scheme, target.netloc) != (url.scheme, url.netloc):
            headers = {}  # any of them may be a credential
        outgoing = client.build_request(outgoing.method, target, headers=headers)
    raise HttpFailure("too_many_redirects", "too many redirects")


def _read(answer: httpx2.Response, max_bytes: int) -> bytes:
    body = bytearray()
    for chunk in answer.iter_bytes():
        body += chunk
        if len(body) > max_bytes:
            limit = f"{max_bytes // MEGABYTE} MB" if max_bytes % MEGABYTE == 0 else f"{max_bytes:,} bytes"
            raise HttpFailure("too_large", f"larger than {limit}")
    return bytes(body)


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    checked = {name: value.strip() for name, value in headers.items()}
    for name, value in checked.items():
        if not _TOKEN.fullmatch(name):
            raise HttpFailure("bad_url", "a header's name is not valid")
        if _CONTROL_CHARACTER.search(value):
            raise HttpFailure("bad_url", f"the header {name} holds a line break or a control character")
    return checked


def reason(error: httpx2.HTTPError) -> str:
    """Why a request failed, in words that quote neither its address nor a header."""
    if isinstance(error, httpx2.DecodingError | httpx2.RemoteProtocolError):
        return "the answer was broken or cut short"
    if not isinstance(error, httpx2.ConnectError):
        return "the connection was lost"
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return "the security certificate is not valid"
    return "no secure connection" if cause else "could not connect"
