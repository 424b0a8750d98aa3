"""The rows of whole chains, read once. A chain of any length costs the same four queries."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter
from typing import TypeVar
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q

from apps.diagnosis.models import Dismissal
from apps.evals.models import Rating
from apps.evidence.gathering import evidence_of
from apps.evidence.records import Evidence
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff, Join
from apps.memory.models import Event
from apps.privacy import confidential
from apps.runs.models import Run, ToolCall

MAX_JOINED_TRACES = 50

T = TypeVar("T")


class Records:
    def __init__(self, fleet: Fleet, *, narrow: bool = False) -> None:
        self.fleet, self.narrow = fleet, narrow
        self.runs: dict[UUID, Run] = {}
        self.producer_ids: defaultdict[UUID, list[UUID]] = defaultdict(list)
        self.rated_bad: set[UUID] = set()
        self.calls: defaultdict[UUID, list[ToolCall]] = defaultdict(list)
        self.handoffs: defaultdict[UUID, list[Handoff]] = defaultdict(list)
        self.joins: defaultdict[str, list[Join]] = defaultdict(list)  # by chain
        self._with_joins_read: set[str] = set()
        self.reads: defaultdict[UUID | None, list[Event]] = defaultdict(list)
        self._evidence: dict[UUID, Evidence | None] = {}

    @confidential.unrestricted()
    def evidence(self, run: Run) -> Evidence | None:
        if run.id not in self._evidence:
            self._evidence[run.id] = evidence_of(run)
        return self._evidence[run.id]

    @cached_property
    def dismissals(self) -> list[Dismissal]:
        lasting_or_loaded = Q(run=None) | Q(run__trace_id__in={run.trace_id for run in self.runs.values()})
        return list(Dismissal.objects.filter(lasting_or_loaded, role__fleet=self.fleet).order_by("at"))

    @classmethod
    def around(cls, run: Run) -> "Records":
        """For a branch, they hold only the way to the runs that are asked for, and not a thousand other branches."""
        return cls(run.fleet, narrow=bool(run.branch))

    def run(self, run_id: UUID) -> Run:
        self.load([run_id])
        return self.runs[run_id]

    def root_of(self, run_id: UUID) -> Run:
        return self.run(self.run(run_id).root_id)

    def chain(self, trace_id: str) -> list[Run]:
        return [run for run in self.runs.values() if run.trace_id == trace_id]

    def joined_chain(self, start: Run) -> list[Run]:
        """Its trace's runs and, where it ran elsewhere, those of the traces that its hand-offs went on to."""
        traces = fresh = {start.trace_id}
        while start.is_observed and fresh and len(traces) < MAX_JOINED_TRACES:
            handed = [it.id for trace_id in fresh for run in self.chain(trace_id) for it in self.handoffs[run.id]]
            consumers = Run.objects.filter(received_handoffs__in=handed).exclude(trace_id__in=traces)
            newest = dict(consumers.order_by("-created_at").values_list("trace_id", "id")[:MAX_JOINED_TRACES])
            self.load(newest.values())
            traces, fresh = traces | newest.keys(), set(newest)
        return _in_order((run for run in self.runs.values() if run.trace_id in traces), "created_at")

    def missing_for(self, run: Run) -> list[Run]:
        """For the run of a join, those that it started without."""
        own = [join for join in self.joins[run.trace_id] if run.once_key and join.role_id == run.role_id]
        return [lost for join in own for lost in self.missing_from(join)]

    def missing_from(self, join: Join) -> list[Run]:
        return [run for entry in join.missing if (run := self.runs.get(UUID(entry["run_id"])))]

    def payloads_of(self, run: Run) -> list[Handoff]:
        """For each contract, the payload that counts: the one that went through, or else the last."""
        last: dict[int, Handoff] = {}
        for handoff in self.handoffs[run.id]:
            known = last.get(handoff.contract_id)
            if not known or known.status not in (Handoff.Status.DELIVERED, Handoff.Status.HELD):
                last[handoff.contract_id] = handoff
        return list(last.values())

    def load(self, run_ids: Iterable[UUID]) -> None:
        """Reads the chains that these runs belong to, oldest run first."""
        if not (wanted := set(run_ids) - self.runs.keys()):
            return
        traces = Run.objects.filter(id__in=wanted).values("trace_id")
        found = self.fleet.runs.filter(trace_id__in=traces).select_related("role", "role_version").defer("input")
        if self.narrow:
            found = found.filter(branch__in=_branches_on_the_way(wanted))
        # The join gives a run once for each hand-off that it received.
        rows = found.annotate(producer_id=F("received_handoffs__producer_run"))
        rows = rows.annotate(rated_bad=Exists(Rating.objects.filter(run=OuterRef("pk"), good=False)))
        self.rated_bad |= {row.id for row in rows if row.rated_bad}
        runs = {run.id: run for run in _in_order(rows, "created_at") if run.id not in self.runs}
        for row in rows:
            is_known = not self.narrow or row.producer_id in runs or row.producer_id in self.runs
            if row.producer_id and row.id in runs and is_known:
                self.producer_ids[row.id].append(row.producer_id)
        if replay := next((run.replay for run in runs.values() if run.replay), None):
            self.fleet = self.fleet.with_definition(replay.definition)
        for run in runs.values():
            run.fleet = self.fleet
            before = {UUID(run_id) for run_id in run.predecessor_ids} & runs.keys()
            if before := before.difference(self.producer_ids[run.id]):
                self.producer_ids[run.id] += sorted(before, key=lambda run_id: runs[run_id].created_at)
        self.runs |= runs
        self.__dict__.pop("dismissals", None)
        if shaped := {run.trace_id for run in runs.values() if run.once_key} - self._with_joins_read:
            self._with_joins_read |= shaped
            for join in Join.objects.filter(trace_id__in=shaped).select_related("role").order_by("pk"):
                self.joins[join.trace_id].append(join)
        for call in _in_order(ToolCall.objects.filter(run__in=runs), "turn", "position"):
            self.calls[call.run_id].append(call)
        handoffs = Handoff.objects.filter(producer_run__in=runs).defer("payload")
        handoffs = handoffs.select_related("contract", "contract_version", "fitted_version", "approval")
        for handoff in _in_order(handoffs, "created_at"):
            self.handoffs[handoff.producer_run_id].append(handoff)
        reads = Event.objects.filter(Q(version__isnull=False) | Q(count=0), run__in=runs, op=Event.Op.READ)
        unread = ("version__value", "version__run__input", "version__run__output")
        for event in _in_order(reads.select_related("version__run__role").defer(*unread), "at"):
            self.reads[event.run_id].append(event)


def _branches_on_the_way(run_ids: set[UUID]) -> set[str]:
    paths = [branch.split(".") for branch in Run.objects.filter(id__in=run_ids).values_list("branch", flat=True)]
    return {".".join(path[:depth]) for path in paths for depth in range(len(path) + 1)}


def _in_order(rows: Iterable[T], *fields: str) -> list[T]:
    """`order_by` costs Django time for each selected column, and a chain has many columns and few rows."""
    return sorted(rows, key=attrgetter(*fields))
