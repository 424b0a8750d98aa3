"""What a run looked for in memory and did not find, and what had become of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from uuid import UUID

from django.db.models import Q

from apps.core import clock
from apps.diagnosis import skipped_starts, topology
from apps.diagnosis.nodes import Node
from apps.diagnosis.skipped_starts import SkippedStart
from apps.fleets.models import Fleet, RoleVersion
from apps.memory import keys
from apps.memory.models import Event, Version
from apps.runs import placeholders
from apps.runs.models import Run
from apps.runs.states import Fault, Mode, Status, Trigger

_PERIOD = re.compile(r"\d{4}-(?:W\d\d|\d\d-\d\d)")


@dataclass
class MemoryMiss:
    run: Run
    key: str
    at: datetime
    span_id: str
    listed: bool = False  # the run listed keys and found none; this one went last
    in_payload: bool = False  # a hand-off named the key; nobody tried to read it
    seemed_harmless: bool = False  # nobody had told the run of the key, and it went on without it
    eviction: Event | None = None
    denial: Event | None = None  # of a write
    unpublished: Version | None = None  # rolled back, or still staged at the time
    failed_writer: Run | None = None  # the last run that could have written it, and failed to
    skip: SkippedStart | None = None  # of the role that should have written it

    @property
    def writer_id(self) -> UUID | None:
        """The run that tried to write the key, or should have."""
        attempt = self.denial or self.unpublished
        if attempt:
            return attempt.run_id
        return self.failed_writer.id if self.failed_writer else None

    @property
    def came_too_early(self) -> bool:
        """The write has been published since, so no fault of its run is why it was missed."""
        return self.unpublished is not None and self.unpublished.state == Version.State.PUBLISHED


def add_history(fleet: Fleet, misses: list[MemoryMiss], *, known_roles: set[str]) -> None:
    """Fills in the last thing that happened to each key before it was missed."""
    if not misses:
        return
    wanted = Q(fleet=fleet, key__in={miss.key for miss in misses})
    refused = Q(op=Event.Op.DENIED, reason=Event.Reason.NO_WRITE_GRANT, run__mode=Mode.REAL)
    events = Event.objects.filter(wanted, Q(op=Event.Op.EVICT) | refused).select_related("version")
    unpublished = ~Q(state=Version.State.PUBLISHED) | Q(committed_at__gt=min(miss.at for miss in misses))
    writes = Version.objects.filter(wanted, unpublished, run__mode=Mode.REAL)
    history: list[Event | Version] = [*events.defer("version__value"), *writes.defer("value")]
    for miss in misses:
        last = max((row for row in history if _came_before(row, miss)), key=_time, default=None)
        if isinstance(last, Version):
            miss.unpublished = last
        elif last and last.op == Event.Op.EVICT:
            miss.eviction = last
        elif last:
            miss.denial = last
    untouched = [miss for miss in misses if not (miss.eviction or miss.writer_id or miss.seemed_harmless)]
    for miss in {miss.key.partition("/")[0]: miss for miss in untouched}.values():
        _add_writer(fleet, miss, known_roles)


def emptied_listings(fleet: Fleet, nodes: list[Node]) -> Iterator[MemoryMiss]:
    """A listing that found nothing is a miss if what another role had put there was evicted."""
    last_eviction, now = cache(partial(_last_eviction, fleet)), clock.now()  # sub-agents that list alike share a query
    for node in nodes:
        if any(event.version for event in node.reads) or node.failed(Fault.MEMORY_MISS):
            continue
        for prefix, listing in {event.key: event for event in node.reads if event.count == 0}.items():
            last = last_eviction(node.run.role_version, prefix, now)
            if last and last.at > listing.at:
                last = last_eviction(node.run.role_version, prefix, listing.at)
            if last:
                yield MemoryMiss(node.run, last.key, listing.at, listing.span_id, listed=True, eviction=last)


def _last_eviction(fleet: Fleet, role: RoleVersion, prefix: str, until: datetime) -> Event | None:
    readable = keys.within(*role.spec.memory.read, *role.spec.memory.write)
    evictions = fleet.memory_events.filter(keys.starting_with(prefix), readable, op=Event.Op.EVICT, at__lte=until)
    evictions = evictions.exclude(version__run__role=role.role_id).select_related("version").defer("version__value")
    return evictions.order_by("at", "id").last()


def _came_before(row: Event | Version, miss: MemoryMiss) -> bool:
    was_visible = isinstance(row, Version) and row.state == Version.State.PUBLISHED and row.committed_at <= miss.at
    return row.key == miss.key and _time(row) <= miss.at and not was_visible


def _time(row: Event | Version) -> datetime:
    return row.at if isinstance(row, Event) else row.written_at


def _add_writer(fleet: Fleet, miss: MemoryMiss, known_roles: set[str]) -> None:
    """For a key that nobody touched. Only a role that alone may write there is blamed for it."""
    writers = [name for name, role in fleet.spec.roles.items() if keys.any_covers(role.memory.write, miss.key)]
    if len(writers) != 1 or writers[0] in known_roles:
        return
    roles = topology.leading_to(fleet.spec, writers[0])
    runs = fleet.runs.filter(role__name__in=roles, mode=Mode.REAL, created_at__lte=miss.at)
    runs = runs.exclude(trigger=Trigger.DELEGATE, parent__role__name__in=roles)
    last = runs.defer("input").order_by("created_at").last()
    if skip := skipped_starts.latest(fleet, roles, after=last.created_at if last else None, before=miss.at):
        miss.skip = skip if skip.due_at and _matches_period(miss.key, fleet, skip.due_at) else None
    elif last and _matches_period(miss.key, fleet, last.triggered_at) and _was_unproductive(last):
        miss.failed_writer = last


def _was_unproductive(run: Run) -> bool:
    """A run that had faults and wrote other keys all the same is no reason why this one is missing."""
    if run.status != Status.SUCCEEDED:
        return True
    return run.unrecovered > 0 and not Version.objects.filter(holder=run).exists()


def _matches_period(key: str, fleet: Fleet, moment: datetime) -> bool:
    """A run of this week would not have written last week's key."""
    periods = placeholders.expand("{week} {date}", Run(fleet=fleet, triggered_at=moment)).split()
    return all(period in periods for period in _PERIOD.findall(key))
