"""One run of a lineage."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from apps.agents.tools.pages import FetchPage, WatchPage
from apps.diagnosis.records import Records
from apps.memory.models import Event
from apps.runs import faults
from apps.runs.models import Run, ToolCall
from apps.runs.vocabulary import Fault, Status


@dataclass
class Node:
    """A run, as far as it lies on the way."""

    run: Run
    until: datetime | None  # what it did later had no bearing; none when all of it counts
    calls: list[ToolCall]
    failed_calls: list[ToolCall]  # that were not made good; none while the run may still do so
    reads: list[Event]
    before: list[UUID] = field(default_factory=list)  # the runs upstream of it
    after: list[UUID] = field(default_factory=list)  # a caller whose end undid its work

    @classmethod
    def of(cls, records: Records, run: Run, until: datetime | None) -> "Node":
        calls = records.calls[run.id]
        counted = [call for call in calls if until is None or (call.ended_at and call.ended_at <= until)]
        failed = set(faults.unrecovered(calls) if run.is_finished or until else [])
        reads = [event for event in records.reads[run.id] if until is None or event.at <= until]
        return cls(run, until, counted, [call for call in counted if call in failed], reads)

    @property
    def role(self) -> str:
        return self.run.role.name

    @property
    def fault(self) -> str:
        return self.run.fault if self.until is None else ""

    @property
    def pages(self) -> set[str]:
        """The addresses that it tried to read."""
        return {call.subject for call in self.calls if call.name in (FetchPage.kind, WatchPage.kind) and call.subject}

    def failed(self, *kinds: Fault) -> list[ToolCall]:
        return [call for call in self.failed_calls if call.fault in kinds]

    def sub_agents(self, records: Records) -> Iterator[Run]:
        """Less those whose failure it made good, or still may."""
        for call in self.calls:
            child = records.runs.get(call.child_id) if call.child_id else None
            if child is None or (call.fault == Fault.SUB_AGENT_FAILED and call not in self.failed_calls):
                continue
            if self.run.is_finished or call.ended_at or child.status == Status.SUCCEEDED or not child.is_finished:
                yield child
