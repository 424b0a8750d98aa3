"""httpx2 transports over a connection pool of our choosing. Its own take no network backend."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import httpcore2
import httpx2

# The first that fits is raised, so the general ones come last.
_ERRORS: dict[type[Exception], type[httpx2.TransportError]] = {
    httpcore2.ConnectError: httpx2.ConnectError,
    httpcore2.LocalProtocolError: httpx2.LocalProtocolError,
    httpcore2.RemoteProtocolError: httpx2.RemoteProtocolError,
    httpcore2.UnsupportedProtocol: httpx2.UnsupportedProtocol,
    httpcore2.TimeoutException: httpx2.TimeoutException,
    httpcore2.NetworkError: httpx2.NetworkError,
    httpcore2.ProtocolError: httpx2.ProtocolError,
}


class Transport(httpx2.BaseTransport):
    def __init__(self, pool: httpcore2.ConnectionPool) -> None:
        self.pool = pool

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        with _httpx_errors():
            answer = self.pool.handle_request(_for_the_pool(request))
        return _for_the_client(answer)

    def close(self) -> None:
        self.pool.close()


class AsyncTransport(httpx2.AsyncBaseTransport):
    def __init__(self, pool: httpcore2.AsyncConnectionPool) -> None:
        self.pool = pool

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with _httpx_errors():
            answer = await self.pool.handle_async_request(_for_the_pool(request))
        return _for_the_client(answer)

    async def aclose(self) -> None:
        await self.pool.aclose()


class _Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, answer: httpcore2.Response) -> None:
        self.answer = answer

    def __iter__(self) -> Iterator[bytes]:
        with _httpx_errors():
            yield from self.answer.iter_stream()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _httpx_errors():
            async for chunk in self.answer.aiter_stream():
                yield chunk

    def close(self) -> None:
        self.answer.close()

    async def aclose(self) -> None:
        await self.answer.aclose()


def _for_the_pool(request: httpx2.Request) -> httpcore2.Request:
    url = request.url
    target = httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
    return httpcore2.Request(
        request.method, target, headers=request.headers.raw, content=request.stream, extensions=request.extensions
    )


def _for_the_client(answer: httpcore2.Response) -> httpx2.Response:
    return httpx2.Response(answer.status, headers=answer.headers, stream=_Body(answer), extensions=answer.extensions)


@contextmanager
def _httpx_errors() -> Iterator[None]:
    try:
        yield
    except tuple(_ERRORS) as error:
        counterpart = next(ours for theirs, ours in _ERRORS.items() if isinstance(error, theirs))
        raise counterpart(str(error)) from error
