"""Which entries have changed since a conversation looked at them."""

from collections.abc import Iterable, Sequence
from uuid import UUID

from apps.memory import access, eviction
from apps.memory.models import Event
from apps.runs.models import Run


def changes_since(run: Run, earlier_run_ids: Sequence[UUID]) -> dict[str, str]:
    """Each such key, with what happened to it."""
    ops = (Event.Op.READ, Event.Op.MISS, Event.Op.WRITE)
    events = Event.objects.filter(run_id__in=earlier_run_ids, op__in=ops).exclude(reason=Event.Reason.LIST)
    seen: dict[str, int | None] = {}
    for op, key, version_id in events.order_by("id").values_list("op", "key", "version_id"):
        if op != Event.Op.WRITE or key in seen:
            seen[key] = version_id
    changes, current = {}, _version_ids(run, seen.keys())
    for key, seen_id in seen.items():
        if key not in current and seen_id is not None:
            changes[key] = "no longer exists"
        elif current.get(key) != seen_id:
            changes[key] = "has a new version" if seen_id else "exists now"
    return changes


def _version_ids(run: Run, keys: Iterable[str]) -> dict[str, int]:
    """A turn begins with no writes of its own, so it sees what is published, unless it is a replay."""
    if run.replay_id:
        return {key: version.id for key in keys if (version := access.visible(run, key))}
    return eviction.live_version_ids(run.fleet, keys)
