"""Spans, traces and ingested usage, for the API and the pages. Each read follows an index."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import TruncDate

from apps.core.errors import NotFound
from apps.core.text import storable
from apps.llm.usage import Usage
from apps.traces.models import USAGE_COLUMNS, HourlyUsage, ObservedRole, Span, SpanPayload, Trace
from apps.traces.otlp import conventions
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

    @property
    def input(self) -> Any:
        return self._first(conventions.INPUT_CONTENT)

    @property
    def output(self) -> Any:
        return self._first(conventions.OUTPUT_CONTENT)

    def _first(self, names: tuple[str, ...]) -> Any:
        return next((self.attributes[name] for name in names if name in self.attributes), None)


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


def recent_ingested_traces(
    fleet_id: int, *, failed_only: bool = False, before: Trace | None = None, limit: int = 50
) -> list[Trace]:
    """Newest first. For the next page, pass this page's last trace as `before`."""
    # SQLite seeks an index on `ingested IN (1)`, but not on the bare `ingested` that `=True` compiles to.
    traces = Trace.objects.filter(fleet_id=fleet_id, ingested__in=[True])
    if failed_only:
        traces = Trace.objects.filter(fleet_id=fleet_id, ingested=True, status=Status.ERROR)
    if before:
        traces = traces.filter(
            Q(started_at__lt=before.started_at) | Q(pk__lt=before.pk), started_at__lte=before.started_at
        )
    return list(traces.order_by("-started_at", "-pk")[:limit])


def observed_roles(fleet_id: int, *, limit: int = 100) -> list[ObservedRole]:
    return list(ObservedRole.objects.filter(fleet_id=fleet_id).order_by("-last_seen_at", "name")[:limit])


def ingested_usage(
    fleet_id: int, *, since: datetime, until: datetime, by: Iterable[Literal["role", "model", "day"]], zone: tzinfo
) -> list[UsageRow]:
    """Totals of the hours that begin in [since, until), grouped as asked. `zone` says where days begin."""
    groups = list(by)
    hours = HourlyUsage.objects.filter(fleet_id=fleet_id, hour__gte=since, hour__lt=until, calls__gt=0)
    sums = (
        hours.annotate(day=TruncDate("hour", tzinfo=zone))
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
