"""What `fleetdash doctor --connect` adds: one call to each outside service that is set up. Nobody gets a message."""

from collections.abc import Sequence
from contextlib import closing

from django.conf import settings
from django.core.mail import get_connection

from apps.llm import client
from apps.llm.failures import ModelFailure
from apps.operations.findings import Finding, State
from apps.outbox.carriers import slack
from apps.outbox.carriers.base import Undelivered
from apps.privacy.secrets import mask

TIMEOUT_SECONDS = 20


def models(names: Sequence[str]) -> Finding:
    """A real request, since only that shows on every host that the key may use the model and has credit."""
    for name in names:
        body = {"model": name, "max_tokens": 16, "messages": [{"role": "user", "content": "Say OK."}]}
        try:
            client.ask(body, timeout=TIMEOUT_SECONDS)
        except ModelFailure as failure:
            remedy = "Check the connection." if failure.retryable else "Check the key, and the model's name."
            return Finding("Model key", State.FAULT, f"{name}: {failure}", remedy)
    return Finding("Model key", State.OK, f"Answered by {', '.join(names)}.")


def slack_app() -> Finding:
    try:
        with slack.explained():
            team = slack.client(TIMEOUT_SECONDS).auth_test().get("team", "the workspace")
    except Undelivered as failure:
        return Finding("Slack", State.FAULT, mask(str(failure)), "Check SLACK_BOT_TOKEN.")
    return Finding("Slack", State.OK, f"The bot token is good for {team}.")


def mail_server() -> Finding:
    try:
        with closing(get_connection(timeout=TIMEOUT_SECONDS)) as server:
            server.open()
    except (OSError, ValueError) as error:
        return Finding("Mail", State.FAULT, f"No session with {settings.EMAIL_HOST}: {error}", "Correct EMAIL_URL.")
    return Finding("Mail", State.OK, f"{settings.EMAIL_HOST} accepted the connection.")
