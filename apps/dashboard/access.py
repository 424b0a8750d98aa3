"""How a view gets its fleet or run. A refusal is raised, and the middleware turns it into a page or a message."""

from typing import Any, cast
from uuid import UUID

from django.http import HttpRequest
from django.utils import timezone

from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core.errors import NotFound
from apps.core.text import storable
from apps.fleets import permissions
from apps.fleets.models import Fleet, Role
from apps.fleets.permissions import Action
from apps.runs.models import Run


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)  # every page is behind the sign-in


def actor_of(request: HttpRequest) -> Actor:
    return Actor.of(user_of(request))


def fleet_for(request: HttpRequest, slug: str, action: Action = Action.VIEW) -> Fleet:
    fleet = permissions.visible_fleets(user_of(request)).filter(slug=storable(slug)).first()
    if fleet is None:
        raise NotFound(f"There is no fleet {slug!r}, or it has not been shared with you.")
    enter(request, fleet, action)
    return fleet


def role_for(request: HttpRequest, slug: str, name: str, action: Action = Action.VIEW) -> Role:
    """Also an archived role, whose history stays readable."""
    fleet = fleet_for(request, slug)
    role = fleet.roles.select_related("current", "owner").filter(name=storable(name)).first()
    if role is None:
        raise NotFound(f"{fleet} has no role {name!r}.")
    enter(request, fleet, action, role)
    return role


def run_for(request: HttpRequest, run_id: UUID, action: Action = Action.VIEW) -> Run:
    runs = Run.objects.filter(fleet__in=permissions.visible_fleets(user_of(request)))
    run = runs.select_related("fleet", "role", "role_version").filter(id=run_id).first()
    if run is None:
        raise NotFound("There is no such run, or its fleet has not been shared with you.")
    enter(request, run.fleet, action, run.role)
    return run


def enter(request: HttpRequest, fleet: Fleet, action: Action = Action.VIEW, role: Role | None = None) -> None:
    """Checks the permission, and gives the page its `fleet`, its `can` and the fleet's time zone."""
    allowed = permissions.allowed(user_of(request), fleet, role)
    if action not in allowed:
        permissions.require(user_of(request), action, fleet, role)
    vars(request)["fleet_context"] = {"fleet": fleet, "can": {each.name.lower(): each in allowed for each in Action}}
    timezone.activate(fleet.zone)


def runnable_role_ids(request: HttpRequest, fleet: Fleet) -> set[int]:
    """For a page with several roles' runs: a role's owner may run that role, and no other."""
    user, roles = user_of(request), fleet.roles.all()
    if Action.RUN in permissions.allowed(user, fleet):
        return {role.pk for role in roles}
    return {role.pk for role in roles.filter(owner=user) if Action.RUN in permissions.allowed(user, fleet, role)}


def context(request: HttpRequest) -> dict[str, Any]:
    """The context processor that hands over what `enter` found."""
    return vars(request).get("fleet_context", {})


def own_role_ids(request: HttpRequest, fleet: Fleet) -> set[int]:
    """For a list that mixes roles: those whose runs the user may start and cancel even without `can.run`."""
    return set(permissions.editable_roles(user_of(request)).filter(fleet=fleet).values_list("pk", flat=True))
