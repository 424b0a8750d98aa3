"""The ways through a fleet's definition that lead to a role."""

from collections.abc import Callable, Iterable

from apps.fleets.spec import FleetSpec


def leading_to(spec: FleetSpec, role: str) -> set[str]:
    """The role, and every role whose run is meant to end up in one of its runs."""
    return reachable(role, lambda name: _producers(spec, name) or _callers(spec, name))


def starters(spec: FleetSpec, roles: set[str]) -> list[str]:
    """Those of `roles` with which a chain begins."""
    fed = {name for name in roles if _producers(spec, name) or _callers(spec, name)}
    return [name for name, role in spec.roles.items() if name in roles and (role.triggers or name not in fed)]


def is_fed_by_handoffs(spec: FleetSpec, role: str) -> bool:
    return bool(_producers(spec, role))


def _producers(spec: FleetSpec, role: str) -> list[str]:
    return [handoff.producer for handoff in spec.handoffs if role in handoff.consumer]


def _callers(spec: FleetSpec, role: str) -> list[str]:
    """A role with a trigger of its own does not depend on its callers, nor does one on those that it calls itself."""
    if role not in spec.roles or spec.roles[role].triggers:
        return []
    below = reachable(role, lambda name: spec.roles[name].delegates)
    return [name for name, other in spec.roles.items() if role in other.delegates and name not in below]


def reachable(start: str, neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found, frontier = {start}, {start}
    while frontier := {other for name in frontier for other in neighbours(name)} - found:
        found |= frontier
    return found
