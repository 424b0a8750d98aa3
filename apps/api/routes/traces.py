from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Query, Router, Schema

from apps.api.access import fleet_for, run_for
from apps.api.lists import Listing, Paging, listing
from apps.api.routes.runs import UsageOut
from apps.runs.serializers import usage
from apps.traces import reading
from apps.traces.models import Span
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


@router.get("/runs/{run_id}/spans", response=Listing[SpanOut])
def list_run_spans(request: HttpRequest, run_id: str, query: Query[Paging]) -> Any:
    """The run's own spans. Its trace also holds those of its sub-agents and consumers."""
    return listing(reading.spans_of_run(run_for(request, run_id).id), "started_at", query, _describe)


@router.get("/fleets/{fleet}/traces/{trace_id}", response=TraceOut)
def get_trace(request: HttpRequest, fleet: str, trace_id: str) -> Any:
    trace = reading.get_trace(fleet_for(request, fleet).pk, trace_id)
    fields = {name: getattr(trace, name) for name in TraceOut.model_fields}
    return fields | {"usage": usage((trace.usage.input, trace.output, trace.cost))}


@router.get("/fleets/{fleet}/traces/{trace_id}/spans", response=Listing[SpanOut])
def list_trace_spans(request: HttpRequest, fleet: str, trace_id: str, query: Query[Paging]) -> Any:
    trace = reading.get_trace(fleet_for(request, fleet).pk, trace_id)
    return listing(reading.spans_of_trace(trace.fleet_id, trace.trace_id), "started_at", query, _describe)


def _describe(spans: list[Span]) -> list[dict[str, Any]]:
    return [
        {name: getattr(detail.span, name) for name in SpanOut.model_fields if name != "attributes"}
        | {name: getattr(detail.span, name) or None for name in ("parent_span_id", "error", "role")}
        | {"attributes": detail.attributes}
        for detail in reading.details_of(spans)
    ]
