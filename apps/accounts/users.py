"""What happens to an account: its creation, its password and its profile."""

from datetime import date

from django.contrib.auth.hashers import make_password

from apps.accounts import audit, sign_in_links, throttle
from apps.accounts.audit import Actor
from apps.accounts.models import NAME_LENGTH, OneTimeLink, User
from apps.core.db import write_transaction
from apps.core.text import clip


def invited(address: str) -> User:
    """The user with this address; a new one has no password yet."""
    defaults = {"email": address.strip().lower(), "password": make_password(None)}
    return User.objects.get_or_create(email__iexact=address.strip(), defaults=defaults)[0]


def create_first_user(link: OneTimeLink, *, email: str, name: str, password: str) -> User:
    """An administrator. A fleet file that was applied earlier may have named the address already."""
    hashed = make_password(password)
    with write_transaction():
        # Locking every such link makes two first users, each with a link of their own, wait for each other.
        list(OneTimeLink.objects.select_for_update().filter(purpose=link.purpose).order_by("pk"))
        sign_in_links.use(link)
        OneTimeLink.objects.filter(purpose=link.purpose).delete()
        user = invited(email)
        user.name, user.password, user.is_superuser, user.is_active = name, hashed, True, True
        user.vouched_for_by, user.vouched_in = "", []
        user.save()
        audit.record(Actor.of(user), "user.first", subject=user.email)
    return user


def set_password_by_link(link: OneTimeLink, *, password: str, name: str) -> User:
    user, hashed = link.user, make_password(password)
    assert user is not None
    action = "user.join" if user.is_invited else "user.password"
    with write_transaction():
        sign_in_links.use(link)
        user.name = name or user.name
        user.vouched_for_by = link.passed_on_by
        user.vouched_in = [link.fleet] if link.passed_on_by else []
        user.save(update_fields=["name", "vouched_for_by", "vouched_in"])
        _store_password(user, hashed)
        audit.record(Actor.of(user), action, fleet=link.fleet, subject=user.email)
    return user


def join_by_provider(user: User, *, name: str) -> None:
    """The provider has verified the address. A password from a passed-on link may be the inviter's, and goes."""
    if user.has_used_provider and not user.vouched_for_by:
        return
    with write_transaction():
        if user.is_invited:
            audit.record(Actor.of(user), "user.join", subject=user.email)
        if user.vouched_for_by:
            _store_password(user, make_password(None))
            audit.record(Actor.of(user), "user.confirm", subject=user.email, note="by single sign-on")
        user.name = user.name or clip(name, NAME_LENGTH)
        user.has_used_provider, user.vouched_for_by, user.vouched_in = True, "", []
        user.save(update_fields=["name", "has_used_provider", "vouched_for_by", "vouched_in"])
        user.links.filter(purpose=OneTimeLink.Purpose.PASSWORD).delete()


def change_password(user: User, password: str) -> None:
    hashed = make_password(password)
    with write_transaction():
        _store_password(user, hashed)
        audit.record(Actor.of(user), "user.password", subject=user.email)


def update_profile(user: User, *, name: str, away_until: date | None) -> None:
    before = _profile(user)
    user.name, user.away_until = name, away_until
    if _profile(user) != before:
        with write_transaction():
            user.save(update_fields=["name", "away_until"])
            audit.record(Actor.of(user), "user.edit", subject=user.email, before=before, after=_profile(user))


def accept_in(fleet_slug: str, user: User, *, actor: Actor) -> None:
    """An owner lets an account with an unconfirmed address into their fleet."""
    with write_transaction():
        user = User.objects.select_for_update(no_key=True).get(pk=user.pk)
        if not user.is_confirmed_for(fleet_slug):
            user.vouched_in = [*user.vouched_in, fleet_slug]
            user.save(update_fields=["vouched_in"])
            audit.record(actor, "user.accept", fleet=fleet_slug, subject=user.email)


def confirm_address(user: User, *, actor: Actor) -> None:
    with write_transaction():
        User.objects.filter(pk=user.pk).update(vouched_for_by="", vouched_in=[])
        audit.record(actor, "user.confirm", subject=user.email)


def make_administrator(user: User, *, actor: Actor) -> None:
    if not user.is_superuser:
        with write_transaction():
            User.objects.filter(pk=user.pk).update(is_superuser=True)
            audit.record(actor, "user.edit", subject=user.email, after={"is_superuser": True})


def _store_password(user: User, hashed: str) -> None:
    """Ends the user's other sessions, as Django ties them to the hash, and every link that is still about."""
    user.password = hashed
    user.save(update_fields=["password"])
    user.links.all().delete()
    throttle.forgive(user.email)


def _profile(user: User) -> dict[str, str | None]:
    return {"name": user.name, "away_until": user.away_until.isoformat() if user.away_until else None}
