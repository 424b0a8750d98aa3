"""Someone who reads: what is hidden from them, and what they have read that is hidden from others."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet

from apps.accounts import audit
from apps.accounts.models import AuditEntry, User
from apps.approvals import approvers
from apps.approvals.models import Approval
from apps.confidential import sources
from apps.confidential.sources import Source, Sources
from apps.core import clock
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Principal
from apps.memory import keys
from apps.memory.models import Entry, Event, Version
from apps.privacy import confidential
from apps.runs.models import Run

ACTION = "confidential.read"
RECORDED_AGAIN_AFTER = timedelta(hours=1)

MemoryRow = TypeVar("MemoryRow", Version, Entry, Event)


class Reader:
    def __init__(self, who: Callable[[], Principal | None]) -> None:
        self._who = who  # a request's token is known only once its route has begun
        self._sources: Sources | None = None
        self._may_read: dict[int, bool] = {}
        self._admitted: set[UUID] = set()
        self._read: defaultdict[int, set[str]] = defaultdict(set)

    def enter(self, fleets: Iterable[Fleet]) -> None:
        self._sources = self._sources or Sources({})
        self._sources.fleets |= {fleet.pk: fleet for fleet in fleets if fleet.holds_confidential}

    def admit(self, run_id: UUID) -> None:
        self._admitted.add(run_id)

    def hides(self, row: Model) -> bool:
        if not self._found.fleets:
            return False
        with confidential.unrestricted():
            source = self._found.of(row)
            if source is None or source.fleet_id not in self._found.fleets:
                return False
            if self.is_barred(source.fleet_id) and not self._is_asked_about(row, source):
                return True
        self._read[source.fleet_id].add(source.name)
        return False

    def is_barred(self, fleet_id: int) -> bool:
        if (fleet := self._found.fleets.get(fleet_id)) is None:
            return False
        if fleet_id not in self._may_read:
            who = self._who()
            self._may_read[fleet_id] = who is not None and permissions.may_read_confidential(who, fleet)
        return not self._may_read[fleet_id]

    def hidden_runs(self, fleet_id: int) -> QuerySet[Run] | None:
        return sources.runs_of(fleet_id) if self.is_barred(fleet_id) else None

    def may_have_seen_too_much(self) -> bool:
        found = self._sources
        return found is not None and any(map(self.is_barred, found.fleets)) and found.missed_a_label()

    def record(self) -> None:
        """One entry for all that is new to them in this hour, so that a page which polls adds nothing."""
        who = self._who() if self._read else None
        if who is None:
            return
        actor, since = permissions.actor_of(who), clock.now() - RECORDED_AGAIN_AFTER
        for fleet_id, names in self._read.items():
            slug = self._found.fleets[fleet_id].slug
            recent = AuditEntry.objects.filter(fleet=slug, at__gt=since, action=ACTION, actor=actor.name)
            subjects = recent.filter(user=actor.user).values_list("subject", flat=True)
            if new := names.difference(line for subject in subjects for line in subject.splitlines()):
                audit.record(actor, ACTION, fleet=slug, subject="\n".join(sorted(new)))

    @property
    def _found(self) -> Sources:
        if self._sources is None:
            self.enter(Fleet.objects.filter(holds_confidential=True).defer("last_applied"))
        assert self._sources
        return self._sources

    def _is_asked_about(self, row: Model, source: Source) -> bool:
        """A named approver has to read what they decide."""
        who = self._who()
        if isinstance(row, Approval) and isinstance(who, User) and approvers.is_named(who, row):
            return True
        return source.run_id in self._admitted


def for_outsiders(*fleets: Fleet) -> AbstractContextManager[None]:
    """For words that leave fleetdash, as an alert's do: all that is confidential is hidden meanwhile."""
    reader = Reader(lambda: None)
    if fleets:
        reader.enter(fleets)
    return confidential.reading_as(reader)


def findable(fleet: Fleet, rows: QuerySet[MemoryRow]) -> QuerySet[MemoryRow]:
    """The rows of memory that the reader may look for by key. Finding a hidden one would tell its key."""
    return rows.exclude(sources.in_memory(fleet, rows.model)) if confidential.is_barred(fleet.pk) else rows


def with_prefix(fleet: Fleet, rows: QuerySet[MemoryRow], prefix: str) -> QuerySet[MemoryRow]:
    """The name of a namespace gives no key away, so it finds hidden rows too."""
    is_namespace = prefix.removesuffix("/") in ("", *fleet.spec.namespaces)
    return (rows if is_namespace else findable(fleet, rows)).filter(keys.starting_with(prefix))
