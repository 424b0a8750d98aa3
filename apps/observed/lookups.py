"""Between a run and its spans. A span from elsewhere carries no run's id, since a late span can move it to another."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import Q, QuerySet

from apps.fleets.models import Fleet
from apps.observed import outline
from apps.runs.models import Run, Step
from apps.runs.states import Trigger
from apps.traces.models import Span, Trace

MAX_LISTED_SPANS = 10_000


def spans_of(run: Run) -> QuerySet[Span]:
    """Its own, and its judges'. Those of its sub-agents are theirs."""
    trace = Trace.objects.filter(fleet=run.fleet, trace_id=run.trace_id).first()
    observed = run.role_version.spec.observed
    if trace is None or observed is None:
        return Span.objects.none()
    agents = {observed.agent or run.role.name: run.role.name} | run.fleet.spec.observed_agents  # it may be removed
    found = (each for each in outline.read(trace, agents).invocations if each.run_id == run.id)
    pks = [row.pk for invocation in found for row in invocation.members[:MAX_LISTED_SPANS]]
    return Span.objects.filter(Q(pk__in=pks) | Q(run_id=run.id))


def run_ids(fleet: Fleet, spans: Iterable[Span]) -> dict[int, UUID]:
    """By the span's key, for those that a run's rows name: its agent's, its tool calls, and most model calls."""
    by_place = {(span.trace_id, span.span_id): span.pk for span in spans}
    span_ids = {span_id for _, span_id in by_place}
    runs = fleet.runs.filter(trace_id__in={trace_id for trace_id, _ in by_place}, trigger=Trigger.OBSERVED)
    steps = Step.objects.filter(run__in=runs, span_id__in=span_ids).values_list("run__trace_id", "span_id", "run")
    own = runs.filter(span_id__in=span_ids).values_list("trace_id", "span_id", "id")
    return {by_place[trace, span]: run_id for trace, span, run_id in [*steps, *own] if (trace, span) in by_place}
