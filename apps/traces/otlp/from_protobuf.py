"""Decodes OTLP's binary encoding."""

import base64
import functools
import math
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from apps.core.errors import Invalid
from apps.traces.otlp import counting
from apps.traces.otlp.wire import MAX_ATTRIBUTES, MAX_DEPTH, TOO_DEEP, Batch, WireSpan, source, trim_resource

_ERROR = trace_pb2.Status.STATUS_CODE_ERROR


def decode(body: bytes) -> Batch:
    request_type, span_type = _lenient_types()
    counting.check_protobuf(body, request_type)
    try:
        request = request_type.FromString(body)
    except DecodeError as error:
        raise Invalid("The body is not an OTLP trace request in protobuf.") from error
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


@functools.cache
def _lenient_types() -> tuple[Any, Any]:
    """OTLP's own schema, with text and spans left as bytes.

    The stock classes refuse a whole batch for one broken character or one broken span.
    """
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in [each for outer in file.message_type for each in (outer, *outer.nested_type)]:
            for field in message.field:
                if field.type == field.TYPE_STRING or (message.name, field.name) == ("ScopeSpans", "spans"):
                    field.type = field.TYPE_BYTES
                    field.ClearField("type_name")
        pool.Add(file)

    def named(name: str) -> Any:
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"opentelemetry.proto.trace.v1.{name}"))

    return named("TracesData"), named("Span")  # TracesData and the export request are the same on the wire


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
