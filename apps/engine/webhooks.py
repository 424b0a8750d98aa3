"""Runs that another system starts with a signed request."""

import logging
from collections.abc import Mapping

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


def receive(slug: str, name: str, body: bytes, headers: Mapping[str, str]) -> Run:
    """The body is the run's input. A message that is sent again starts nothing new."""
    fleet = Fleet.objects.filter(slug=storable(slug)).first()
    if fleet is None or name not in triggers_of(fleet):
        raise BadSignature
    role_name, trigger = triggers_of(fleet)[name]
    try:
        signatures.signer(secret(fleet, trigger)).verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError:
        raise BadSignature from None
    except (MissingSecret, ValueError) as error:
        logger.error("The webhook %s of %s has no usable secret: %s", name, fleet, error)
        raise BadSignature from None
    key = f"webhook:{digest(name, headers['webhook-id'])}"
    text = body.decode(errors="replace")
    return start_run(fleet, role_name, Trigger.WEBHOOK, text, actor=Actor(f"webhook {name}"), idempotency_key=key)
