"""Changes to a role that need no editor."""

from collections.abc import Sequence
from typing import Any

from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core.errors import Conflict, Invalid
from apps.evals import trials
from apps.evals.models import Trial
from apps.fleets import definitions, permissions
from apps.fleets.definitions import Applied
from apps.fleets.models import Fleet, Role, RoleVersion
from apps.fleets.permissions import Action


def add(fleet: Fleet, name: str, prompt: str, tools: Sequence[str] = (), *, actor: Actor) -> Role:
    def change(definition: dict[str, Any]) -> None:
        if name in definition["roles"]:
            raise Conflict(f"{fleet} already has a role {name!r}.")
        definition["roles"][name] = {"prompt": prompt} | ({"tools": list(tools)} if tools else {})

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
        _require_within_rights(user, current, version)
        unversioned = {
            key: value for key, value in definition["roles"][role.name].items() if key in ("owner", "paused")
        }
        definition["roles"][role.name] = version.spec.model_dump(mode="json", exclude_defaults=True) | unversioned

    return definitions.edit(role.fleet, change, actor=Actor.of(user), note=f"Restored version {version.number}")


def publish(trial: Trial, *, note: str, user: User) -> Applied:
    _require_within_rights(user, trial.base, trial.draft)  # the draft may be an owner's
    return trials.publish(trial, actor=Actor.of(user), note=note)


def _require_within_rights(user: User, current: RoleVersion, proposed: RoleVersion) -> None:
    if Action.MANAGE in permissions.allowed(user, current.role.fleet):
        return
    if problems := list(permissions.beyond_role_owner(current.spec, proposed.spec)):
        raise Invalid("\n".join(f"{problem.path[0]}: {problem.message}" for problem in problems))
