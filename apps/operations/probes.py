"""What `fleetdash doctor --connect` adds: one call to each outside service that is set up. Nobody gets a message."""

from collections.abc import Callable, Sequence

from django.urls import reverse

from apps.connections import checks
from apps.core.errors import Refused
from apps.operations.findings import Finding, State
from apps.vault.connections import Setting
from apps.web import links


def models(names: Sequence[str]) -> Finding:
    return _tried("Model key", "connections:model", lambda: " ".join(map(checks.model, names)))


def slack_app() -> Finding:
    def check() -> str:
        token = Setting.SLACK_APP_TOKEN.read()
        return f"{checks.slack_bot()} {checks.slack_socket(token) if token else ''}".strip()

    return _tried("Slack", "slack:settings", check)


def mail_server() -> Finding:
    return _tried("Mail", "connections:mail", checks.mail_server)


def _tried(subject: str, page: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, State.OK, check())
    except Refused as failure:
        return Finding(
            subject, State.FAULT, str(failure), f"Correct it at {links.absolute(reverse(page))}, or in the environment."
        )
