"""Decodes OTLP's JSON encoding, whose ids are hex: protobuf's own parser would read them as base64."""

import json
from collections.abc import Iterator
from typing import Any, TypeVar

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from apps.core.errors import Invalid
from apps.traces.otlp import counting
from apps.traces.otlp.wire import (
    MAX_ATTRIBUTES,
    MAX_DEPTH,
    TOO_DEEP,
    BadSpan,
    Batch,
    WireLog,
    WireSpan,
    source,
    trim_resource,
)

T = TypeVar("T")

_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "text"}
_METRIC_KINDS = ("gauge", "sum", "histogram", "exponentialHistogram", "summary")
_KINDS = {spelling: number for name, number in Span.SpanKind.items() for spelling in (name, str(number))}


def decode(body: bytes, charset: str) -> Batch:
    request = _parse(body, charset)
    try:
        return _batch(request)
    except BadSpan as error:
        raise Invalid(f"The body is not an OTLP trace request: {error}.") from error


def decode_logs(body: bytes, charset: str) -> Batch:
    batch = Batch()
    try:
        for record in _leaves(_parse(body, charset), "resourceLogs", "scopeLogs", "logRecords"):
            batch.make_room(1)
            try:
                batch.logs.append(_log(record))
            except BadSpan as error:
                batch.rejections.append(str(error))
    except BadSpan as error:
        raise Invalid(f"The body is not an OTLP logs request: {error}.") from error
    return batch


def count_data_points(body: bytes, charset: str) -> int:
    try:
        metrics = _leaves(_parse(body, charset), "resourceMetrics", "scopeMetrics", "metrics")
        kinds = (_field(metric, kind, dict) for metric in metrics for kind in _METRIC_KINDS)
        return sum(len(_field(kind, "dataPoints", list)) for kind in kinds)
    except BadSpan as error:
        raise Invalid(f"The body is not an OTLP metrics request: {error}.") from error


def _parse(body: bytes, charset: str) -> Any:
    if not body:
        return {}
    try:
        text = body.decode(charset, "replace").removeprefix("\ufeff")
        counting.check_json(text)
        return json.loads(text, strict=False)
    except RecursionError as error:
        raise Invalid("The body is nested too deeply.") from error
    except (ValueError, LookupError) as error:
        raise Invalid(f"The body cannot be read as JSON: {error}.") from error


def _leaves(holder: Any, key: str, *further: str) -> Iterator[Any]:
    for item in _field(holder, key, list):
        yield from _leaves(item, *further) if further else [item]


def _batch(request: Any) -> Batch:
    batch = Batch()
    for group in _field(request, "resourceSpans", list):
        resource = trim_resource(_pairs(_field(_field(group, "resource", dict), "attributes", list)))
        for scoped in _field(group, "scopeSpans", list):
            scope, spans = _field(scoped, "scope", dict), _field(scoped, "spans", list)
            batch.make_room(len(spans))
            origin = source(resource, _field(scope, "name", str), _field(scope, "version", str))
            for span in spans:
                try:
                    batch.spans.append(_span(span, origin, batch))
                except BadSpan as error:
                    batch.rejections.append(str(error))
    return batch


def _span(span: Any, origin: dict[str, Any], batch: Batch) -> WireSpan:
    status = _field(span, "status", dict)
    attributes = _pairs(_field(span, "attributes", list))
    return WireSpan(
        *_ids(span),
        parent_span_id=_field(span, "parentSpanId", str).lower(),
        name=_field(span, "name", str),
        kind=_KINDS.get(str(span.get("kind")), 0),
        start_ns=_time(span, "startTimeUnixNano"),
        end_ns=_time(span, "endTimeUnixNano"),
        failed=status.get("code") in (2, "2", "STATUS_CODE_ERROR"),
        message=_field(status, "message", str),
        attributes=attributes,
        events=[_event(event) for event in batch.keep("events", _field(span, "events", list), attributes)],
        links=[_ids(link) for link in batch.keep("links", _field(span, "links", list), attributes)],
        source=origin,
    )


def _log(record: Any) -> WireLog:
    return WireLog(
        *_ids(record),
        event_name=_field(record, "eventName", str),
        time_ns=_time(record, "timeUnixNano") or _time(record, "observedTimeUnixNano"),
        body=_value(_field(record, "body", dict), 0),
        attributes=_pairs(_field(record, "attributes", list)),
    )


def _ids(holder: Any) -> tuple[str, str]:
    return _field(holder, "traceId", str).lower(), _field(holder, "spanId", str).lower()


def _event(event: Any) -> dict[str, Any]:
    return {
        "name": _field(event, "name", str),
        "time_ns": _time(event, "timeUnixNano"),
        "attributes": _pairs(_field(event, "attributes", list)),
    }


def _field(holder: Any, key: str, expected: type[T]) -> T:
    if not isinstance(holder, dict):
        raise BadSpan(f"what should hold {key} is not an object")
    value = holder.get(key)
    if value is None:
        return expected()
    if not isinstance(value, expected):
        raise BadSpan(f"{key} is not {_TYPE_NAMES[expected]}")
    return value


def _time(holder: dict[str, Any], key: str) -> int:
    nanoseconds = _number(int, holder.get(key) or 0)
    if not isinstance(nanoseconds, int) or not 0 <= nanoseconds < 2**64:
        raise BadSpan(f"{key} is not a time in nanoseconds")
    return nanoseconds


def _number(convert: type[int] | type[float], value: Any) -> Any:
    """Numbers come as numbers or as text. What is neither is kept as text."""
    try:
        return convert(value)
    except (TypeError, ValueError, OverflowError):
        return value if isinstance(value, str) else None


def _pairs(pairs: list[Any], depth: int = 0) -> dict[str, Any]:
    return {_field(pair, "key", str): _value(_field(pair, "value", dict), depth) for pair in pairs[:MAX_ATTRIBUTES]}


def _value(value: Any, depth: int) -> Any:
    if not isinstance(value, dict):
        raise BadSpan("an attribute's value is not an object")
    for key, item in value.items():
        match key:
            case _ if item is None:
                continue
            case "stringValue" | "bytesValue" | "boolValue":
                return None if isinstance(item, dict | list) else item
            case "intValue":
                return _number(int, item)
            case "doubleValue":
                return _number(float, item)
            case "arrayValue" | "kvlistValue" if depth >= MAX_DEPTH:
                return TOO_DEEP
            case "arrayValue":
                return [_value(each, depth + 1) for each in _field(item, "values", list)]
            case "kvlistValue":
                return _pairs(_field(item, "values", list), depth + 1)
    return None
