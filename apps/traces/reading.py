"""Spans, traces and ingested usage, for the API and the pages. Each read follows an index."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet, Sum

from apps.core.errors import NotFound
from apps.core.local_dates import LocalDate
from apps.core.text import clip, storable
from apps.llm.usage import Usage
from apps.privacy import confidential
from apps.privacy.confidential import HIDDEN
from apps.traces import logs
from apps.traces.models import (
    LABEL_LENGTH,
    USAGE_COLUMNS,
    HourlyUsage,
    ObservedRole,
    Span,
    SpanPayload,
    Trace,
    TraceSession,
)
from apps.traces.otlp import conventions
from apps.traces.records import Kind, Status
from apps.traces.store.sql import chunks
from apps.traces.store.summaries import TOTAL_COLUMNS

# How the attributes of our spans begin that say nothing of a run's content.
_PLAIN_ATTRIBUTES = (
    *("gen_ai.operation.", "gen_ai.provider.", "gen_ai.agent.", "gen_ai.conversation.id", "gen_ai.usage."),
    *("gen_ai.request.model", "gen_ai.request.max_tokens", "gen_ai.response.", "gen_ai.transfer.target.name"),
    *("gen_ai.tool.name", "gen_ai.tool.call.id", "gen_ai.evaluation.score."),
    *("gen_ai.memory.record.count", "anthropic.request.id", "error.type"),
    *("fleetdash.run.id", "fleetdash.run.status", "fleetdash.run.trigger", "fleetdash.purpose", "fleetdash.simulated"),
    *("fleetdash.budget.", "fleetdash.queue.", "fleetdash.memory.", "fleetdash.usage.", "fleetdash.replay."),
    *("fleetdash.hook.name", "fleetdash.hook.event", "fleetdash.hook.decision", "fleetdash.fallback_for"),
    *("fleetdash.approval.id", "fleetdash.approval.kind", "fleetdash.approval.status"),
    *("fleetdash.handoff.id", "fleetdash.handoff.contract", "fleetdash.handoff.status", "fleetdash.handoff.item_count"),
)


@dataclass(frozen=True, slots=True)
class Detail:
    span: Span
    attributes: dict[str, Any]
    links: list[tuple[str, str]]  # (trace id, span id)
    otlp: dict[str, Any]
    error: str  # whole, where the span's own is clipped
    expired: bool
    caller: "Detail | None" = None  # the tool call that started a sub-agent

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
    """The spans are of one fleet, unless all are ours."""
    for chunk in chunks(list(spans)):
        for detail in _with_callers(_with_logs(_stored_details(chunk))):
            yield _without_content(detail) if confidential.hides(detail.span) else detail


def _without_content(detail: Detail) -> Detail:
    """Of a span from elsewhere, even the names of the attributes may be anything."""
    ours = detail.attributes.items() if detail.span.run_id else ()
    attributes = {name: value if name.startswith(_PLAIN_ATTRIBUTES) else HIDDEN for name, value in ours}
    return replace(detail, attributes=attributes, otlp={}, error=detail.span.error, caller=None)


def _stored_details(spans: Sequence[Span]) -> list[Detail]:
    bodies = dict(SpanPayload.objects.filter(pk__in=[span.pk for span in spans]).values_list("pk", "body"))
    details = []
    for span in spans:
        payload = json.loads(bodies.get(span.pk, "{}"))
        detail = Detail(
            span=span,
            attributes=payload.get("attributes", {}),
            links=[(trace_id, span_id) for trace_id, span_id in payload.get("links", [])],
            otlp=payload.get("otlp", {}),
            error=payload.get("error", span.error),
            expired=span.pk not in bodies,
        )
        details.append(detail)
    return details


def _with_logs(details: list[Detail]) -> list[Detail]:
    addresses = {
        it.span.pk: logs.addresses_of(it.span.trace_id, it.span.span_id, it.span.name, it.attributes)
        for it in details
        if not it.span.run_id and not it.expired
    }
    logged = logs.events_of(details[0].span.fleet_id, addresses) if addresses else {}
    for detail in details:
        if events := logged.get(detail.span.pk):
            detail.otlp["events"] = detail.events + events
    return details


def _with_callers(details: list[Detail]) -> list[Detail]:
    """Claude's sub-agents have their task, and often their answer, on the tool call above them."""
    sub_agents = [detail.span for detail in details if _is_claudes_sub_agent(detail.span)]
    if not sub_agents:
        return details
    tools = Span.objects.filter(
        fleet_id=sub_agents[0].fleet_id,
        trace_id__in={span.trace_id for span in sub_agents},
        span_id__in={span.parent_span_id for span in sub_agents},
        kind=Kind.TOOL,
    )
    callers = {(it.span.trace_id, it.span.span_id): it for it in _with_logs(_stored_details(list(tools)))}
    return [
        replace(it, caller=callers.get((it.span.trace_id, it.span.parent_span_id))) if it.span in sub_agents else it
        for it in details
    ]


def _is_claudes_sub_agent(span: Span) -> bool:
    is_nameless = span.name == conventions.TOOL_EXECUTION or span.stated_role in conventions.DELEGATING_TOOLS
    return span.kind == Kind.AGENT and is_nameless


def in_session(fleet_id: int, session: str) -> Q:
    """For a query of traces."""
    sessions = TraceSession.objects.filter(fleet_id=fleet_id, session=clip(storable(session), LABEL_LENGTH))
    return Q(trace_id__in=sessions.values("trace_id"))


def with_role(fleet_id: int, role: str) -> Q:
    """For a query of traces."""
    return Q(Exists(Span.objects.filter(fleet_id=fleet_id, trace_id=OuterRef("trace_id"), role=storable(role))))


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
