"""Talks to an MCP server over Streamable HTTP, one connection for each exchange. It blocks, and needs no database."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
import httpx2

from apps.core.text import clip
from apps.privacy.secrets import MissingSecret, Secrets, mask
from apps.web import http, oauth

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import ContentBlock, Tool

T = TypeVar("T")

MAX_LISTED_TOOLS = 2000
NONSENSE = "its answer is not valid MCP"


class McpFailure(Exception):
    """The exchange gave no result. The reason is safe to show."""


class _Unauthorized(McpFailure):
    pass


@dataclass(frozen=True)
class Server:
    url: str  # here and in the headers, ${NAME} is filled in only for the moment of connecting
    headers: dict[str, str]
    timeout: float  # for a whole exchange
    oauth: dict[str, Any] | None = None


@dataclass(frozen=True)
class Result:
    output: Any
    is_error: bool


def list_tools(server: Server, secrets: Secrets) -> "list[Tool]":
    async def every_page(client: "Client") -> "list[Tool]":
        page = await client.list_tools()
        tools = list(page.tools)
        while page.next_cursor and len(tools) <= MAX_LISTED_TOOLS:
            page = await client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        return tools

    tools = _exchange(server, secrets, every_page)
    if len(tools) > MAX_LISTED_TOOLS:
        raise McpFailure(f"it lists more than {MAX_LISTED_TOOLS:,} tools")
    return tools


def call_tool(server: Server, secrets: Secrets, name: str, arguments: dict[str, Any]) -> Result:
    result = _exchange(server, secrets, lambda client: client.call_tool(name, arguments))
    text = "\n".join(map(_as_text, result.content))
    if result.structured_content is not None and not (result.is_error and text):
        return Result(result.structured_content, result.is_error)
    try:
        return Result(json.loads(text), result.is_error)  # so that hooks can read its fields
    except (ValueError, RecursionError):
        return Result(text, result.is_error)


def _as_text(block: "ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"{block.name}: {block.uri}"
    if block.type == "resource" and hasattr(block.resource, "text"):
        return block.resource.text
    return f"[{block.type} left out: only text is passed on]"


def _exchange(server: Server, secrets: Secrets, work: "Callable[[Client], Awaitable[T]]") -> T:
    if server.oauth is None:
        return _connect(server, secrets, {}, work)
    try:
        token = oauth.token_for(server.oauth, secrets, timeout=server.timeout)
        with suppress(_Unauthorized):
            return _connect(server, secrets, oauth.bearer(token), work)
        token = oauth.token_for(server.oauth, secrets, timeout=server.timeout, refused=token)
    except (http.HttpFailure, MissingSecret) as error:
        raise McpFailure(str(error).rstrip(".")) from None
    return _connect(server, secrets, oauth.bearer(token), work)


def _connect(server: Server, secrets: Secrets, token: dict[str, str], work: "Callable[[Client], Awaitable[T]]") -> T:
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    watch = _Watch()

    async def connect_and_work() -> T:
        headers = {name: secrets.expand(value) for name, value in server.headers.items()}
        async with httpx2.AsyncClient(
            transport=http.async_transport(),
            headers={**headers, **token, "Accept-Encoding": "identity"},  # so that the size on the wire is the size
            event_hooks={"response": [watch.inspect]},
            timeout=None,
            trust_env=False,
        ) as connection:
            transport = streamable_http_client(
                secrets.expand(server.url), http_client=connection, max_sse_event_size=http.MAX_BYTES
            )
            with anyio.fail_after(server.timeout):
                async with Client(transport, validate_tool_results=False, cache=None) as client:
                    results.append(await work(client))
        return results[0]

    results: list[T] = []
    try:
        return anyio.run(connect_and_work)
    except Exception as error:
        if results:  # only the goodbye failed, and the tool has had its effect
            return results[0]
        failure = _Unauthorized if watch.status == 401 else McpFailure
        raise failure(watch.refusal or _reason(error, server, watch.status)) from None


def _reason(error: BaseException, server: Server, status: int) -> str:
    from mcp import MCPError
    from mcp.types import PARSE_ERROR

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case TimeoutError():
            return f"no answer within {server.timeout:g} s"
        case http.HttpFailure() | MissingSecret():
            return str(error).rstrip(".")
        case httpx2.InvalidURL() | httpx2.UnsupportedProtocol() | httpx2.LocalProtocolError() | UnicodeError():
            return "its address or a header is not valid"
        case httpx2.HTTPError():
            return http.reason(error)
        case MCPError() if status > 400 or 300 <= status < 400:  # 400 carries the protocol's own errors
            return f"HTTP {status}"
        case MCPError() if error.code != PARSE_ERROR:
            return clip(mask(error.message), 500).rstrip(".")
    return NONSENSE


class _Watch:
    """Sees the raw answers: the SDK neither limits their size nor reports their status."""

    def __init__(self) -> None:
        self.status, self.received, self.refusal = 0, 0, ""

    async def inspect(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.status = response.status_code
        if response.headers.get("content-encoding", "identity") != "identity":
            self._refuse("its answer is compressed, although that was declined")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Counted(response.stream, self._count)

    def _count(self, size: int) -> None:
        self.received += size
        if self.received > http.MAX_BYTES:
            self._refuse(f"its answer is larger than {http.MAX_BYTES // http.MEGABYTE} MB")

    def _refuse(self, reason: str) -> None:
        self.refusal = reason
        raise McpFailure(reason)


class _Counted(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, count: Callable[[int], None]) -> None:
        self.stream, self.count = stream, count

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self.stream:
            self.count(len(chunk))
            yield chunk

    async def aclose(self) -> None:
        await self.stream.aclose()
