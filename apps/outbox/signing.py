"""Keys for webhooks in the Standard Webhooks format."""

import base64

from django.utils.crypto import salted_hmac
from standardwebhooks import Webhook

from apps.core import secrets

PREFIX = "whsec_"


def derived_secret(*scope: str) -> str:
    """A secret that needs no storing: it follows from the installation's key and from what it is for."""
    key = salted_hmac("fleetdash.webhook", "\n".join(scope), algorithm="sha256").digest()
    return PREFIX + base64.b64encode(key).decode()


def signer(secret: str) -> Webhook:
    """`whsec_` and base64 is the standard's spelling, and raises ValueError if broken. Other text is the key itself."""
    secret = secrets.expand(secret)
    key = base64.b64decode(secret.removeprefix(PREFIX) + "==") if secret.startswith(PREFIX) else secret.encode()
    if not key:
        raise ValueError("The key is empty.")
    return Webhook(key)
