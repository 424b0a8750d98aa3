from datetime import datetime
from typing import Any
from uuid import UUID

import ninja
from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from apps.api.access import actor, fleet_for, run_for
from apps.api.lists import Listing, Paging, listing
from apps.api.routes.runs import MAX_SEARCHED_SPANS, UsageOut
from apps.core.text import storable
from apps.erasure import chains
from apps.fleets.permissions import Action
from apps.observed import lookups
from apps.privacy import confidential
from apps.runs.models import Run
from apps.runs.serializers import usage
from apps.traces import reading, search
from apps.traces.models import Span, Trace
from apps.traces.records import Kind, Status

router = Router()


class SpanOut(Schema):
    trace_id: str
    span_id: str
    parent_span_id: str | None
    run_id: UUID | None
    name: str
    kind: Kind
    status: Status
    error: str | None
    role: str | None
    started_at: datetime
    duration_ms: float | None
    attributes: dict[str, Any]


class TraceOut(Schema):
    trace_id: str
    name: str
    span_count: int
    error_count: int
    started_at: datetime
    duration_ms: float
    usage: UsageOut


class TraceQuery(Paging):
    role: str = Field("", max_length=200)
    session: str = Field("", max_length=200)
    q: str = Field("", max_length=200)


@router.get("/runs/{run_id}/spans", response=Listing[SpanOut])
def list_run_spans(request: HttpRequest, run_id: str, query: Query[Paging]) -> Any:
    """The run's own spans. Its trace also holds those of its sub-agents and consumers."""
    run = run_for(request, run_id)
    spans = lookups.spans_of(run) if run.is_observed else reading.spans_of_run(run.id)
    return listing(spans, "started_at", query, describe_spans)


@router.get("/fleets/{fleet}/traces", response=Listing[TraceOut])
def list_traces(request: HttpRequest, fleet: str, query: Query[TraceQuery]) -> Any:
    """Newest first, the fleet's own and those from elsewhere. For its own, the session is a conversation's name."""
    found = fleet_for(request, fleet)
    replayed = found.runs.filter(trace_id=OuterRef("trace_id"), replay__isnull=False)
    traces = Trace.objects.filter(~Exists(replayed), fleet=found)
    if query.role:  # a run that was made from spans may have another name than their agent
        runs = found.runs.filter(trace_id=OuterRef("trace_id"), role__name=storable(query.role))
        traces = traces.filter(Q(Exists(runs)) | reading.with_role(found.pk, query.role))
    if query.session:
        turns = Run.objects.filter(conversation__fleet=found, conversation__name=storable(query.session))
        if (hidden := confidential.hidden_runs(found.pk)) is not None:  # a name may be made of the first message
            turns = turns.exclude(conversation__runs__in=hidden)
        traces = traces.filter(reading.in_session(found.pk, query.session) | Q(trace_id__in=turns.values("trace_id")))
    if query.q:
        spans = search.search_spans(found.pk, query.q, limit=MAX_SEARCHED_SPANS)
        traces = traces.filter(trace_id__in={span.trace_id for span in spans})
    return listing(traces, "-started_at", query, lambda rows: [_summarize(trace) for trace in rows])


@router.get("/fleets/{fleet}/traces/{trace_id}", response=TraceOut)
def get_trace(request: HttpRequest, fleet: str, trace_id: str) -> Any:
    return _summarize(reading.get_trace(fleet_for(request, fleet).pk, trace_id))


@router.delete("/fleets/{fleet}/traces/{trace_id}", response={204: None})
def delete_trace(request: HttpRequest, fleet: str, trace_id: str) -> Any:
    """With the runs in it, as deleting one of them would."""
    owned = fleet_for(request, fleet, Action.MANAGE)
    chains.delete(owned, reading.get_trace(owned.pk, trace_id).trace_id, actor=actor(request))
    return ninja.Status(204, None)


@router.get("/fleets/{fleet}/traces/{trace_id}/spans", response=Listing[SpanOut])
def list_trace_spans(request: HttpRequest, fleet: str, trace_id: str, query: Query[Paging]) -> Any:
    trace = reading.get_trace(fleet_for(request, fleet).pk, trace_id)
    return listing(reading.spans_of_trace(trace.fleet_id, trace.trace_id), "started_at", query, describe_spans)


def _summarize(trace: Trace) -> dict[str, Any]:
    fields = {name: getattr(trace, name) for name in TraceOut.model_fields}
    return fields | {"usage": usage((trace.usage.input, trace.output, trace.cost))}


def describe_spans(spans: list[Span]) -> list[dict[str, Any]]:
    return [
        {name: getattr(detail.span, name) for name in SpanOut.model_fields if name != "attributes"}
        | {name: getattr(detail.span, name) or None for name in ("parent_span_id", "error", "role")}
        | {"attributes": detail.attributes}
        for detail in reading.details_of(spans)
    ]
