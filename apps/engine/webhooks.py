"""Runs that another system starts with a signed request."""

import hmac
import logging
from collections.abc import Mapping
from urllib.parse import unquote_plus

from django.utils.crypto import constant_time_compare
from standardwebhooks import WebhookVerificationError

from apps.accounts.audit import Actor
from apps.core.errors import Refused
from apps.core.text import digest, storable
from apps.engine.triggers import start_run
from apps.fleets.models import Fleet
from apps.fleets.spec import TriggerSpec
from apps.privacy.secrets import MissingSecret
from apps.runs.models import Run
from apps.runs.states import Trigger
from apps.web import links, signatures

logger = logging.getLogger(__name__)


class BadSignature(Refused):
    http_status = 401

    def __init__(self) -> None:
        # One answer for every cause, so that nobody learns which fleets and webhooks exist.
        super().__init__("There is no such webhook, or the signature is wrong or more than five minutes old.")


def triggers_of(fleet: Fleet) -> dict[str, tuple[str, TriggerSpec]]:
    """Each webhook's name, with its role's name and its trigger."""
    roles = fleet.spec.roles.items()
    return {trigger.webhook: (name, trigger) for name, role in roles for trigger in role.triggers if trigger.webhook}


def address(fleet: Fleet, name: str) -> str:
    return links.absolute(f"/hooks/{fleet.slug}/{name}")


def secret(fleet: Fleet, trigger: TriggerSpec) -> str:
    if trigger.secret:
        return fleet.load_secrets().expand(trigger.secret)
    return signatures.derived_secret("in", fleet.slug, trigger.webhook or "")


def receive(slug: str, name: str, body: bytes, headers: Mapping[str, str]) -> Run | None:
    """The body is the run's input. A message that is sent again starts nothing new, and GitHub's ping nothing."""
    fleet = Fleet.objects.filter(slug=storable(slug)).first()
    if fleet is None or name not in triggers_of(fleet):
        raise BadSignature
    role_name, trigger = triggers_of(fleet)[name]
    try:
        message_id = _VERIFIERS[trigger.verify or "standard"](secret(fleet, trigger), body, headers)
    except (MissingSecret, ValueError) as error:
        logger.error("The webhook %s of %s has no usable secret: %s", name, fleet, error)
        raise BadSignature from None
    text = body.decode(errors="replace")
    if trigger.verify == "github":
        if headers.get("x-github-event") == "ping":
            return None
        if text.startswith("payload="):  # unless it is told otherwise, GitHub sends its JSON as a form
            text = unquote_plus(text.removeprefix("payload="))
    key = f"webhook:{digest(name, message_id)}" if message_id else ""
    return start_run(fleet, role_name, Trigger.WEBHOOK, text, actor=Actor(f"webhook {name}"), idempotency_key=key)


# Each returns the message's id, if it has one.
def _standard(secret: str, body: bytes, headers: Mapping[str, str]) -> str:
    try:
        signatures.signer(secret).verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError:
        raise BadSignature from None
    return headers["webhook-id"]


def _token(secret: str, body: bytes, headers: Mapping[str, str]) -> str | None:
    scheme, _, token = headers.get("authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token.strip(), secret.strip()):
        raise BadSignature
    return headers.get("idempotency-key") or headers.get("webhook-id")


def _github(secret: str, body: bytes, headers: Mapping[str, str]) -> str:
    signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    if not constant_time_compare(headers.get("x-hub-signature-256", ""), signature):
        raise BadSignature
    return headers.get("x-github-delivery") or signature


_VERIFIERS = {"standard": _standard, "token": _token, "github": _github}
