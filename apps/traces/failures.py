"""Where an ingested trace's failure began."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max

from apps.traces.models import Span, Trace
from apps.traces.reading import scan_of_trace, spans_by_id
from apps.traces.records import Kind, Status
from apps.traces.store.sql import chunks
from apps.traces.tree import cached_by_revision, outline


@dataclass(frozen=True, slots=True)
class Failure:
    origin: Span | None  # None when the trace got over every error
    path: list[Span]  # the spans that the error passed through, from the outermost down to the origin
    recovered: list[Span]  # where each error that was set aside began


@cached_by_revision
def origin_of_failure(trace: Trace) -> Failure:
    """An error that is not recovered from climbs: the trace failed if it reached the top, or an outermost agent.

    From there, follow the failed child that ended last, unless a later span of the same name succeeded.
    """
    shape = outline(trace)
    if not shape.failed:
        return Failure(None, [], [])

    involved = spans_by_id(trace, shape.failed | shape.above_failure)
    branches = [(involved[span_id], depth) for span_id, depth in shape.order if span_id in involved]
    by_start = sorted(involved.values(), key=lambda span: (span.started_at, span.pk))
    errors = {span.span_id: span for span in by_start if span.span_id in shape.failed}
    last_success = _last_successes(trace, errors.values())

    def retried(span: Span) -> bool:
        success = last_success.get((span.parent_span_id, span.name))
        return success is not None and success >= _end(span)

    tops = {span.span_id for span, depth in branches if depth == 0}
    failed_children = defaultdict(list)
    for span in errors.values():
        if span.span_id not in tops:
            failed_children[span.parent_span_id].append(span)

    decisive = tops | _outermost_agents(branches)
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


def _last_successes(trace: Trace, errors: Collection[Span]) -> dict[tuple[str, str], datetime]:
    """By parent and name, when the last span began that succeeded where one of these failed."""
    found = {}
    for some in chunks(list({(span.parent_span_id, span.name) for span in errors})):
        parents, names = zip(*some, strict=True)
        successes = scan_of_trace(trace).filter(status=Status.OK, parent_span_id__in=parents, name__in=names)
        for parent, name, started_at in successes.values_list("parent_span_id", "name").annotate(Max("started_at")):
            found[parent, name] = started_at
    return found


def _outermost_agents(branches: list[tuple[Span, int]]) -> set[str]:
    found, agent_depth = set(), None
    for span, depth in branches:
        if agent_depth is None or depth <= agent_depth:
            agent_depth = depth if span.kind == Kind.AGENT else None
            if span.kind == Kind.AGENT:
                found.add(span.span_id)
    return found
