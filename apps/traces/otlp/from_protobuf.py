"""Decodes OTLP's binary encoding."""

import base64
import functools
import math
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from apps.core.errors import Invalid
from apps.traces.otlp import counting
from apps.traces.otlp.wire import MAX_ATTRIBUTES, MAX_DEPTH, TOO_DEEP, Batch, WireLog, WireSpan, source, trim_resource

_ERROR = trace_pb2.Status.STATUS_CODE_ERROR
_DECODED_SINGLY = (("ScopeSpans", "spans"), ("ScopeLogs", "log_records"))


def decode(body: bytes) -> Batch:
    request, span_type = _parse(body, "trace.v1.TracesData", "trace"), _lenient_type("trace.v1.Span")
    batch = Batch()
    for group in request.resource_spans:
        resource = trim_resource(_pairs(group.resource.attributes))
        for scoped in group.scope_spans:
            batch.make_room(len(scoped.spans))
            origin = source(resource, _text(scoped.scope.name), _text(scoped.scope.version))
            for encoded in scoped.spans:
                counting.check_protobuf(encoded, span_type)
                try:
                    batch.spans.append(_span(span_type.FromString(encoded), origin, batch))
                except DecodeError:
                    batch.rejections.append("it is corrupt, or nested too deeply")
    return batch


def decode_logs(body: bytes) -> Batch:
    request, record_type = _parse(body, "logs.v1.LogsData", "logs"), _lenient_type("logs.v1.LogRecord")
    batch = Batch()
    for scoped in (scoped for group in request.resource_logs for scoped in group.scope_logs):
        batch.make_room(len(scoped.log_records))
        for encoded in scoped.log_records:
            counting.check_protobuf(encoded, record_type)
            try:
                batch.logs.append(_log(record_type.FromString(encoded)))
            except DecodeError:
                batch.rejections.append("it is corrupt, or nested too deeply")
    return batch


def count_data_points(body: bytes) -> int:
    groups = _parse(body, "metrics.v1.MetricsData", "metrics").resource_metrics
    metrics = (metric for group in groups for scoped in group.scope_metrics for metric in scoped.metrics)
    return sum(len(getattr(metric, kind).data_points) for metric in metrics if (kind := metric.WhichOneof("data")))


def _parse(body: bytes, type_name: str, signal: str) -> Any:
    """A signal's `...Data` and its export request are the same on the wire."""
    request_type = _lenient_type(type_name)
    counting.check_protobuf(body, request_type)
    try:
        return request_type.FromString(body)
    except DecodeError as error:
        raise Invalid(f"The body is not an OTLP {signal} request in protobuf.") from error


def _lenient_type(name: str) -> Any:
    return message_factory.GetMessageClass(_lenient_schema().FindMessageTypeByName(f"opentelemetry.proto.{name}"))


@functools.cache
def _lenient_schema() -> Any:
    """OTLP's own schema, with text, spans and log records left as bytes.

    The stock classes refuse a whole batch for one broken character or one broken span.
    """
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2, metrics_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in [each for outer in file.message_type for each in (outer, *outer.nested_type)]:
            for field in message.field:
                if field.type == field.TYPE_STRING or (message.name, field.name) in _DECODED_SINGLY:
                    field.type = field.TYPE_BYTES
                    field.ClearField("type_name")
        pool.Add(file)
    return pool


def _span(span: Any, origin: dict[str, Any], batch: Batch) -> WireSpan:
    status, events, links = span.status, span.events, span.links
    attributes = _pairs(span.attributes)
    if events or links:
        events, links = batch.keep("events", events, attributes), batch.keep("links", links, attributes)
    return WireSpan(
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_span_id=span.parent_span_id.hex(),
        name=_text(span.name),
        kind=span.kind,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        failed=status.code == _ERROR,
        message=_text(status.message),
        attributes=attributes,
        events=[_event(event) for event in events] if events else [],
        links=[(link.trace_id.hex(), link.span_id.hex()) for link in links] if links else [],
        source=origin,
    )


def _log(record: Any) -> WireLog:
    return WireLog(
        trace_id=record.trace_id.hex(),
        span_id=record.span_id.hex(),
        event_name=_text(record.event_name),
        time_ns=record.time_unix_nano or record.observed_time_unix_nano,
        body=_value(record.body, 0),
        attributes=_pairs(record.attributes),
    )


def _event(event: Any) -> dict[str, Any]:
    return {"name": _text(event.name), "time_ns": event.time_unix_nano, "attributes": _pairs(event.attributes)}


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "replace")


def _pairs(pairs: Any, depth: int = 0) -> dict[str, Any]:
    return {pair.key.decode("utf-8", "replace"): _value(pair.value, depth) for pair in pairs[:MAX_ATTRIBUTES]}


def _value(value: Any, depth: int) -> Any:
    if text := value.string_value:
        return text.decode("utf-8", "replace")
    match value.WhichOneof("value"):
        case "int_value":
            return value.int_value
        case "string_value":
            return ""
        case "bool_value":
            return value.bool_value
        case "double_value":
            return value.double_value if math.isfinite(value.double_value) else None
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "array_value" | "kvlist_value" if depth >= MAX_DEPTH:
            return TOO_DEEP
        case "array_value":
            return [_value(item, depth + 1) for item in value.array_value.values]
        case "kvlist_value":
            return _pairs(value.kvlist_value.values, depth + 1)
    return None
