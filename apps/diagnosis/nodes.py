"""One run of a lineage."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from apps.agents.tools.pages import FetchPage, WatchPage
from apps.diagnosis.causes import MAX_EVIDENCE_LINKS, Cause, Code, Link, Stage, retry_links, run_link, span_link
from apps.diagnosis.records import Records
from apps.evidence.records import Evidence, Kind, Sign
from apps.evidence.work import OUTSIDE
from apps.memory.models import Event
from apps.runs import faults
from apps.runs.models import Run, Step, ToolCall
from apps.runs.states import Fault, Status


@dataclass
class Node:
    """A run, as far as it lies on the way."""

    run: Run
    root: Run  # its outermost caller, or itself
    until: datetime | None  # what it did later had no bearing; none when all of it counts
    calls: list[ToolCall]
    failed_calls: list[ToolCall]  # that it did not recover from; none while it still may
    harmless_calls: list[ToolCall]  # that failed, and changed nothing
    reads: list[Event]
    evidence: Evidence | None
    before: list[UUID] = field(default_factory=list)  # the runs upstream of it
    after: list[UUID] = field(default_factory=list)  # a caller whose end undid its work

    @classmethod
    def of(cls, records: Records, run: Run, until: datetime | None) -> "Node":
        calls = records.calls[run.id]
        counted = [call for call in calls if until is None or (call.ended_at and call.ended_at <= until)]
        failed = set(faults.unrecovered(calls) if run.is_finished or until else [])
        reads = [event for event in records.reads[run.id] if until is None or event.at <= until]
        evidence = records.evidence(run)
        harmless = [call for call in counted if call in failed and evidence and call.span_id in evidence.harmless]
        harmful = [call for call in counted if call in failed and call not in harmless]
        return cls(run, records.runs[run.root_id], until, counted, harmful, harmless, reads, evidence)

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

    @property
    def watches(self) -> bool:
        return any(call.name == WatchPage.kind for call in self.calls)

    @property
    def found_something(self) -> bool:
        """Whether its own calls brought it anything. Without evidence, any call that worked may have."""
        if self.evidence:
            return self.evidence.found
        return any(call.state == ToolCall.State.OK and call.origin in OUTSIDE for call in self.calls)

    def signs(self, kind: Kind) -> list[Sign]:
        """Of a run that counts only in part, those in the calls that count."""
        signs = self.evidence.of_kind(kind) if self.evidence else []
        if self.until is None:
            return signs
        spans = {call.span_id for call in self.calls}
        return [sign for sign in signs if sign.span_id in spans and kind != Kind.FINDINGS_DROPPED]

    def turned_out_to_matter(self, calls: list[ToolCall]) -> None:
        self.failed_calls = [call for call in self.calls if call in self.failed_calls or call in calls]
        self.harmless_calls = [call for call in self.harmless_calls if call not in calls]

    @property
    def retry_links(self) -> list[Link]:
        """A sub-agent cannot run alone, so it is its root that runs again."""
        return retry_links(self.root)

    def cause(self, code: Code, **fields: Any) -> Cause:
        """A cause in this run. By default it points at the run's end, and offers a retry."""
        run = self.run
        fields = {"span_id": run.span_id, "at": run.ended_at, "subjects": run.fault_subjects} | fields
        fields = {"evidence": [run_link(run)], "remedies": self.retry_links} | fields
        return Cause(code=code, role=self.role, run=run, **fields)

    def cause_in_calls(self, code: Code, calls: list[ToolCall], **fields: Any) -> Cause:
        linked = calls[:MAX_EVIDENCE_LINKS]
        defaults = {
            "span_id": calls[0].span_id,
            "at": min(call.started_at for call in calls),
            "subjects": list(dict.fromkeys(call.subject or call.name for call in calls)),
            "evidence": [span_link(self.run, call.span_id, call.subject or call.name) for call in linked],
        }
        return self.cause(code, stage=Stage.CALL, **defaults | fields)

    def cause_in_signs(self, code: Code, signs: list[Sign], **fields: Any) -> Cause:
        """A fault that raised no error."""
        spans = [sign for sign in signs if sign.span_id][:MAX_EVIDENCE_LINKS]
        labels = {call.span_id: call.subject or call.name for call in self.calls}
        links = [span_link(self.run, it.span_id, labels.get(it.span_id, _("The payload"))) for it in spans]
        defaults = {
            "span_id": spans[0].span_id if spans else self.run.span_id,
            "subjects": list(dict.fromkeys(subject for sign in signs for subject in sign.subjects)),
            "topics": [topic for sign in signs for topic in ([sign.topic] if sign.topic else sign.subjects or [""])],
            "evidence": links or [run_link(self.run)],
            "stage": Stage.CALL,
            "suspect": not any(sign.certain for sign in signs),
        }
        return self.cause(code, silent=True, **defaults | fields)

    def cause_in_model_call(self, code: Code, call: Step | None, **fields: Any) -> Cause:
        if call is None or not call.span_id:  # it has expired
            return self.cause(code, **fields)
        evidence = [run_link(self.run), span_link(self.run, call.span_id, _("The failed call"))]
        return self.cause(code, span_id=call.span_id, evidence=evidence, **fields)

    def failed(self, *kinds: Fault) -> list[ToolCall]:
        return [call for call in self.failed_calls if call.fault in kinds]

    def sub_agents(self, records: Records) -> Iterator[Run]:
        """Without those whose failure it recovered from, or still may."""
        for call in self.calls:
            child = records.runs.get(call.child_id) if call.child_id else None
            if child is None or (call.fault == Fault.SUB_AGENT_FAILED and call not in self.failed_calls):
                continue
            if self.run.is_finished or call.ended_at or child.status == Status.SUCCEEDED or not child.is_finished:
                yield child
