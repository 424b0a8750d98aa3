"""Changes to a role that need no editor."""

from dataclasses import replace
from typing import Any

from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core.errors import Conflict
from apps.fleets import definitions, permissions
from apps.fleets.definitions import Applied, InvalidDefinition
from apps.fleets.models import Fleet, Role, RoleVersion
from apps.fleets.permissions import Action


def add(fleet: Fleet, name: str, prompt: str, *, actor: Actor) -> Role:
    def change(definition: dict[str, Any]) -> None:
        if name in definition["roles"]:
            raise Conflict(f"{fleet} already has a role {name!r}.")
        definition["roles"][name] = {"prompt": prompt}

    return definitions.edit(fleet, change, actor=actor).fleet.roles.get(name=name)


def restore(version: RoleVersion, *, seen: str, user: User) -> Applied:
    """Publishes an old version again, as a new one. `seen` is the number of the version that it was compared with."""
    role = version.role

    def change(definition: dict[str, Any]) -> None:
        current = Role.objects.select_related("current").get(pk=role.pk).current
        if current is None or role.name not in definition["roles"]:
            raise Conflict(f"The role {role} is no longer part of the fleet.")
        if str(current.number) != seen:
            raise Conflict(f"{current.author} published version {current.number} meanwhile. Compare them again.")
        if Action.MANAGE not in permissions.allowed(user, role.fleet):
            refused = permissions.beyond_role_owner(current.spec, version.spec)
            if problems := [replace(problem, path=problem.path[:1]) for problem in refused]:
                raise InvalidDefinition(problems)
        unversioned = {
            key: value for key, value in definition["roles"][role.name].items() if key in ("owner", "paused")
        }
        definition["roles"][role.name] = version.spec.model_dump(mode="json", exclude_defaults=True) | unversioned

    return definitions.edit(role.fleet, change, actor=Actor.of(user), note=f"Restored version {version.number}")
