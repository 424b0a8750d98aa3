"""One-time codes. allauth makes and checks them, and their secrets are in the vault."""

from typing import Any

from allauth.mfa.models import Authenticator
from django.db.models import QuerySet

from apps.accounts import audit, throttle
from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core.db import write_transaction
from apps.vault import store


def app_of(user: User) -> int | None:
    """The id of their authenticator app's row. Setting one up again gives a new id."""
    return apps_of(user).values_list("pk", flat=True).first()


def apps_of(user: User) -> QuerySet[Authenticator]:
    return Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP)


def people_with() -> QuerySet[User]:
    return User.objects.filter(authenticator__type=Authenticator.Type.TOTP)


def reset(user: User, *, actor: Actor) -> None:
    """Needs no encryption key. It also ends the sessions that gave one of these codes, such as the lost phone's."""
    with write_transaction():
        if Authenticator.objects.filter(user=user).delete()[0]:
            audit.record(actor, "user.codes_reset", subject=user.email)
        throttle.forgive(throttled_as(user))


def throttled_as(user: User) -> str:
    """Not as the password is, or each right password would buy new guesses at the code."""
    return f"codes of {user.email}"


def forget_secret(instance: Authenticator, **signal: Any) -> None:
    store.delete(instance.data.get("secret") or instance.data["seed"])
