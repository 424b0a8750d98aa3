"""Slack's Socket Mode: a connection from here to Slack, so that no public address is needed."""

import logging
import threading
import time
from contextlib import closing, suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import connection

from apps.core import clock
from apps.core.db import OUTAGE, release_connection, write_transaction
from apps.engine import presence
from apps.outbox.carriers import slack
from apps.outbox.carriers.base import Undelivered
from apps.privacy.secrets import mask
from apps.slack import buttons, mentions
from apps.slack.models import Listener
from apps.vault.connections import Setting
from apps.vault.store import Unreadable

if TYPE_CHECKING:
    from slack_sdk.socket_mode import SocketModeClient
    from slack_sdk.socket_mode.client import BaseSocketModeClient
    from slack_sdk.socket_mode.request import SocketModeRequest

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.5
MAX_BACK_OFF_SECONDS = 60  # before connecting again
FORGET_AFTER = timedelta(days=1)


def listen(stop: threading.Event) -> None:
    """Until `stop` is set, and with whichever token is set at the time."""
    name = presence.new_name()
    while not stop.is_set():
        try:
            if token := Setting.SLACK_APP_TOKEN.read():
                _listen_with(token, name, stop)
                _withdraw(name)
                continue
        except Unreadable as error:
            _report(name, str(error))
            stop.wait(settings.FLEETDASH_LEASE_SECONDS / 4)
            _withdraw(name)
        stop.wait(LOOK_SECONDS)


def _listen_with(token: str, name: str, stop: threading.Event) -> None:
    """It reconnects by itself, where the SDK would not say why it cannot."""
    from slack_sdk.socket_mode import SocketModeClient

    client = SocketModeClient(
        token,
        web_client=slack.client(token=""),  # opening a connection takes the app's token alone
        auto_reconnect_enabled=False,
        concurrency=1,  # so that the messages of a thread keep their order
    )
    client.socket_mode_request_listeners.append(_receive)
    error, failures, next_try, next_report = "", 0, 0.0, 0.0
    with closing(client):
        while not stop.is_set() and Setting.SLACK_APP_TOKEN.read() == token:
            if client.is_connected():
                next_report = 0 if error else next_report
                error, failures = "", 0
            elif time.monotonic() >= next_try:
                error, next_report = _connect(client), 0
                next_try = time.monotonic() + min(2**failures, MAX_BACK_OFF_SECONDS)
                failures += 1
            if time.monotonic() >= next_report:
                _report(name, error)
                next_report = time.monotonic() + settings.FLEETDASH_LEASE_SECONDS / 4
            stop.wait(LOOK_SECONDS)


def _connect(client: "SocketModeClient") -> str:
    """Why it failed, or nothing."""
    try:
        with slack.explained():
            client.connect_to_new_endpoint()
        error = "" if client.is_connected() else "Slack's WebSocket could not be opened."
    except Undelivered as failure:
        error = mask(str(failure))
    except Exception as failure:  # Slack's troubles must not end the worker
        error = f"Slack's WebSocket could not be opened ({type(failure).__name__})."
    if error:
        logger.warning("Socket Mode is not connected. %s", error)
    return error


def _receive(client: "BaseSocketModeClient", request: "SocketModeRequest") -> None:
    """Acknowledges only what is stored. Slack sends the rest again."""
    from slack_sdk.socket_mode.response import SocketModeResponse

    try:
        if request.type == "events_api":
            mentions.receive(request.payload)
        elif request.type == "interactive":
            buttons.receive(request.payload)
    finally:
        connection.close()  # the SDK's thread ends without notice
    client.send_socket_mode_response(SocketModeResponse(request.envelope_id))


def _report(name: str, error: str) -> None:
    with suppress(*OUTAGE), write_transaction():
        Listener.objects.filter(seen_at__lt=clock.now() - FORGET_AFTER).delete()
        Listener.objects.update_or_create(name=name, defaults={"error": error, "seen_at": clock.now()})
    release_connection()


def _withdraw(name: str) -> None:
    with suppress(*OUTAGE), write_transaction():
        Listener.objects.filter(name=name).delete()
    release_connection()
