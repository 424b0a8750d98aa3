"""API tokens. Only a hash is stored, so a token can be shown once and never again."""

import hashlib
import secrets
from datetime import timedelta

from django.db.models import Q, QuerySet

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.fleets.models import ApiToken, Fleet
from apps.validation.schemas import show

MAX_NAME = 100
LAST_USED_PRECISION = timedelta(minutes=5)


def create_token(name: str, *, access: str, fleet: Fleet | None, actor: Actor) -> tuple[ApiToken, str]:
    """The row and the token's text. Without a fleet it is good for every fleet."""
    name = one_line(name)
    if not 0 < len(name) <= MAX_NAME:
        raise Invalid(f"name: a token needs a name of 1 to {MAX_NAME} characters.")
    if access not in ApiToken.Access.values:
        raise Invalid(f"access: {show(access)} is not one of {', '.join(ApiToken.Access.values)}.")
    if access == ApiToken.Access.INGEST and fleet is None:
        raise Invalid("A token that sends traces needs the fleet that they go to.")
    text = "fd_" + secrets.token_urlsafe(32)
    with write_transaction():
        token = ApiToken.objects.create(
            name=name,
            access=access,
            fleet=fleet,
            digest=_digest(text),
            prefix=text[:9],
            created_by=actor.name[:254],
            maker=actor.user,
        )
        _record(token, "token.create", actor)
    return token, text


def authenticate(text: str) -> ApiToken | None:
    working = ApiToken.objects.filter(revoked_at=None).exclude(maker__is_active=False)
    token = working.select_related("fleet", "maker").filter(digest=_digest(text)).first()
    now = clock.now()
    if token and (token.last_used_at is None or now - token.last_used_at > LAST_USED_PRECISION):
        token.last_used_at = now
        with write_transaction():
            token.save(update_fields=["last_used_at"])
    return token


def perhaps_held_by(person: User, among: QuerySet[ApiToken]) -> QuerySet[ApiToken]:
    """Their own tokens, and those with no known maker, which outlast anyone's removal."""
    return among.filter(Q(maker=person) | Q(maker=None), revoked_at=None).order_by("pk")


def revoke(token: ApiToken, *, actor: Actor) -> None:
    with write_transaction():
        if ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=clock.now()):
            _record(token, "token.revoke", actor)
    token.refresh_from_db(fields=["revoked_at"])


def _digest(text: str) -> str:
    # 256 random bits cannot be guessed, so a quick hash is enough.
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _record(token: ApiToken, action: str, actor: Actor) -> None:
    fleet = token.fleet.slug if token.fleet else ""
    audit.record(actor, action, fleet=fleet, subject=f"{token.name} ({token.prefix}…, {token.access})")
