"""Where an ingested trace's failure began."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from apps.traces.models import Span
from apps.traces.reading import get_trace, spans_of_trace
from apps.traces.records import Kind, Status
from apps.traces.tree import Outline, outline


@dataclass(frozen=True, slots=True)
class Failure:
    origin: Span | None  # None when the trace got over every error
    path: list[Span]  # the spans that the error passed through, from the outermost down to the origin
    recovered: list[Span]  # where each error that was set aside began


def origin_of_failure(fleet_id: int, trace_id: str) -> Failure:
    """An error that is not recovered from climbs: the trace failed if it reached the top, or an outermost agent.

    From there, follow the failed child that ended last, unless a later span of the same name succeeded.
    """
    shape = outline(get_trace(fleet_id, trace_id))
    spans = spans_of_trace(fleet_id, trace_id)
    errors = {span.span_id: span for span in spans.filter(status=Status.ERROR)}
    if not errors:
        return Failure(None, [], [])

    last_success: dict[tuple[str, str], datetime] = {}
    agents = set()
    failed = spans.filter(status=Status.ERROR)
    possible_retries = Q(name__in=failed.values("name"), parent_span_id__in=failed.values("parent_span_id"))
    telling = spans.filter(possible_retries | Q(kind=Kind.AGENT))
    for span_id, parent, name, kind, status, started_at in telling.values_list(
        "span_id", "parent_span_id", "name", "kind", "status", "started_at"
    ):
        if status == Status.OK:
            last_success[parent, name] = started_at
        if kind == Kind.AGENT:
            agents.add(span_id)

    def retried(span: Span) -> bool:
        success = last_success.get((span.parent_span_id, span.name))
        return success is not None and success >= _end(span)

    tops = {span_id for span_id, depth in shape.order if depth == 0}
    failed_children = defaultdict(list)
    for span in errors.values():
        if span.span_id not in tops:
            failed_children[span.parent_span_id].append(span)

    decisive = tops | _outermost(agents, shape)
    candidates = [span for span in errors.values() if span.span_id in decisive and span.parent_span_id not in errors]
    candidates = candidates or [span for span in errors.values() if span.span_id in tops]
    path: list[Span] = []
    while candidates := [span for span in candidates if not retried(span)]:
        path.append(max(candidates, key=_end))
        candidates = failed_children[path[-1].span_id]

    on_path = {span.span_id for span in path}
    recovered = [span for span_id, span in errors.items() if span_id not in on_path and not failed_children[span_id]]
    return Failure(path[-1] if path else None, path, recovered)


def _end(span: Span) -> datetime:
    return span.ended_at or span.started_at


def _outermost(agents: set[str], shape: Outline) -> set[str]:
    found, agent_depth = set(), None
    for span_id, depth in shape.order:
        if agent_depth is None or depth <= agent_depth:
            agent_depth = depth if span_id in agents else None
            if span_id in agents:
                found.add(span_id)
    return found
