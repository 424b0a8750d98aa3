"""A mail server on loopback."""

import email
import email.policy
import socket

import pytest
from aiosmtpd.controller import Controller

from fleetdash import environment


class Mailbox:
    def __init__(self):
        self.received, self.refusals = [], []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.refusals:
            return self.refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.received.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.SMTP)))
        return "250 OK"


@pytest.fixture
def port(settings):
    """Where EMAIL_URL points. Nothing listens there yet."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings.EMAIL_URL = f"smtp://127.0.0.1:{port}"
    for name, value in environment.mail_server(settings.EMAIL_URL).items():
        setattr(settings, name, value)
    return port


@pytest.fixture
def mailbox(port):
    controller = Controller(Mailbox(), hostname="127.0.0.1", port=port, server_hostname="test")
    controller.start()
    yield controller.handler
    controller.stop()
