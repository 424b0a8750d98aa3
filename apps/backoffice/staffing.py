"""Who has which part in a fleet. Owners and the team are in its definition; engineers and viewers are rows."""

from collections import defaultdict
from typing import Any

from apps.accounts import audit, users
from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core.db import write_transaction
from apps.core.errors import Conflict, NotFound
from apps.fleets import definitions
from apps.fleets.models import Fleet, Membership

OWNERS = {"owner": "Owner", "backup_owner": "Backup owner"}
ROLE = "role:"


def parts_in(fleet: Fleet) -> dict[str, str]:
    """Each part that someone can be given, with its name."""
    roles = {ROLE + name: f"Owner of {name}" for name in fleet.spec.roles}
    return OWNERS | roles | {level.value: level.label for level in reversed(Membership.Level)}


def people_of(fleet: Fleet) -> dict[User, list[str]]:
    """With their parts. Members of the fleet's team who have no other come last."""
    roles = fleet.roles.filter(archived=False).select_related("owner").order_by("pk")
    memberships = fleet.memberships.select_related("user").order_by("level", "user__email")
    people: dict[User, list[str]] = defaultdict(list)
    for person, part in [
        (fleet.owner, "owner"),
        (fleet.backup_owner, "backup_owner"),
        *((role.owner, ROLE + role.name) for role in roles),
        *((membership.user, membership.level) for membership in memberships),
    ]:
        if person:
            people[person].append(part)
    team = fleet.team.members.order_by("email") if fleet.team else User.objects.none()
    return dict(people) | {member: [] for member in team if member not in people}


def give(fleet: Fleet, address: str, part: str, *, by: User) -> User:
    """An owner's part passes from whoever had it, who stays on as a viewer."""
    actor = Actor.of(by)
    with write_transaction():
        if part in Membership.Level.values:
            person = users.invited(address)
            _set_level(fleet, person, part, actor)
        else:
            before = _name(fleet, part, address.lower(), actor)
            person = users.invited(address)
            if before and before != person.email:
                _keep_in_view(fleet, users.invited(before), actor)
        if person.vouched_for_by == by.email:
            users.accept_in(fleet.slug, person, actor=actor)
    return person


def take(fleet: Fleet, person: User, part: str, *, by: User) -> None:
    with write_transaction():
        fleet = Fleet.objects.select_for_update(no_key=True).get(pk=fleet.pk)
        if part not in people_of(fleet).get(person, []):
            raise Conflict(f"{person} no longer has that part.")
        if part in OWNERS and not (fleet.owner_id and fleet.backup_owner_id):
            raise Conflict("The fleet would have no owner. Give the part to someone else instead.")
        if part in Membership.Level.values:
            _set_level(fleet, person, None, Actor.of(by))
        else:
            _name(fleet, part, None, Actor.of(by))
        person.links.filter(passed_on_in=fleet.slug).delete()


def set_team(fleet: Fleet, team: str, *, actor: Actor) -> None:
    definitions.edit(fleet, lambda definition: _put(definition, "team", team), actor=actor)


def _name(fleet: Fleet, part: str, address: str | None, actor: Actor) -> str | None:
    """Returns the address that stood there before."""
    before = None

    def change(definition: dict[str, Any]) -> None:
        nonlocal before
        section, key = definition, part
        if part not in OWNERS:
            section, key = definition["roles"].get(part.removeprefix(ROLE)), "owner"
            if section is None:
                raise NotFound("That role is no longer part of the fleet.")
        before = section.get(key)
        _put(section, key, address)
        if part in OWNERS and address and definition.get("owner") == definition.get("backup_owner"):
            if part == "backup_owner":
                raise Conflict("The backup stands in for the owner, so it must be someone else.")
            _put(definition, "backup_owner", before if before != address else None)  # the two change places

    definitions.edit(fleet, change, actor=actor)
    return before


def _put(section: dict[str, Any], key: str, value: str | None) -> None:
    section[key] = value
    if not value:
        del section[key]


def _keep_in_view(fleet: Fleet, person: User, actor: Actor) -> None:
    if person not in people_of(Fleet.objects.get(pk=fleet.pk)):
        _set_level(fleet, person, Membership.Level.VIEWER, actor)


def _set_level(fleet: Fleet, person: User, level: str | None, actor: Actor) -> None:
    rows = fleet.memberships.filter(user=person)
    before = rows.values_list("level", flat=True).first()
    if level:
        fleet.memberships.update_or_create(user=person, defaults={"level": level})
    else:
        rows.delete()
    if before != level:
        audit.record(actor, "fleet.member", fleet=fleet.slug, subject=person.email, before=before, after=level)
