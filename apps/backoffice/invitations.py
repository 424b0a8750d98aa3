"""Links with which someone chooses a password: sent by mail, or shown to the inviter to pass on."""

import uuid
from collections.abc import Iterable

from django.conf import settings
from django.db.models import Q

from apps.accounts import audit, rules, sign_in_links
from apps.accounts.audit import Actor
from apps.accounts.models import OneTimeLink, User
from apps.accounts.sign_in_links import DeadLink, Purpose
from apps.backoffice import members
from apps.core.db import write_transaction
from apps.core.errors import Conflict, Forbidden
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.spec import Destination
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.vault.connections import Setting
from apps.web import links


def can_mail() -> bool:
    return Setting.MAIL_SERVER.is_set


def mail(person: User, *, by: User | None, fleet: Fleet | None = None) -> None:
    """Only the address's owner reads this link, so anyone may have it sent. Without `by`, they asked themselves."""
    if not can_mail():
        raise Conflict("No mail server is set up. Pass a link on instead, or set one up under Connections.")
    _require_active(person)
    # Mail is Markdown. An address or a slug in backticks stays text, where a name could hold a link.
    inviter = f"`{by.email.replace('`', '')}` has invited you" if by else "You are invited"
    subject = f"Join {fleet or 'your team'} on fleetdash"
    text = f"{inviter} to {f'the fleet `{fleet}` on ' if fleet else ''}fleetdash."
    if not (with_password := rules.passwords_work()):
        text += " Sign in with single sign-on."
    elif person.is_invited:
        text += " The link works once, for a week."
    else:
        subject = "Choose a new password for fleetdash"
        text = "The link works once, for two hours. If you did not ask for it, you need do nothing."
    with write_transaction():
        slug = fleet.slug if fleet else ""
        path = sign_in_links.password_path_for(person, fleet=slug) if with_password else settings.LOGIN_URL
        to, purpose = Destination(email=person.email), Message.Purpose.INVITATION
        queueing.enqueue(fleet, to, subject=subject, text=text, purpose=purpose, key=uuid.uuid4().hex, link=path)
        _record(Actor.of(by) if by else audit.SYSTEM, person, fleet, "sent by mail")


def why_no_link(person: User, *, by: User) -> str:
    """Why this inviter may not see a link for this person, with which they could become them. Empty if they may."""
    if not rules.passwords_work():
        return f"{person} needs no link. They sign in with single sign-on, at {links.absolute(settings.LOGIN_URL)}"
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
        path = sign_in_links.password_path_for(person, fleet=fleet.slug if fleet else "", shown_to=by)
        _record(Actor.of(by), person, fleet, "shown, to be passed on")
    return links.absolute(path)


def find(secret: str) -> OneTimeLink:
    """A link works while its person has access to its fleet, and whoever was shown it could be shown it again."""
    link = sign_in_links.find(Purpose.PASSWORD, secret)
    fleet = Fleet.objects.filter(slug=link.fleet).first()
    if link.fleet and (fleet is None or link.user not in members.everyone_in(fleet)):
        raise DeadLink
    if link.shown_to and not link.shown_to.is_administrator:
        is_still_owner = permissions.managed_fleets(link.shown_to).filter(slug=link.fleet).exists()
        if not (link.passed_on_by and is_still_owner):
            raise DeadLink
    return link


def undelivered(people: Iterable[User], fleet: Fleet | None = None) -> dict[str, Message]:
    """By address, the newest invitation of each who has not joined, if the mail server did not take it."""
    addresses = [person.email for person in people if not person.has_joined]
    mails = Message.objects.filter(purpose=Message.Purpose.INVITATION, address__in=addresses)
    if fleet:
        mails = mails.filter(Q(fleet=fleet) | Q(fleet=None))
    newest = {mail.address: mail for mail in mails.order_by("created_at")}
    return {address: mail for address, mail in newest.items() if mail.error and mail.status != Message.Status.SENT}


def _require_active(person: User) -> None:
    if not person.is_active:
        raise Conflict(f"The account of {person} is switched off.")


def _record(actor: Actor, person: User, fleet: Fleet | None, note: str) -> None:
    audit.record(actor, "user.link", fleet=fleet.slug if fleet else "", subject=person.email, note=note)
