"""One real call to each outside service. Each says what it found, or raises `Failed`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.core.mail import EmailMessage
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.core.db import release_connection
from apps.core.errors import Refused
from apps.core.text import clip, one_line, storable
from apps.llm import client
from apps.llm.failures import ErrorKind, ModelFailure
from apps.llm.hosts import Key
from apps.outbox.carriers import mail, slack
from apps.outbox.carriers.base import Undelivered
from apps.outbox.mail_server import MailServer
from apps.privacy.secrets import mask

TIMEOUT_SECONDS = 20

_MEANINGS = {
    ErrorKind.NOT_SIGNED_IN: gettext_lazy("The key was not accepted."),
    ErrorKind.NO_WORKSPACE: gettext_lazy("This key needs the ID of a workspace that it may use."),
    ErrorKind.NO_CREDIT: gettext_lazy("The key is right, but its account has no credit."),
    ErrorKind.SPEND_LIMIT: gettext_lazy("The key is right, but its account has reached its spend limit."),
    ErrorKind.NOT_PERMITTED: gettext_lazy("The key may not use this model."),
    ErrorKind.UNKNOWN_MODEL: gettext_lazy("The service knows no model of this name."),
}


class Failed(Refused):
    def __init__(self, reason: str) -> None:
        super().__init__(clip(one_line(mask(storable(reason))), 800))


def model(name: str, key: Key | None = None) -> str:
    """A real request, since only that shows on every host that the key may use the model and has credit."""
    body = {"model": name, "max_tokens": 16, "messages": [{"role": "user", "content": "Say OK."}]}
    release_connection()
    try:
        client.ask(body, timeout=TIMEOUT_SECONDS, key=key)
    except ModelFailure as failure:
        unknown = _("That says nothing about the key, so try again.") if failure.retryable else ""
        words = {"meaning": _MEANINGS.get(failure.kind, ""), "model": name, "failure": failure, "unknown": unknown}
        raise Failed(_("%(meaning)s Asking %(model)s failed. %(failure)s %(unknown)s") % words) from None
    return _("%(model)s answered.") % {"model": name}


def slack_bot(token: str | None = None) -> str:
    with _explained(_("The bot token does not work. %(reason)s")), slack.explained():
        answer = slack.client(TIMEOUT_SECONDS, token).auth_test()
    return _("The bot token is good for %(team)s.") % {"team": answer.get("team", _("the workspace"))}


def slack_socket(token: str) -> str:
    """It only asks for an address, and takes no events from the listeners."""
    with _explained(_("The app-level token does not work. %(reason)s")), slack.explained():
        slack.client(TIMEOUT_SECONDS, token="").apps_connections_open(app_token=token)
    return _("The app-level token can open Socket Mode.")


def mail_server(server: MailServer | None = None, to: str = "") -> str:
    """Without `to` it only signs in, which does not show whether the server takes the sender's address."""
    if (server := server or MailServer.in_use()) is None:
        raise Failed(_("No mail server is set up."))
    with _explained("%(reason)s"), mail.explained(), closing(server.connection(TIMEOUT_SECONDS)) as connection:
        connection.open()
        if not to:
            return _("%(host)s accepted the connection.") % {"host": server.host}
        text = _("This shows that fleetdash can send mail.")
        EmailMessage(_("A test from fleetdash"), text, server.sender, [to], connection=connection).send()
    return _("%(host)s took a test mail for %(address)s.") % {"host": server.host, "address": to}


@contextmanager
def _explained(template: str) -> Iterator[None]:
    release_connection()
    try:
        yield
    except Undelivered as failure:
        raise Failed(template % {"reason": failure}) from None
