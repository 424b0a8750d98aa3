"""A limit on guessing passwords and codes.

It stands in for allauth's, which counts in a cache that may drop entries, and which a link could not lift.
"""

import ipaddress
import re
from datetime import timedelta

from django import forms
from django.conf import settings
from django.http import HttpRequest

from apps.accounts.models import Attempt
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.text import clip, digest

WINDOW = timedelta(minutes=15)
TRIES_FOR_AN_ACCOUNT = 10
TRIES_FROM_A_CLIENT = 100  # generous, because a whole office may share one address

_TOO_MANY = "too_many"
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


def address_of(request: HttpRequest) -> str:
    """Each proxy adds the address that called it. What stands further left is only the caller's word."""
    forwarded = [hop.strip() for hop in request.headers.get("X-Forwarded-For", "").split(",") if hop.strip()]
    hops = [*forwarded, request.META.get("REMOTE_ADDR", "")]
    client = hops[-settings.FLEETDASH_PROXIES - 1 :][0]
    if match := _WITH_PORT.fullmatch(client):
        client = match[1] or match[2]
    return clip(client, 64)


def count(request: HttpRequest, account: str) -> list[int]:
    """Counts a try before a form judges it, so that parallel guesses cannot slip past. Returns what `forgive` takes."""
    limits = {_key(account): TRIES_FOR_AN_ACCOUNT, digest("client", _client_of(request)): TRIES_FROM_A_CLIENT}
    with write_transaction():
        Attempt.objects.filter(at__lte=clock.now() - WINDOW).delete()
        tries = [Attempt.objects.create(key=key).pk for key in limits]
    if any(Attempt.objects.filter(key=key).count() > limit for key, limit in limits.items()):
        with write_transaction():
            Attempt.objects.filter(pk__in=tries).delete()  # a refused try does not prolong the wait
        raise forms.ValidationError(f"Too many tries. Wait {WINDOW.seconds // 60} minutes, then try again.", _TOO_MANY)
    return tries


def forgive(account: str, tries: list[int] | None = None) -> None:
    """The account's owner has shown who they are."""
    with write_transaction():
        (Attempt.objects.filter(key=_key(account)) | Attempt.objects.filter(pk__in=tries or [])).delete()


def status_of(form: forms.BaseForm) -> int:
    return 429 if any(form.has_error(field, _TOO_MANY) for field in form.errors) else 200


def _client_of(request: HttpRequest) -> str:
    client = address_of(request)
    try:
        address = ipaddress.IPv6Address(client)
    except ValueError:
        return client
    # One line has a whole /64 to choose from.
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def _key(account: str) -> str:
    return digest("account", account.strip().lower())
