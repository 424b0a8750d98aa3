"""A signed JSON POST, in the Standard Webhooks format."""

import json
from functools import partial
from typing import Any

from standardwebhooks.webhooks import EmptyWebhookSecretError

from apps.core import clock
from apps.outbox.carriers.base import TIMEOUT_SECONDS, Part, Undelivered, is_retryable, retry_after
from apps.outbox.models import Message
from apps.privacy.secrets import Secrets, in_environment
from apps.web import http, signatures


def default_secret(fleet_slug: str, address: str) -> str:
    """One for each address, so that no receiver can forge a call to another."""
    return signatures.derived_secret("out", fleet_slug, address)


def parts(message: Message) -> list[Part]:
    slug = message.fleet.slug if message.fleet else ""
    secrets = message.fleet.load_secrets() if message.fleet else Secrets(in_environment())
    try:
        signer = signatures.signer(secrets.expand(message.secret) or default_secret(slug, message.address))
    except (ValueError, EmptyWebhookSecretError):
        raise Undelivered(
            f"The secret starts with {signatures.PREFIX}, but no base64 follows.", permanent=True
        ) from None
    body, now = json.dumps(_payload(message, slug), ensure_ascii=False).encode(), clock.now()
    headers = {
        "Content-Type": "application/json",
        "webhook-id": str(message.id),  # the same in every attempt, so that the receiver can drop a repeat
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(str(message.id), now, body),
    }
    return [partial(_post, secrets.expand(message.address), headers, body)]


def _payload(message: Message, slug: str) -> dict[str, Any]:
    run = message.run
    return {
        "type": f"fleetdash.{message.purpose}",
        "timestamp": message.created_at.isoformat(),
        "data": {
            "fleet": slug,
            "role": run.role.name if run else None,
            "run_id": str(run.id) if run else None,
            "subject": message.subject,
            "text": message.text,
            "warning": message.warning or None,
            "link": message.link,
        },
    }


def _post(url: str, headers: dict[str, str], body: bytes) -> None:
    try:
        answer = http.request("POST", url, headers=headers, content=body, timeout=TIMEOUT_SECONDS)
    except http.HttpFailure as failure:
        permanent = failure.kind not in ("unreachable", "timeout")
        raise Undelivered(f"The webhook could not be called: {failure}.", permanent=permanent) from None
    if not answer.ok:
        hint = " Redirects are not followed: use the final address." if 300 <= answer.status < 400 else ""
        raise Undelivered(
            f"The webhook answered HTTP {answer.status}.{hint}",
            permanent=not is_retryable(answer.status),
            retry_after=retry_after(answer.headers.get("retry-after", "")),
        )
