"""Who may do what. Pages, admin and the API all ask here."""

from collections.abc import Iterator
from enum import Enum

from django.db.models import Q, QuerySet

from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core.errors import Forbidden, NotFound
from apps.core.text import storable
from apps.fleets.models import ApiToken, Fleet, Membership, Role
from apps.fleets.problems import Problem
from apps.fleets.spec import RoleSpec
from apps.privacy import secrets

Principal = User | ApiToken


class Action(Enum):
    VIEW = "see this fleet"
    RUN = "start, cancel or retry runs"
    EDIT_ROLE = "edit this role"
    MANAGE = "change this fleet"
    DECIDE = "decide approvals"
    INGEST = "send traces"


_TOKEN_ACTIONS: dict[str, set[Action]] = {
    ApiToken.Access.VIEW: {Action.VIEW},
    ApiToken.Access.RUN: {Action.VIEW, Action.RUN},
    ApiToken.Access.INGEST: {Action.INGEST},
    ApiToken.Access.OWN: set(Action),
}


def is_administrator(who: Principal) -> bool:
    if isinstance(who, ApiToken):
        has_everything = who.fleet_id is None and who.access == ApiToken.Access.OWN
        return has_everything and (who.maker is None or who.maker.is_administrator)
    return who.is_administrator


def _existing() -> QuerySet[Fleet]:
    return Fleet.objects.filter(deleted_at=None)


def visible_fleets(who: Principal) -> QuerySet[Fleet]:
    if isinstance(who, ApiToken):
        fleets = visible_fleets(who.maker) if who.maker else _existing()
        return fleets.filter(pk=who.fleet_id) if who.fleet_id else fleets
    if is_administrator(who):
        return _existing()
    return within_reach(who).filter(
        Q(owner=who)
        | Q(backup_owner=who)
        | Q(team__in=who.teams.all())
        | Q(pk__in=who.memberships.values("fleet"))
        | Q(pk__in=who.owned_roles.filter(archived=False).values("fleet"))
    )


def managed_fleets(user: User) -> QuerySet[Fleet]:
    if is_administrator(user):
        return _existing()
    return within_reach(user).filter(Q(owner=user) | Q(backup_owner=user))


def editable_roles(user: User) -> QuerySet[Role]:
    own = Q(owner=user, fleet__in=within_reach(user))
    return Role.objects.filter(own | Q(fleet__in=managed_fleets(user)), archived=False)


def may_create_fleet(user: User) -> bool:
    return is_administrator(user) or managed_fleets(user).exists()


def within_reach(user: User) -> QuerySet[Fleet]:
    if not user.is_active:
        return Fleet.objects.none()
    return Fleet.objects.filter(slug__in=user.vouched_in) if user.vouched_for_by else _existing()


def allowed(who: Principal, fleet: Fleet, role: Role | None = None) -> set[Action]:
    """What someone may do in a fleet; with a role, what they may do to that role and its runs."""
    if fleet.deleted_at:
        return set()
    if isinstance(who, ApiToken):
        granted = set(_TOKEN_ACTIONS[who.access]) if who.fleet_id in (None, fleet.pk) else set()
        return granted & allowed(who.maker, fleet, role) if who.maker else granted
    if is_administrator(who):
        return set(Action)
    if not (who.is_active and who.is_confirmed_for(fleet.slug)):
        return set()
    if who.pk in (fleet.owner_id, fleet.backup_owner_id):
        return set(Action)
    if role is not None and (role.fleet_id, role.owner_id) == (fleet.pk, who.pk) and not role.archived:
        return {Action.VIEW, Action.RUN, Action.EDIT_ROLE}
    level = who.memberships.filter(fleet=fleet).values_list("level", flat=True).first()
    if level == Membership.Level.ENGINEER:
        return {Action.VIEW, Action.RUN}
    return {Action.VIEW} if level or visible_fleets(who).filter(pk=fleet.pk).exists() else set()


def may_read_confidential(who: Principal, fleet: Fleet) -> bool:
    """Everyone who may run something in the fleet, since they could have an agent repeat it anyway."""
    if isinstance(who, ApiToken):
        may_run = Action.RUN in _TOKEN_ACTIONS[who.access] and who.fleet_id in (None, fleet.pk)
        return may_run and (who.maker is None or may_read_confidential(who.maker, fleet))
    return Action.RUN in allowed(who, fleet) or editable_roles(who).filter(fleet=fleet).exists()


def actor_of(who: Principal) -> Actor:
    return Actor(f"token {who.name}", who.maker, is_administrator(who)) if isinstance(who, ApiToken) else Actor.of(who)


def is_cut_down(token: ApiToken) -> bool:
    """Whether its maker has lost some of the access that it was made with."""
    if token.maker is None or token.maker.is_administrator:
        return False
    return token.fleet is None or allowed(token, token.fleet) != _TOKEN_ACTIONS[token.access]


def require(who: Principal, action: Action, fleet: Fleet, role: Role | None = None) -> None:
    actions = allowed(who, fleet, role)
    if not actions:
        raise NotFound("Not found.")  # an outsider does not learn that it exists
    if action not in actions:
        raise Forbidden(f"You may not {action.value}.")


def fleet_for(who: Principal, action: Action, slug: str) -> Fleet:
    fleet = visible_fleets(who).filter(slug=storable(slug)).first()
    if fleet is None:
        raise NotFound(f"There is no fleet {slug!r}.")
    require(who, action, fleet)
    return fleet


def require_administrator(who: Principal) -> None:
    if not is_administrator(who):
        raise Forbidden("Only an administrator may do that.")


def beyond_role_owner(before: RoleSpec, after: RoleSpec) -> Iterator[Problem]:
    """The parts of an edit that only the fleet's owners may make: whatever lets the role reach further."""
    readable = [*before.memory.read, *before.memory.write]
    gains: dict[tuple[str, ...], list[str]] = {
        ("memory", "read"): [name for name in after.memory.read if not _is_covered(name, readable)],
        ("memory", "write"): [name for name in after.memory.write if not _is_covered(name, before.memory.write)],
        ("delegates",): [name for name in after.delegates if name not in before.delegates],
        ("knowledge",): [name for name in after.knowledge if name not in before.knowledge],
    }
    for path, names in gains.items():
        if names:
            yield Problem(path, f"Only the fleet's owners can add {', '.join(names)}.")
    for index, trigger in enumerate(after.triggers):
        if not trigger.cron and trigger not in before.triggers:
            yield Problem(("triggers", index, "slack"), "Only the fleet's owners can let others start this role.")
    approvers = {address for destination in before.deliver for address in destination.approvers}
    webhooks = {(destination.webhook, destination.secret) for destination in before.deliver}
    cleared = {destination.address for destination in before.deliver if destination.confidential}
    for index, destination in enumerate(after.deliver):
        if destination.confidential and destination.address not in cleared:
            yield Problem(
                ("deliver", index, "confidential"), "Only the fleet's owners can let confidential answers out."
            )
        if set(destination.approvers) - approvers:
            yield Problem(("deliver", index, "approvers"), "Only the fleet's owners can name approvers.")
        # Or a role owner could have any secret of the installation sent to an address of their own.
        is_new = (destination.webhook, destination.secret) not in webhooks
        for key in ("webhook", "secret"):
            if is_new and secrets.REFERENCE.search(getattr(destination, key) or ""):
                yield Problem(("deliver", index, key), "Only the fleet's owners can use a ${SECRET} here.")


def _is_covered(namespace: str, grants: list[str]) -> bool:
    return any(f"{namespace}/".startswith(f"{grant}/") for grant in grants)
