"""Which rows are confidential, and what the audit log calls the reading of each."""

from collections.abc import Iterable
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Model, Q, QuerySet

from apps.fleets.models import Fleet
from apps.knowledge.models import Collection, Document
from apps.memory import keys
from apps.memory.models import Entry, Event, Version
from apps.outbox.models import Attempt
from apps.runs.labels import Label
from apps.runs.models import Conversation, Replay, Run
from apps.traces.models import Span

# SQLite cannot look for an item of a JSON list, and no other label holds this word.
_LABELLED = Q(labels__icontains=Label.CONFIDENTIAL.value)


class Source(NamedTuple):
    fleet_id: int
    name: str
    run_id: UUID | None = None


def runs_of(fleet_id: int) -> QuerySet[Run]:
    return Run.objects.filter(_LABELLED, fleet=fleet_id)


def namespaces_of(fleet: Fleet) -> list[str]:
    return [name for name, namespace in fleet.spec.memory.items() if namespace.confidential]


def collections_of(fleet: Fleet) -> list[str]:
    return [name for name, collection in fleet.spec.knowledge.items() if collection.confidential]


def in_memory(fleet: Fleet, model: type[Version | Entry | Event]) -> Q:
    """What `Sources` finds for one row of memory, as a condition for a query."""
    written = Q(label_sources__has_key=Label.CONFIDENTIAL.value) | Q(run__in=runs_of(fleet.pk))
    found = keys.within(*namespaces_of(fleet))
    found |= written if model is Version else Q(version__in=Version.objects.filter(written, fleet=fleet))
    if model is Event:
        found |= Q(run__in=runs_of(fleet.pk)) | Q(run=None, version=None)
    return found


class Sources:
    """For the length of one request. It looks up each chain once."""

    def __init__(self, fleets: dict[int, Fleet]) -> None:
        self.fleets = fleets  # those that hold anything confidential
        self._of_run: dict[UUID, Source | None] = {}
        self._of_chain: dict[tuple[int, str], Source | None] = {}
        self._of_row: dict[Model, Source | None] = {}
        self._unfinished: set[UUID] = set()  # and without the label, so far

    def of(self, row: Any) -> Source | None:
        """None if the row is not confidential."""
        if row.pk is None:
            return self._find(row)
        if row not in self._of_row:
            self._of_row[row] = self._find(row)
        return self._of_row[row]

    def missed_a_label(self) -> bool:
        """Whether a run became confidential after it was looked up. Rows that were read since may say what it read."""
        return bool(self._unfinished) and Run.objects.filter(_LABELLED, id__in=self._unfinished).exists()

    def _find(self, row: Any) -> Source | None:
        match row:
            case Run():
                if not {"labels", "ended_at", "fleet_id"} & row.get_deferred_fields():
                    self._remember(row.id, row.fleet_id, row.labels, row.ended_at)
                return self._run(row.id)
            case Span(run_id=None):  # a service that a tool called may report into the run's trace
                return self._chain(row.fleet_id, row.trace_id)
            case Span():
                return self._run(row.run_id, if_gone=Source(row.fleet_id, f"trace {row.trace_id}"))
            case Conversation():
                turns = runs_of(row.fleet_id).filter(Q(conversation=row) | Q(id__in=row.inherited_run_ids))
                return self._first(turns.order_by("created_at").values_list("id", flat=True)[:1])
            case Replay():
                own = runs_of(row.fleet_id).filter(replay=row).values_list("id", flat=True)[:1]
                return self._chain(row.fleet_id, row.original.trace_id) or self._first(own)
            case Version() | Entry() | Event():
                return self._memory(row)
            case Document():
                return self.of(row.collection)
            case Collection():
                is_marked = row.fleet_id in self.fleets and row.name in collections_of(self.fleets[row.fleet_id])
                return Source(row.fleet_id, f"collection {row.name}") if is_marked else None
            case Attempt():
                return self.of(row.message)
        return self._by_label(row)

    def _by_label(self, row: Any) -> Source | None:
        """The models of the apps above this one are known by name."""
        match row._meta.label:
            case "handoffs.Handoff":
                return self._run(row.producer_run_id)
            case "handoffs.Join":
                return self._chain(row.role.fleet_id, row.trace_id)
            case "replay.Case":
                return self._chain(row.fleet_id, row.run.trace_id)
        return self._run(row.run_id)

    def _memory(self, row: Version | Entry | Event) -> Source | None:
        if (fleet := self.fleets.get(row.fleet_id)) is None:
            return None
        if marked := [name for name in namespaces_of(fleet) if keys.covers(name, row.key)]:
            return Source(fleet.pk, f"namespace {marked[0]}")
        if isinstance(row, Version):
            is_labelled = Label.CONFIDENTIAL in row.label_sources  # which outlives its writer
            return self._run(row.run_id) or (Source(fleet.pk, f"memory version {row.pk}") if is_labelled else None)
        if isinstance(row, Event) and row.run_id is None and row.version_id is None:  # nothing is left to go by
            return Source(fleet.pk, "the log of memory")
        of_version = self.of(row.version) if row.version else None
        return of_version or (self._run(row.run_id) if isinstance(row, Event) else None)

    def _first(self, run_ids: Iterable[UUID]) -> Source | None:
        return next(filter(None, map(self._run, run_ids)), None)

    def _run(self, run_id: UUID | None, if_gone: Source | None = None) -> Source | None:
        if run_id is None:
            return None
        if run_id not in self._of_run:
            self._load(Run.objects.filter(trace_id__in=Run.objects.filter(id=run_id).values("trace_id")))
        return self._of_run.get(run_id, if_gone)

    def _chain(self, fleet_id: int, trace_id: str) -> Source | None:
        if fleet_id in self.fleets and (fleet_id, trace_id) not in self._of_chain:
            run_ids = self._load(Run.objects.filter(fleet=fleet_id, trace_id=trace_id))
            self._of_chain[fleet_id, trace_id] = self._first(run_ids)
        return self._of_chain.get((fleet_id, trace_id))

    def _load(self, runs: QuerySet[Run]) -> list[UUID]:
        rows = list(runs.values_list("id", "fleet", "labels", "ended_at"))
        for row in rows:
            self._remember(*row)
        return [row[0] for row in rows]

    def _remember(self, run_id: UUID, fleet_id: int, labels: list[str], ended_at: object) -> None:
        if Label.CONFIDENTIAL in labels:
            self._of_run[run_id] = Source(fleet_id, f"run {run_id}", run_id)
        elif self._of_run.setdefault(run_id, None) is None and ended_at is None:
            self._unfinished.add(run_id)
