"""Links with which someone chooses a password: sent by mail, or shown to the inviter to pass on."""

from django.conf import settings

from apps.accounts import audit, sign_in_links
from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core.db import write_transaction
from apps.core.errors import Conflict, Forbidden
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.spec import Destination
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.web import links


def can_mail() -> bool:
    return bool(settings.EMAIL_URL)


def mail(person: User, *, by: User | None, fleet: Fleet | None = None) -> None:
    """Only the address's owner reads this link, so anyone may have it sent. Without `by`, they asked themselves."""
    if not can_mail():
        raise Conflict("No mail server is set up. Pass a link on instead, or set EMAIL_URL.")
    _require_active(person)
    if person.is_invited:
        # Mail is Markdown. An address or a slug in backticks stays text, where a name could hold a link.
        inviter = f"`{by.email.replace('`', '')}` has invited you" if by else "You are invited"
        subject = f"Join {fleet or 'your team'} on fleetdash"
        text = f"{inviter} to {f'the fleet `{fleet}` on ' if fleet else ''}fleetdash. The link works once, for a week."
    else:
        subject = "Choose a new password for fleetdash"
        text = "The link works once, for two hours. If you did not ask for it, you need do nothing."
    with write_transaction():
        path = sign_in_links.password_path_for(person)
        to, purpose = Destination(email=person.email), Message.Purpose.INVITATION
        queueing.enqueue(fleet, to, subject=subject, text=text, purpose=purpose, key=path, link=path)
        _record(Actor.of(by) if by else audit.SYSTEM, person, fleet, "sent by mail")


def why_no_link(person: User, *, by: User) -> str:
    """Why this inviter may not see a link for this person, with which they could become them. Empty if they may."""
    if permissions.is_administrator(by):
        return ""
    if not person.is_invited:
        return f"{person} already has an account."
    elsewhere = permissions.visible_fleets(person).exclude(pk__in=permissions.managed_fleets(by))
    if person.is_superuser or person.teams.exists() or elsewhere.exists():
        return f"{person} has access beyond your fleets, so their link must come by mail or from an administrator."
    return ""


def link_to_pass_on(person: User, *, by: User, fleet: Fleet | None = None) -> str:
    _require_active(person)
    if reason := why_no_link(person, by=by):
        raise Forbidden(reason)
    with write_transaction():
        if permissions.is_administrator(by):
            path = sign_in_links.password_path_for(person)
        else:
            assert fleet is not None
            path = sign_in_links.password_path_for(person, passed_on_by=by.email, passed_on_in=fleet.slug)
        _record(Actor.of(by), person, fleet, "shown, to be passed on")
    return links.absolute(path)


def _require_active(person: User) -> None:
    if not person.is_active:
        raise Conflict(f"The account of {person} is switched off.")


def _record(actor: Actor, person: User, fleet: Fleet | None, note: str) -> None:
    audit.record(actor, "user.link", fleet=fleet.slug if fleet else "", subject=person.email, note=note)
