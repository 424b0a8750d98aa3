"""Spans, traces and ingested usage, for the API and the pages. Each read follows an index."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet, Sum

from apps.core.errors import NotFound
from apps.core.local_dates import LocalDate
from apps.core.text import storable
from apps.llm.usage import Usage
from apps.traces.models import USAGE_COLUMNS, HourlyUsage, ObservedRole, Span, SpanPayload, Trace
from apps.traces.records import Status
from apps.traces.store.sql import chunks
from apps.traces.store.summaries import TOTAL_COLUMNS


@dataclass(frozen=True, slots=True)
class Detail:
    span: Span
    attributes: dict[str, Any]
    links: list[tuple[str, str]]  # (trace id, span id)
    otlp: dict[str, Any]
    error: str  # whole, where the span's own is clipped
    expired: bool

    @property
    def events(self) -> list[dict[str, Any]]:
        return self.otlp.get("events", [])


@dataclass(frozen=True, slots=True)
class UsageRow:
    usage: Usage
    known_cost: Decimal
    calls: int
    unpriced_calls: int
    role: str = ""
    model: str = ""
    day: date | None = None


def get_trace(fleet_id: int, trace_id: str) -> Trace:
    if trace := Trace.objects.filter(fleet_id=fleet_id, trace_id=_id(trace_id)).first():
        return trace
    raise NotFound("This fleet has no trace with that id.")


def spans_of_trace(fleet_id: int, trace_id: str) -> QuerySet[Span]:
    return Span.objects.filter(fleet_id=fleet_id, trace_id=_id(trace_id)).order_by("started_at", "pk")


def scan_of_trace(trace: Trace) -> QuerySet[Span]:
    """For a query that has to look at every span of a trace, which may have tens of thousands."""
    spans = Span.objects.filter(fleet_id=trace.fleet_id, trace_id=trace.trace_id)
    # The index is in the order of random ids. By way of the keys, SQLite reads each page of the table once.
    return Span.objects.filter(pk__in=spans.values("pk")) if connection.vendor == "sqlite" else spans


def spans_by_id(trace: Trace, span_ids: Iterable[str]) -> dict[str, Span]:
    spans = Span.objects.filter(fleet_id=trace.fleet_id, trace_id=trace.trace_id)
    return {span.span_id: span for ids in chunks(list(span_ids)) for span in spans.filter(span_id__in=ids)}


def spans_of_run(run_id: UUID) -> QuerySet[Span]:
    return Span.objects.filter(run_id=run_id).order_by("started_at", "pk")


def span_detail(fleet_id: int, trace_id: str, span_id: str) -> Detail:
    for detail in details_of(spans_of_trace(fleet_id, trace_id).filter(span_id=_id(span_id))):
        return detail
    raise NotFound("This trace has no span with that id.")


def details_of(spans: Iterable[Span]) -> Iterator[Detail]:
    for chunk in chunks(list(spans)):
        bodies = dict(SpanPayload.objects.filter(pk__in=[span.pk for span in chunk]).values_list("pk", "body"))
        for span in chunk:
            payload = json.loads(bodies.get(span.pk, "{}"))
            yield Detail(
                span=span,
                attributes=payload.get("attributes", {}),
                links=[(trace_id, span_id) for trace_id, span_id in payload.get("links", [])],
                otlp=payload.get("otlp", {}),
                error=payload.get("error", span.error),
                expired=span.pk not in bodies,
            )


def ingested_traces(fleet_id: int, *, failed_only: bool = False) -> QuerySet[Trace]:
    """Newest first."""
    traces = Trace.objects.filter(fleet_id=fleet_id).order_by("-started_at", "-pk")
    # SQLite seeks an index on `ingested IN (1)`, but not on the bare `ingested` that `=True` compiles to.
    return traces.filter(ingested=True, status=Status.ERROR) if failed_only else traces.filter(ingested__in=[True])


def observed_roles(fleet_id: int, *, limit: int = 100) -> list[ObservedRole]:
    return list(ObservedRole.objects.filter(fleet_id=fleet_id).order_by("-last_seen_at", "name")[:limit])


def ingested_usage(
    fleet_id: int, *, since: datetime, until: datetime, by: Iterable[Literal["role", "model", "day"]], zone: tzinfo
) -> list[UsageRow]:
    """Totals of the hours that begin in [since, until), grouped as asked. `zone` says where days begin."""
    groups = list(by)
    hours = HourlyUsage.objects.filter(fleet_id=fleet_id, hour__gte=since, hour__lt=until, calls__gt=0)
    sums = (
        hours.annotate(day=LocalDate("hour", zone, since, until))
        .values("fleet_id", *groups)
        .annotate(**{f"sum_{column}": Sum(column) for column in TOTAL_COLUMNS})
        .order_by(*groups)
    )
    return [
        UsageRow(
            Usage(*(row[f"sum_{column}"] for column in USAGE_COLUMNS)),
            round(row["sum_known_cost"], 10),
            row["sum_calls"],
            row["sum_unpriced_calls"],
            **{group: row[group] for group in groups},
        )
        for row in sums
    ]


def _id(text: str) -> str:
    return storable(text).lower()
