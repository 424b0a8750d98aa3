import socket
import threading
from http.client import HTTPConnection

from apps.worker import web_server
from tests.support.product import eventually

LARGE = b"x" * 8_000_000  # more than the system's buffers take


def refuses(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) != 0


def test_a_stop_answers_every_request_that_has_begun(monkeypatch):
    hold, stop = threading.Event(), threading.Event()

    def application(environ, start_response):
        if environ["PATH_INFO"] == "/slow":
            hold.wait(60)
        body = environ["wsgi.input"].read() or LARGE
        start_response("200 OK", [("Content-Length", str(len(body)))])
        return [body]

    monkeypatch.setattr(web_server, "get_internal_wsgi_application", lambda: application)
    server = web_server.WebServer("127.0.0.1", 0)
    serving = threading.Thread(target=server.run, args=[stop], daemon=True)
    serving.start()
    clients = [HTTPConnection("127.0.0.1", server.port, timeout=30) for _ in range(web_server.THREADS + 5)]
    idle, uploading, downloading, *slow = clients
    idle.request("POST", "/", b"hello")
    assert idle.getresponse().read() == b"hello"
    uploading.request("POST", "/", b"half", {"Content-Length": "8"})
    downloading.request("GET", "/")
    for client in slow:
        client.request("POST", "/slow", b"slow")

    stop.set()
    eventually(lambda: refuses(server.port))
    hold.set()
    uploading.send(b" too")
    assert [client.getresponse().read() for client in slow] == [b"slow"] * len(slow)
    assert uploading.getresponse().read() == b"half too"
    assert downloading.getresponse().read() == LARGE
    serving.join(30)
    assert not serving.is_alive()
    for client in clients:
        client.close()
