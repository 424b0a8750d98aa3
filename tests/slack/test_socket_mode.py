"""The SDK's own Socket Mode client, against a WebSocket server on loopback."""

import json
import queue
import sqlite3
import threading
from contextlib import closing, contextmanager, suppress

import pytest
from django.db import OperationalError, connection
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from apps.approvals.models import Approval
from apps.connections import changes
from apps.runs.models import Run
from apps.slack import mentions, socket_mode
from apps.slack.models import Listener
from apps.vault.connections import Setting
from tests.support.crew import TESTER
from tests.support.outside import Raw, calls, in_order, says, tool
from tests.support.prepared import install
from tests.support.product import Product, eventually
from tests.support.slack import BOT_TOKEN, mention, press, refusal

APP_TOKEN = "xapp-scripted-token"
OPEN = "/slack/apps.connections.open"


class Gateway:
    def __init__(self):
        self.connections, self.acknowledged = queue.Queue(), queue.Queue()

    def handle(self, socket):
        socket.send(json.dumps({"type": "hello"}))
        self.connections.put(socket)
        with suppress(ConnectionClosed):
            for message in socket:
                self.acknowledged.put(json.loads(message)["envelope_id"])

    def accept(self):
        return self.connections.get(timeout=60)

    def next_acknowledged(self):
        return self.acknowledged.get(timeout=20)


def envelope(name, payload, kind="events_api"):
    return json.dumps({"type": kind, "envelope_id": name, "payload": payload})


@pytest.fixture
def gateway(slack, outside, settings, monkeypatch):
    for proxy in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):  # the client ignores NO_PROXY
        monkeypatch.delenv(proxy, raising=False)
    settings.SLACK_APP_TOKEN, gateway = APP_TOKEN, Gateway()
    with serve(gateway.handle, "127.0.0.1", 0, close_timeout=0.1) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        outside.serve(OPEN, {"ok": True, "url": f"ws://127.0.0.1:{server.socket.getsockname()[1]}/link?ticket=1"})
        yield gateway


@contextmanager
def listening():
    def listen():
        socket_mode.listen(stop)
        connection.close()

    stop, thread = threading.Event(), threading.Thread(target=listen)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_up_answers_a_mention_with_no_public_address(gateway, slack, outside, tmp_path):
    tokens = {"SLACK_APP_TOKEN": APP_TOKEN, "SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_API_URL": slack.url}
    product = install(Product(tmp_path, outside.url, **tokens))
    try:
        process = product.serve()
        product.apply("crew", {"responder": outside.role("responder", says("59."), triggers=[{"slack": "C1"}])})
        # The scheduler has to ring for the second attempt, and that is still under way when fleetdash is stopped.
        slack.answers = [refusal("internal_error"), Raw({"ok": True}, delay=2)]
        socket = gateway.accept()
        for name in ("first", "again"):
            socket.send(envelope(name, mention()))
            assert gateway.next_acknowledged() == name
        eventually(lambda: slack.texts == ["59.", "59."], "the reply")
        assert len(product.api("GET", "/fleets/crew/runs")["items"]) == 1
        assert [visit.headers["Authorization"] for visit in outside.visits[OPEN]] == [f"Bearer {APP_TOKEN}"]
        process.terminate()
        assert process.wait(30) == 0
        with closing(sqlite3.connect(tmp_path / "db.sqlite3")) as database:
            assert database.execute("SELECT status FROM outbox_message").fetchall() == [("sent",)]
    finally:
        product.close()


@pytest.mark.django_db(transaction=True)
def test_it_says_why_it_cannot_connect_and_comes_back_after_every_break(gateway, outside):
    outside.serve(OPEN, in_order(refusal("invalid_auth"), Raw(outside.routes[OPEN].body)))
    with listening():
        eventually(Listener.objects.filter(error__contains="invalid_auth").exists, "the error")
        gateway.accept().send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
        gateway.accept().close()
        gateway.accept().send(envelope("command", {}, "slash_commands"))
        assert gateway.next_acknowledged() == "command"
        eventually(Listener.objects.filter(error="").exists, "the connection's state")


@pytest.mark.django_db(transaction=True)
def test_an_event_that_could_not_be_stored_is_not_acknowledged(gateway, crew, outside, monkeypatch):
    crew.apply({"responder": outside.role("responder", triggers=[{"slack": "C1"}])})

    def outage(*_, **__):
        monkeypatch.setattr(mentions, "start_run", start_run)
        raise OperationalError

    start_run = mentions.start_run
    monkeypatch.setattr(mentions, "start_run", outage)
    with listening():
        socket = gateway.accept()
        socket.send(envelope("lost", mention()))
        socket.send(envelope("redelivered", mention()))
        assert gateway.next_acknowledged() == "redelivered"
    assert Run.objects.count() == 1


@pytest.mark.django_db(transaction=True)
def test_a_press_decides_an_approval(gateway, crew, outside, slack):
    escalates = calls(tool("escalate", customer="c-17", cause="Unsure.", recommendation="Refund."))
    crew.apply({"a": outside.role("a", escalates, tools=["escalate"])}, owner="owner@example.com")
    crew.run("a")
    slack.knows("owner@example.com")
    with listening():
        gateway.accept().send(envelope("press", press("reject", Approval.objects.get().id), "interactive"))
        assert gateway.next_acknowledged() == "press"
    assert Approval.objects.get().verdict == "Rejected by owner@example.com."


def test_the_listener_follows_the_token_that_is_set_in_the_browser(gateway, outside, transactional_db, settings):
    settings.SLACK_APP_TOKEN = ""
    with listening():
        for token in ("xapp-the-first-token", "xapp-the-second-token"):
            changes.store({Setting.SLACK_APP_TOKEN: token}, actor=TESTER)
            gateway.accept()
            assert outside.visits[OPEN][-1].headers["Authorization"] == f"Bearer {token}"
        eventually(Listener.objects.exists, "the listener's report")
        changes.store({Setting.SLACK_APP_TOKEN: ""}, actor=TESTER)
        eventually(lambda: not Listener.objects.exists(), "the listener to hang up")
