"""Stored spans as an OTLP request, for a download or for another backend."""

import base64
import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from apps.core.text import as_text
from apps.traces.models import Span
from apps.traces.otlp.wire import MAX_DEPTH
from apps.traces.reading import Detail, details_of, spans_of_trace
from apps.traces.records import EPOCH, Kind, Status

OUR_RESOURCE = {"service.name": "fleetdash"}


def trace_as_protobuf(fleet_id: int, trace_id: str) -> ExportTraceServiceRequest:
    return spans_as_protobuf(spans_of_trace(fleet_id, trace_id))


def trace_as_json(fleet_id: int, trace_id: str) -> dict[str, Any]:
    return as_json(trace_as_protobuf(fleet_id, trace_id))


def spans_as_protobuf(spans: Iterable[Span], resource: dict[str, Any] | None = None) -> ExportTraceServiceRequest:
    """`resource` describes us. Ingested spans keep the resource that they came with."""
    request = ExportTraceServiceRequest()
    groups: dict[str, trace_pb2.ScopeSpans] = {}
    ours: dict[str, Any] = {"resource": OUR_RESOURCE | (resource or {}), "scope": "fleetdash"}
    for detail in details_of(spans):
        otlp = ours if detail.span.run_id else detail.otlp
        source = otlp.get("resource", {}), otlp.get("scope", ""), otlp.get("scope_version", "")
        if (key := json.dumps(source)) not in groups:
            group = request.resource_spans.add()
            _fill(group.resource.attributes, source[0])
            groups[key] = group.scope_spans.add(scope={"name": source[1], "version": source[2]})
        _describe(groups[key].spans.add(), detail)
    return request


def as_json(request: ExportTraceServiceRequest) -> dict[str, Any]:
    document = json_format.MessageToDict(request, use_integers_for_enums=True)
    for group in document.get("resourceSpans", []):
        for span in [span for scoped in group["scopeSpans"] for span in scoped["spans"]]:
            for holder in (span, *span.get("links", [])):
                for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
                    holder[key] = base64.b64decode(holder[key]).hex()
    return document


def _describe(out: trace_pb2.Span, detail: Detail) -> None:
    span = detail.span
    out.trace_id, out.span_id = bytes.fromhex(span.trace_id), bytes.fromhex(span.span_id)
    out.parent_span_id = bytes.fromhex(span.parent_span_id)
    out.name = span.name
    is_our_model_call = span.run_id and span.kind == Kind.MODEL
    out.kind = out.SPAN_KIND_CLIENT if is_our_model_call else detail.otlp.get("kind", out.SPAN_KIND_INTERNAL)
    out.start_time_unix_nano = _nanoseconds(span.started_at)
    out.end_time_unix_nano = _nanoseconds(span.ended_at or span.started_at)
    if span.status == Status.ERROR:
        out.status.code, out.status.message = trace_pb2.Status.STATUS_CODE_ERROR, detail.error
    _fill(out.attributes, detail.attributes)
    for event in detail.events:
        _fill(out.events.add(name=event["name"], time_unix_nano=event["time_ns"]).attributes, event["attributes"])
    for trace_id, span_id in detail.links:
        out.links.add(trace_id=bytes.fromhex(trace_id), span_id=bytes.fromhex(span_id))


def _nanoseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1) * 1000


def _fill(pairs: Any, attributes: dict[str, Any], depth: int = 0) -> None:
    for key, value in attributes.items():
        _set(pairs.add(key=key).value, value, depth)


def _set(out: AnyValue, value: Any, depth: int) -> None:
    match value:
        case None:
            out.SetInParent()
        case bool():
            out.bool_value = value
        case int() if -(2**63) <= value < 2**63:
            out.int_value = value
        case float():
            out.double_value = value
        case list() if depth < MAX_DEPTH:
            out.array_value.SetInParent()
            for item in value:
                _set(out.array_value.values.add(), item, depth + 1)
        case dict() if depth < MAX_DEPTH:
            out.kvlist_value.SetInParent()
            _fill(out.kvlist_value.values, value, depth + 1)
        case _:
            out.string_value = as_text(value)
