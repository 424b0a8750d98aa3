"""The ways through a fleet's definition that lead to a role."""

from apps.core.graphs import reachable
from apps.fleets.models import Fleet
from apps.fleets.spec import FleetSpec
from apps.runs.models import Precedence


def leading_to(spec: FleetSpec, role: str) -> set[str]:
    """The role, and every role whose run is meant to end up in one of its runs."""
    return reachable(role, lambda name: _producers(spec, name) or _callers(spec, name))


def on_the_way_to(fleet: Fleet, role: str) -> set[str]:
    """As `leading_to`, with the roles that run elsewhere and have been seen before one of those in a trace."""
    spec = fleet.spec
    roles = leading_to(spec, role)
    if not spec.is_observed(role):
        return roles
    seen = Precedence.objects.filter(later__fleet=fleet, later__name__in=roles).values_list("earlier__name", flat=True)
    return roles.union(*(leading_to(spec, name) for name in seen if spec.is_observed(name)))


def starters(spec: FleetSpec, roles: set[str]) -> list[str]:
    """Those of `roles` with which fleetdash begins a chain."""
    roles = {name for name in roles if not spec.is_observed(name)}
    fed = {name for name in roles if _producers(spec, name) or _callers(spec, name)}
    return [name for name, role in spec.roles.items() if name in roles and (role.triggers or name not in fed)]


def is_fed_by_handoffs(spec: FleetSpec, role: str) -> bool:
    """Not a role that runs elsewhere: its answer counts, whether or not its spans show where its input came from."""
    return bool(_producers(spec, role)) and not spec.is_observed(role)


def _producers(spec: FleetSpec, role: str) -> list[str]:
    return [handoff.producer for handoff in spec.handoffs if role in handoff.consumer]


def _callers(spec: FleetSpec, role: str) -> list[str]:
    """A role with a trigger of its own does not depend on its callers, nor does one on those that it calls itself."""
    if role not in spec.roles or spec.roles[role].triggers:
        return []
    below = reachable(role, lambda name: spec.roles[name].delegates)
    return [name for name, other in spec.roles.items() if role in other.delegates and name not in below]
