"""From a decoded span to a record, by the tables in `conventions`."""

import re
from datetime import timedelta
from typing import Any

from apps.core.text import storable
from apps.llm.quick_prices import BatchPrices
from apps.llm.usage import Usage
from apps.traces.models import LABEL_LENGTH
from apps.traces.otlp import conventions
from apps.traces.otlp.wire import BadSpan, WireSpan
from apps.traces.records import EPOCH, Kind, SpanRecord, Status

MAX_TOKENS = 10**9  # a larger count is a mistake, and would drown every total
LAST_NANOSECOND = 2**63 - 1  # in the year 2262

_is_trace_id = re.compile("(?!0{32})[0-9a-f]{32}").fullmatch
_is_span_id = re.compile("(?!0{16})[0-9a-f]{16}").fullmatch
_USAGE_NAMES = frozenset(conventions.INPUT_WITH_CACHE + conventions.INPUT_WITHOUT_CACHE + conventions.OUTPUT)


def to_record(span: WireSpan, prices: BatchPrices) -> SpanRecord:
    if not _is_trace_id(span.trace_id):
        raise BadSpan("its trace id is not 16 bytes (32 hex digits), or is all zeros")
    if not _is_span_id(span.span_id):
        raise BadSpan("its span id is not 8 bytes (16 hex digits), or is all zeros")
    if not 0 < (start_ns := span.start_ns or span.end_ns) <= LAST_NANOSECOND or span.end_ns > LAST_NANOSECOND:
        raise BadSpan("its times are missing, or out of range")

    usage = _usage(span)
    kind = _kind(span, usage)
    model = _text(span.attributes, conventions.MODEL_ON_A_MODEL_CALL if kind == Kind.MODEL else conventions.MODEL)
    model = model and storable(model)
    otlp = dict(span.source)
    if span.kind:
        otlp["kind"] = span.kind
    if span.events:
        otlp["events"] = span.events
    return SpanRecord(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_span_id=span.parent_span_id if _is_span_id(span.parent_span_id) else "",
        name=span.name or "unnamed",
        kind=kind,
        status=Status.ERROR if span.failed else Status.OK,
        started_at=EPOCH + timedelta(0, 0, start_ns // 1000),
        ended_at=EPOCH + timedelta(0, 0, max(start_ns, span.end_ns) // 1000),
        error=_error(span) if span.failed else "",
        role=_agent_name(span) if kind == Kind.AGENT else "",
        model=model,
        usage=usage,
        cost=prices.cost_of(model, usage) if usage and 0 < len(model) <= LABEL_LENGTH else None,
        attributes=span.attributes,
        links=[link for link in span.links if _is_trace_id(link[0]) and _is_span_id(link[1])],
        otlp=otlp,
    )


def _kind(span: WireSpan, usage: Usage | None) -> Kind:
    for name, kinds in conventions.KINDS.items():
        value = span.attributes.get(name)
        if isinstance(value, str) and (kind := kinds.get(value.lower())):
            return kind
    if kind := conventions.KINDS_BY_NAME.get(span.name):
        return kind
    return Kind.MODEL if usage or "gen_ai.request.model" in span.attributes else Kind.OTHER


def _agent_name(span: WireSpan) -> str:
    if name := _text(span.attributes, conventions.AGENT_NAME):
        return name
    if span.name.startswith("invoke_agent "):
        return span.name.removeprefix("invoke_agent ")
    return _text(span.source.get("resource", {}), ("service.name",)) or span.name


def _usage(span: WireSpan) -> Usage | None:
    found = span.attributes
    if _USAGE_NAMES.isdisjoint(found):
        found = _event(span, conventions.USAGE_EVENT)
        if not found:
            return None
    read, written = _count(found, conventions.CACHE_READ), _count(found, conventions.CACHE_WRITE)
    fresh = _count(found, conventions.INPUT_WITHOUT_CACHE)
    if not fresh:
        fresh = _count(found, conventions.INPUT_WITH_CACHE)
        if fresh >= read + written:  # a smaller figure cannot have included the cache, whatever its name says
            fresh -= read + written
    usage = Usage(fresh, read, written, 0, _count(found, conventions.OUTPUT))
    return usage if usage.total else None


def _error(span: WireSpan) -> str:
    told = span.message or _text(_event(span, "exception") | span.attributes, conventions.ERROR)
    codes = (f"HTTP {span.attributes[name]}" for name in conventions.HTTP_STATUS if name in span.attributes)
    return told or next(codes, "")


def _event(span: WireSpan, name: str) -> dict[str, Any]:
    for event in reversed(span.events):
        if event["name"] == name:
            return event["attributes"]
    return {}


def _text(attributes: dict[str, Any], names: tuple[str, ...]) -> str:
    for name in names:
        if (value := attributes.get(name)) and isinstance(value, str):
            return value
    return ""


def _count(attributes: dict[str, Any], names: tuple[str, ...]) -> int:
    for name in names:
        if name in attributes and not isinstance(attributes[name], bool):
            try:
                count = float(attributes[name])
            except (TypeError, ValueError, OverflowError):
                continue
            if 0 < count <= MAX_TOKENS:
                return int(count)
    return 0
