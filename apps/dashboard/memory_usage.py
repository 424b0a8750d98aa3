"""How a fleet's shared memory is divided, and who uses it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, QuerySet

from apps.confidential import readers
from apps.core import clock
from apps.fleets.models import Fleet
from apps.fleets.spec import NamespaceSpec
from apps.memory import keys
from apps.memory.models import Entry, Event

RECENT_DAYS = 30
COUNTED_ENTRIES = 10_000


@dataclass(frozen=True)
class Namespace:
    name: str
    policy: NamespaceSpec
    entries: int
    writers: list[str]
    readers: list[str]

    @property
    def percent_full(self) -> int | None:
        return min(100, 100 * self.entries // self.policy.max_entries) if self.policy.max_entries else None


def namespaces(fleet: Fleet) -> list[Namespace]:
    grants = {name: role.memory for name, role in fleet.spec.roles.items()}
    sizes, _ = _sizes(fleet.memory_entries.all(), sorted(fleet.spec.namespaces))
    return [
        Namespace(
            name,
            fleet.spec.memory.get(name, NamespaceSpec()),
            size,
            writers=[role for role, grant in grants.items() if keys.any_covers(grant.write, name)],
            readers=[role for role, grant in grants.items() if keys.any_covers(grant.read, name)],
        )
        for name, size in sizes.items()
    ]


def entry_counts(fleet: Fleet) -> tuple[dict[str, int], bool]:
    """For each namespace, among the newest entries; and whether those were all."""
    sizes, total = _sizes(fleet.memory_entries.order_by("-published_at")[:COUNTED_ENTRIES], fleet.spec.namespaces)
    return sizes, total < COUNTED_ENTRIES


def _sizes(entries: QuerySet[Entry], names: list[str]) -> tuple[dict[str, int], int]:
    if not names:
        return {}, 0
    counts = {f"in_{index}": Count("pk", filter=keys.within(name)) for index, name in enumerate(names)}
    found = entries.aggregate(total=Count("pk"), **counts)
    return {name: found[f"in_{index}"] for index, name in enumerate(names)}, found["total"]


def recently() -> datetime:
    return clock.now() - timedelta(days=RECENT_DAYS)


def users_of(fleet: Fleet, entry_keys: list[str]) -> dict[str, dict[str, list[tuple[str, int]]]]:
    """By key and operation: each role, and how often it did that recently."""
    events = fleet.memory_events.filter(key__in=entry_keys, at__gte=recently(), role__isnull=False, replay=None)
    events = readers.findable(fleet, events).exclude(reason=Event.Reason.LIST)
    groups = events.values_list("key", "op", "role__name").annotate(Count("pk"))
    found: dict[str, dict[str, list[tuple[str, int]]]] = defaultdict(dict)
    for key, op, role, count in groups.order_by("role__name"):
        found[key].setdefault(op, []).append((role, count))
    return found


def expiry(fleet: Fleet, key: str, published_at: datetime) -> datetime | None:
    lives = [policy.ttl for name, policy in fleet.spec.memory.items() if policy.ttl and keys.covers(name, key)]
    return published_at + min(lives) if lives else None
