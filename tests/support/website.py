"""A web server on loopback whose answers a test sets, and which remembers what it was asked."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Visit:
    method: str
    path: str
    headers: Message
    body: bytes


class Website(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        self.routes = {}
        self.visits = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def serve(self, path, body="", *, status=200, content_type="text/html", headers=None):
        body = body.encode() if isinstance(body, str) else body
        fields = {"Content-Type": content_type, "Content-Length": len(body), **(headers or {})}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value)
        return self.serve_raw(path, lambda: [f"HTTP/1.0 {status} Status\r\n{head}\r\n".encode() + body])

    def redirect(self, path, to, *, status=302, headers=None):
        return self.serve(path, status=status, headers={"Location": to, **(headers or {})})

    def serve_raw(self, path, chunks):
        """`chunks()` gives the bytes for the wire, status line included."""
        self.routes[path] = chunks
        return self.url + path


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.visits.append(Visit(self.command, self.path, self.headers, body))
        chunks = self.server.routes.get(self.path.partition("?")[0], lambda: [b"HTTP/1.0 404 Not Found\r\n\r\n"])
        with suppress(ConnectionError):
            for chunk in chunks():
                self.wfile.write(chunk)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass
