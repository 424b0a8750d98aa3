"""A limit on guessing passwords."""

import ipaddress
import re
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest

from apps.accounts.models import Attempt
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.errors import TooMany
from apps.core.text import digest

WINDOW = timedelta(minutes=15)
TRIES_FOR_AN_ACCOUNT = 10
TRIES_FROM_A_CLIENT = 100  # generous, because a whole office may share one address

_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


def client_of(request: HttpRequest) -> str:
    """Each proxy adds the address that called it. What stands further left is only the caller's word."""
    forwarded = [hop.strip() for hop in request.headers.get("X-Forwarded-For", "").split(",") if hop.strip()]
    hops = [*forwarded, request.META.get("REMOTE_ADDR", "")]
    client = hops[-settings.FLEETDASH_PROXIES - 1 :][0]
    if match := _WITH_PORT.fullmatch(client):
        client = match[1] or match[2]
    try:
        address = ipaddress.IPv6Address(client)
    except ValueError:
        return client
    # One line has a whole /64 to choose from.
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def count(account: str, client: str) -> list[int]:
    """Counts a try before it is judged, so that parallel guesses cannot slip past. Returns what `forgive` takes."""
    limits = {_key(account): TRIES_FOR_AN_ACCOUNT, digest("client", client): TRIES_FROM_A_CLIENT}
    with write_transaction():
        Attempt.objects.filter(at__lte=clock.now() - WINDOW).delete()
        tries = [Attempt.objects.create(key=key).pk for key in limits]
    if any(Attempt.objects.filter(key=key).count() > limit for key, limit in limits.items()):
        with write_transaction():
            Attempt.objects.filter(pk__in=tries).delete()  # a refused try does not prolong the wait
        raise TooMany(f"Too many tries. Wait {WINDOW.seconds // 60} minutes, then try again.")
    return tries


def forgive(account: str, tries: list[int] | None = None) -> None:
    """The account's owner has shown who they are."""
    with write_transaction():
        (Attempt.objects.filter(key=_key(account)) | Attempt.objects.filter(pk__in=tries or [])).delete()


def _key(account: str) -> str:
    return digest("account", account.strip().lower())
