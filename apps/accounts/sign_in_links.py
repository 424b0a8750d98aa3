"""Links that work once: to create the first user, to sign in, and to choose a password."""

import hashlib
import secrets
from datetime import timedelta
from urllib.parse import urlencode

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db.models import QuerySet

from apps.accounts import rules
from apps.accounts.models import OneTimeLink, User
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.errors import NotFound
from apps.web import links

Purpose = OneTimeLink.Purpose

FIRST_USER_LIFETIME = timedelta(days=1)
SIGN_IN_LIFETIME = timedelta(days=1)
PASSWORD_LIFETIME = timedelta(hours=2)
INVITATION_LIFETIME = timedelta(days=7)

# The URLs are built from these, because reverse() would make a command import every view.
PREFIXES = {Purpose.FIRST_USER: "welcome", Purpose.SIGN_IN: "sign-in/link", Purpose.PASSWORD: "password"}


class DeadLink(NotFound):
    def __init__(self) -> None:
        super().__init__("This link has been used already, or has expired.")


def path_for(user: User, *, next: str = "") -> str:
    """Signs the user in, and leads to `next`."""
    return _issue(Purpose.SIGN_IN, SIGN_IN_LIFETIME, user=user) + (f"?{urlencode({'next': next})}" if next else "")


def password_path_for(user: User, *, fleet: str = "", shown_to: User | None = None) -> str:
    """Lets the user choose a password, in place of an earlier such link. Whoever can read it can become that user."""
    rules.require_passwords()
    lifetime = INVITATION_LIFETIME if user.is_invited else PASSWORD_LIFETIME
    passed_on_by = shown_to.email if shown_to and not shown_to.is_administrator else ""
    with write_transaction():
        user.links.filter(purpose=Purpose.PASSWORD, fleet=fleet).delete()
        return _issue(Purpose.PASSWORD, lifetime, user=user, fleet=fleet, shown_to=shown_to, passed_on_by=passed_on_by)


def first_user_path() -> str:
    return _issue(Purpose.FIRST_USER, FIRST_USER_LIFETIME)


def welcome() -> str:
    """What a starting server says while nobody can sign in; otherwise nothing."""
    if anyone_can_sign_in():
        return ""
    return f"Create the first account with this link, which works once:\n{links.absolute(first_user_path())}"


def anyone_can_sign_in() -> bool:
    invited = {"password__startswith": UNUSABLE_PASSWORD_PREFIX, "has_used_provider": False}
    return User.objects.filter(is_active=True).exclude(**invited).exists()


def find(purpose: Purpose, secret: str) -> OneTimeLink:
    link = _live(purpose).select_related("user").filter(digest=_digest(secret)).first()
    if link is None or (link.user and not link.user.is_active):
        raise DeadLink
    if purpose == Purpose.FIRST_USER and anyone_can_sign_in():
        raise DeadLink
    if link.passed_on_by and link.user and not link.user.is_invited:
        raise DeadLink
    return link


def use(link: OneTimeLink) -> None:
    """Of two requests with one link, only the one whose DELETE finds the row goes on."""
    with write_transaction():
        if not OneTimeLink.objects.filter(pk=link.pk).delete()[0]:
            raise DeadLink


def _live(purpose: Purpose) -> QuerySet[OneTimeLink]:
    return OneTimeLink.objects.filter(purpose=purpose, expires_at__gt=clock.now())


def _issue(purpose: Purpose, lifetime: timedelta, **fields: object) -> str:
    secret = secrets.token_urlsafe(24)
    with write_transaction():
        OneTimeLink.objects.filter(expires_at__lte=clock.now()).delete()
        OneTimeLink.objects.create(digest=_digest(secret), purpose=purpose, expires_at=clock.now() + lifetime, **fields)
    return f"/{PREFIXES[purpose]}/{secret}/"


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
