"""What the runtime decided at a span or just below it: waits, rulings, caps, memory access, hand-offs, approvals.

Most come from rows of their own, so they can still be told after the spans' payloads have expired.
"""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from apps.approvals.models import Approval
from apps.handoffs.models import Handoff
from apps.memory.models import Event
from apps.runs.models import Run, Wait
from apps.traces import reading
from apps.traces.models import Span
from apps.traces.records import Kind

MAX_DECISIONS = 20
MAX_NAMED_RUNS = 20


@dataclass(frozen=True)
class Decision:
    span: Span
    facts: dict[str, Any]  # `fleetdash.hook.name` is `name` here
    wait: Wait | None
    holders: list[Run]
    event: Event | None
    handoff: Handoff | None
    approval: Approval | None

    @property
    def seconds(self) -> float:
        return (self.span.duration_ms or 0) / 1000


def at(span: Span, run: Run) -> list[Decision]:
    near = reading.spans_of_run(run.id).filter(Q(pk=span.pk) | Q(parent_span_id=span.span_id))
    spans = list(near.exclude(kind__in=[Kind.AGENT, Kind.MODEL, Kind.TOOL])[:MAX_DECISIONS])
    ids = [each.span_id for each in spans]
    waits = {wait.span_id: wait for wait in run.waits.filter(span_id__in=ids)}
    holder_ids = [holder for wait in waits.values() for holder in wait.holder_ids[:MAX_NAMED_RUNS]]
    holders = list(Run.objects.filter(id__in=holder_ids).select_related("role").defer("input", "output"))
    events = run.memory_events.filter(span_id__in=ids).select_related("version__run__role")
    handoffs = run.handoffs.filter(span_id__in=ids).select_related("contract", "contract_version")
    events_by_span = {event.span_id: event for event in events.order_by("-pk")}
    handoffs_by_span = {handoff.span_id: handoff for handoff in handoffs}
    approvals = {approval.span_id: approval for approval in run.approvals.filter(span_id__in=ids)}
    decisions = []
    for detail in reading.details_of(spans):
        span_id = detail.span.span_id
        wait = waits.get(span_id)
        decision = Decision(
            detail.span,
            {name.rpartition(".")[2]: value for name, value in detail.attributes.items()},
            wait,
            [holder for holder in holders if wait and str(holder.id) in wait.holder_ids],
            events_by_span.get(span_id),
            handoffs_by_span.get(span_id),
            approvals.get(span_id),
        )
        decisions.append(decision)
    return decisions


def readers(decisions: list[Decision]) -> list[Event]:
    """The latest reads of what was written here."""
    written = [each.event.version_id for each in decisions if each.event and each.event.op == Event.Op.WRITE]
    reads = Event.objects.filter(version__in=written, op=Event.Op.READ, run__isnull=False).select_related("run", "role")
    return list(reads.defer("run__input", "run__output").order_by("-pk")[:MAX_NAMED_RUNS])
