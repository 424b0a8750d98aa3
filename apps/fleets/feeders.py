"""Whose runs can lead to a run of a role: its producers', and those of whoever delegates to a producer."""

from collections import defaultdict
from collections.abc import Collection

from apps.core.graphs import reachable
from apps.fleets.spec import FleetSpec

Feeders = dict[str, list[str]]


def of_fleet(spec: FleetSpec) -> Feeders:
    callers: defaultdict[str, list[str]] = defaultdict(list)
    for name, role in spec.roles.items():
        for delegate in role.delegates:
            callers[delegate].append(name)
    feeders: defaultdict[str, set[str]] = defaultdict(set)
    for handoff in spec.handoffs:
        sources = reachable(handoff.producer, callers.__getitem__)
        for consumer in handoff.consumer:
            feeders[consumer] |= sources
    return {name: sorted(sources) for name, sources in feeders.items()}


def merged(first: Feeders, second: Feeders) -> Feeders:
    return {name: sorted({*first.get(name, []), *second.get(name, [])}) for name in first | second}


def upstream(feeders: Feeders, role: str, *, not_through: Collection[str] = ()) -> set[str]:
    return reachable(role, lambda name: [] if name in not_through else feeders.get(name, [])) - {role}
