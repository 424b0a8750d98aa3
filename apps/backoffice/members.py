"""Who has which access to a fleet. Owners and the team are in its definition; engineers and viewers are rows."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from apps.accounts import audit, users
from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core.db import write_transaction
from apps.core.errors import Conflict, NotFound, Refused
from apps.fleets import definitions, permissions
from apps.fleets.checks.select import sections
from apps.fleets.models import Fleet, Membership, Succession
from apps.fleets.permissions import Action

OWNERS = {"owner": "Owner", "backup_owner": "Backup owner"}
ROLE = "role:"


def access_choices(fleet: Fleet) -> dict[str, str]:
    """Each kind of access that someone can be given, with its name."""
    roles = {ROLE + name: f"Owner of {name}" for name in fleet.spec.roles}
    return OWNERS | roles | {level.value: level.label for level in reversed(Membership.Level)}


def people_of(fleet: Fleet) -> dict[User, list[str]]:
    """With their access. Members of the fleet's team who have no other come last."""
    roles = fleet.roles.filter(archived=False).select_related("owner").order_by("pk")
    memberships = fleet.memberships.select_related("user").order_by("level", "user__email")
    people: dict[User, list[str]] = defaultdict(list)
    for person, access in [
        (fleet.owner, "owner"),
        (fleet.backup_owner, "backup_owner"),
        *((role.owner, ROLE + role.name) for role in roles),
        *((membership.user, membership.level) for membership in memberships),
    ]:
        if person:
            people[person].append(access)
    team = fleet.team.members.order_by("email") if fleet.team else User.objects.none()
    return dict(people) | {member: [] for member in team if member not in people}


def everyone_in(fleet: Fleet) -> dict[User, list[str]]:
    """Also those who are only named as approvers, and so do not see it."""
    people = people_of(fleet)
    named = [User.objects.get_by_natural_key(address) for address in sorted(fleet.spec.approvers)]
    return people | {person: [] for person in named if person not in people}


def holder_of(fleet: Fleet, access: str) -> User | None:
    return {"owner": fleet.owner, "backup_owner": fleet.backup_owner}.get(access)


def give(fleet: Fleet, address: str, access: str, *, by: User) -> User:
    """A role comes on top of what they have, other access replaces all but their roles, and Viewer replaces all."""
    with write_transaction():
        fleet, person = _locked(fleet), users.invited(address)
        held = people_of(fleet).get(person, [])
        if access == Membership.Level.VIEWER:
            kept = []
        elif access.startswith(ROLE):
            kept = [other for other in held if other != Membership.Level.VIEWER]
        else:
            kept = [other for other in held if other.startswith(ROLE)]
        _set_access(fleet, person, {*kept, access}, by)
        if person.vouched_for_by == by.email:
            users.accept_in(fleet.slug, person, actor=Actor.of(by))
            complete_successions(person)
    return person


def change(fleet: Fleet, person: User, grants: set[str], *, seen: set[str], by: User) -> None:
    """Leaves them exactly this access, if they still have what was `seen`."""
    with write_transaction():
        fleet = _locked(fleet)
        if set(people_of(fleet).get(person, [])) not in (seen, grants):
            raise Conflict(f"Someone has changed the access of {person} meanwhile. This is their access now.")
        _set_access(fleet, person, grants, by)


def remove(fleet: Fleet, person: User, *, by: User) -> None:
    with write_transaction():
        _set_access(_locked(fleet), person, set(), by)
        if (address := person.email.lower()) in _locked(fleet).spec.approvers:
            definitions.edit(fleet, lambda definition: _drop_approver(definition, address), actor=Actor.of(by))
        links = person.links.all()
        if person.has_joined or permissions.visible_fleets(person).exists():
            links = links.filter(fleet=fleet.slug)
        links.delete()


def must_wait(fleet: Fleet, access: str, person: User | None) -> bool:
    """Whether ownership would pass from someone who can sign in to someone who cannot."""
    holder = holder_of(fleet, access)
    can_take_over = person is not None and person.has_joined and person.is_confirmed_for(fleet.slug)
    return holder is not None and holder != person and holder.has_joined and not can_take_over


def successions_in(fleet: Fleet) -> list[Succession]:
    """One lapses when ownership has changed hands since, or whoever asked for it is no longer an owner."""
    return [
        succession
        for succession in fleet.successions.select_related("holder", "successor", "asked_by")
        if succession.holder == holder_of(fleet, succession.access)
        and Action.MANAGE in permissions.allowed(succession.asked_by, fleet)
    ]


def call_off_succession(fleet: Fleet, person: User, *, actor: Actor) -> None:
    with write_transaction():
        if not fleet.successions.filter(successor=person).delete()[0]:
            raise Conflict(f"No hand-over to {person} is waiting.")
        audit.record(actor, "fleet.hand_over", fleet=fleet.slug, subject=f"Called off the hand-over to {person.email}")


def complete_successions(person: User) -> None:
    for fleet in Fleet.objects.filter(successions__successor=person).order_by("pk"):
        # A definition that cannot be saved must not keep them from joining. The People page then shows it waiting.
        with suppress(Refused), write_transaction():
            fleet = _locked(fleet)
            for succession in successions_in(fleet):
                if succession.successor == person and not must_wait(fleet, succession.access, succession.successor):
                    give(fleet, person.email, succession.access, by=succession.asked_by)


def set_team(fleet: Fleet, team: str, *, actor: Actor) -> None:
    definitions.edit(fleet, lambda definition: _put(definition, "team", team), actor=actor)


def _locked(fleet: Fleet) -> Fleet:
    return Fleet.objects.select_for_update(no_key=True).get(pk=fleet.pk)


def _set_access(fleet: Fleet, person: User, grants: set[str], by: User) -> None:
    """Ownership passes from whoever had it, who stays on as a viewer."""
    if grants - access_choices(fleet).keys():
        raise NotFound("That role is no longer part of the fleet.")
    actor, before = Actor.of(by), people_of(fleet)
    held, levels = set(before.get(person, [])), set(Membership.Level.values)
    if "backup_owner" in grants and "owner" in held:
        raise Conflict("The backup stands in for the owner, so it must be someone else.")
    if not grants:
        fleet.successions.filter(successor=person).delete()
    for access in grants & OWNERS.keys():
        if must_wait(fleet, access, person):
            _promise(fleet, access, person, by)
            grants = (grants - {access}) | {other for other in held if not other.startswith(ROLE)}
            grants = grants or {Membership.Level.VIEWER.value}
        elif access not in held:
            fleet.successions.filter(access=access).delete()
    if grants - levels != held - levels:
        fleet = definitions.edit(fleet, lambda definition: _name(definition, person.email, grants), actor=actor).fleet
    _set_level(fleet, person, min(grants & levels, default=None), actor)
    for displaced in before.keys() - people_of(fleet).keys() - {person}:
        _set_level(fleet, displaced, Membership.Level.VIEWER, actor)


def _promise(fleet: Fleet, access: str, person: User, by: User) -> None:
    details = {"holder": holder_of(fleet, access), "successor": person, "asked_by": by}
    fleet.successions.filter(successor=person).delete()
    fleet.successions.update_or_create(access=access, defaults=details)
    subject = f"{person.email} becomes {OWNERS[access].lower()} on joining"
    audit.record(Actor.of(by), "fleet.hand_over", fleet=fleet.slug, subject=subject)


def _name(definition: dict[str, Any], address: str, grants: set[str]) -> None:
    """Writes the address where this access is named, and takes it from everywhere else."""
    owner, backup = definition.get("owner"), definition.get("backup_owner")
    places = {access: (definition, access) for access in OWNERS}
    places |= {ROLE + name: (role, "owner") for name, role in definition["roles"].items()}
    for access, (section, key) in places.items():
        if access in grants:
            section[key] = address
        elif section.get(key) == address:
            del section[key]
    if "owner" in grants and backup == address and owner != address:
        _put(definition, "backup_owner", owner)  # the two change places
    if (owner or backup) and not (definition.get("owner") or definition.get("backup_owner")):
        raise Conflict("The fleet would have no owner. Make someone else the owner first.")


def _drop_approver(definition: dict[str, Any], address: str) -> None:
    for _path, section in sections(definition, "hooks.*", "handoffs.*", "roles.*.deliver.*"):
        if address in section.get("approvers", []):
            section["approvers"].remove(address)


def _put(section: dict[str, Any], key: str, value: str | None) -> None:
    section[key] = value
    if not value:
        del section[key]


def _set_level(fleet: Fleet, person: User, level: str | None, actor: Actor) -> None:
    rows = fleet.memberships.filter(user=person)
    before = rows.values_list("level", flat=True).first()
    if level:
        fleet.memberships.update_or_create(user=person, defaults={"level": level})
    else:
        rows.delete()
    if before != level:
        audit.record(actor, "fleet.member", fleet=fleet.slug, subject=person.email, before=before, after=level)
