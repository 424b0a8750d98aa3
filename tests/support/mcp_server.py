"""A real MCP server from the mcp package, on loopback."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from tests.support.product import eventually


@contextmanager
def serving(server, requests=None, **options):
    """Gives the server's URL. The headers of each request are added to `requests`."""
    app = server.streamable_http_app(**options)

    async def watched(scope, receive, send):
        if scope["type"] == "http" and requests is not None:
            requests.append({name.decode(): value.decode() for name, value in scope["headers"]})
        await app(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(watched, log_config=None, ws="none", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: web.started, "the MCP server")
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        web.should_exit = True
        thread.join()
