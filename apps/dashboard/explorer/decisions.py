"""What the runtime decided at a span or just below it: waits, rulings, caps, memory access, hand-offs, approvals.

Most come from rows of their own, so they can still be told after the spans' payloads have expired.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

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


def at(span: Span, run: Run) -> list[Decision]:
    near = reading.spans_of_run(run.id).filter(Q(pk=span.pk) | Q(parent_span_id=span.span_id))
    spans = list(near.exclude(kind__in=[Kind.AGENT, Kind.MODEL, Kind.TOOL])[:MAX_DECISIONS])
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for each in spans:
        ids[each.kind].append(each.span_id)
    waits = _by_span(run.waits.all(), ids[Kind.QUEUE])
    events = _by_span(run.memory_events.select_related("version__run__role").order_by("-pk"), ids[Kind.MEMORY])
    handoffs = _by_span(run.handoffs.select_related("contract", "contract_version"), ids[Kind.HANDOFF])
    approvals = _by_span(run.approvals.all(), [each.span_id for each in spans])
    holder_ids = [holder for wait in waits.values() for holder in wait.holder_ids[:MAX_NAMED_RUNS]]
    holders = Run.objects.select_related("role").defer("input", "output").in_bulk(holder_ids).values()
    decisions = []
    for detail in reading.details_of(spans):
        span_id = detail.span.span_id
        wait = waits.get(span_id)
        decision = Decision(
            detail.span,
            {name.rpartition(".")[2]: value for name, value in detail.attributes.items()},
            wait,
            [holder for holder in holders if wait and str(holder.id) in wait.holder_ids],
            events.get(span_id),
            handoffs.get(span_id),
            approvals.get(span_id),
        )
        decisions.append(decision)
    return decisions


def readers(decisions: list[Decision]) -> list[Event]:
    """The latest reads of what was written here."""
    written = [each.event.version_id for each in decisions if each.event and each.event.op == Event.Op.WRITE]
    reads = Event.objects.filter(version__in=written, op=Event.Op.READ, run__isnull=False)
    reads = reads.filter(Q(replay=None) | Q(version__replay__isnull=False)).select_related("run", "role")
    return list(reads.defer("run__input", "run__output").order_by("-pk")[:MAX_NAMED_RUNS])


def _by_span(rows: QuerySet[Any], span_ids: list[str]) -> dict[str, Any]:
    return {row.span_id: row for row in rows.filter(span_id__in=span_ids)} if span_ids else {}
