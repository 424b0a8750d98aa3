"""Webhook signatures, in and out, in the Standard Webhooks format."""

import base64

from django.utils.crypto import salted_hmac
from standardwebhooks import Webhook

PREFIX = "whsec_"


def derived_secret(*purpose: str) -> str:
    """For a webhook whose fleet file names none: a secret of this installation that serves this purpose alone."""
    derived = salted_hmac("fleetdash.webhook", "\n".join(purpose), algorithm="sha256").digest()
    return PREFIX + base64.b64encode(derived).decode()


def signer(secret: str) -> Webhook:
    """A secret that does not begin with whsec_ is used as it stands, and not read as base64."""
    return Webhook(secret if secret.startswith(PREFIX) else secret.encode())
