"""How entries leave memory. Each eviction is logged with its reason, and the versions stay."""

from collections.abc import Iterable, Iterator

from django.db.models import QuerySet
from django.utils.translation import ngettext

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core import clock
from apps.core.durations import spell
from apps.core.errors import NotFound
from apps.core.text import clip, storable
from apps.fleets.models import Fleet
from apps.memory import keys
from apps.memory.models import Entry, Event
from apps.runs.locking import locked_fleet
from apps.runs.models import Run

BATCH = 500


def live_entry(fleet: Fleet, key: str) -> Entry | None:
    entry = fleet.memory_entries.select_related("version").filter(key=key).first()
    return entry if entry and _stays(fleet, entry) else None


def live_version_ids(fleet: Fleet, wanted: Iterable[str]) -> dict[str, int]:
    entries = fleet.memory_entries.filter(key__in=wanted)
    return {entry.key: entry.version_id for entry in entries if _stays(fleet, entry)}


def _stays(fleet: Fleet, entry: Entry) -> bool:
    """An entry that has expired is evicted now, so that no reader depends on the sweep's timing."""
    for namespace, policy in fleet.spec.memory.items():
        if policy.ttl and keys.covers(namespace, entry.key) and entry.published_at + policy.ttl <= clock.now():
            _evict(fleet, [entry], Event.Reason.TTL, f"{namespace} keeps entries for {spell(policy.ttl)}")
            return False
    return True


def get(fleet: Fleet, key: str) -> Entry:
    with locked_fleet(fleet) as fleet:
        entry = live_entry(fleet, storable(key))
    if entry is None:
        raise NotFound(f"{fleet} has no memory entry {key!r}.")
    return entry


def delete(fleet: Fleet, key: str, *, actor: Actor) -> None:
    with locked_fleet(fleet) as fleet:
        entry = get(fleet, key)
        _evict(fleet, [entry], Event.Reason.DELETED, actor.name)
        audit.record(actor, "memory.delete", fleet=fleet.slug, subject=entry.key, before=entry.version.number)


def has_expired_entries(fleet: Fleet) -> bool:
    return any(entries.exists() for entries, _ in _expired(fleet))


def evict_expired(fleet: Fleet) -> bool:
    """One batch of each namespace. Returns whether more may be left."""
    evicted = [_evict(fleet, entries[:BATCH], Event.Reason.TTL, rule) for entries, rule in _expired(fleet)]
    return BATCH in evicted


def enforce_size_caps(run: Run) -> None:
    """Evicts the oldest entries of each namespace that the run has filled beyond its cap."""
    for namespace, policy in run.fleet.spec.memory.items():
        if policy.max_entries:
            newest_first = run.fleet.memory_entries.filter(keys.within(namespace)).order_by("-published_at", "-version")
            most = policy.max_entries
            rule = ngettext("{namespace} holds at most 1 entry", "{namespace} holds at most {most:,} entries", most)
            rule = rule.format(namespace=namespace, most=most)
            _evict(run.fleet, newest_first[policy.max_entries :], Event.Reason.MAX_ENTRIES, rule, run)


def _expired(fleet: Fleet) -> Iterator[tuple[QuerySet[Entry], str]]:
    for namespace, policy in fleet.spec.memory.items():
        if policy.ttl:
            entries = fleet.memory_entries.filter(keys.within(namespace), published_at__lte=clock.now() - policy.ttl)
            yield entries, f"{namespace} keeps entries for {spell(policy.ttl)}"


def _evict(fleet: Fleet, entries: Iterable[Entry], reason: Event.Reason, detail: str, run: Run | None = None) -> int:
    entries = list(entries)
    cause = {"reason": reason, "detail": clip(detail, 300), "run": run, "role": run.role if run else None}
    Event.objects.bulk_create(
        Event(fleet=fleet, op=Event.Op.EVICT, key=entry.key, version_id=entry.version_id, **cause) for entry in entries
    )
    for start in range(0, len(entries), BATCH):  # a lowered cap can evict more rows than one query may name
        Entry.objects.filter(pk__in=[entry.pk for entry in entries[start : start + BATCH]]).delete()
    return len(entries)
