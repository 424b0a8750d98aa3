"""OTLP/HTTP without the HTTP: a request's body in, the protocol's answer out."""

import gzip
import io
import json
import logging
import zlib
from dataclasses import dataclass
from typing import Literal

from django.utils.http import parse_header_parameters
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2  # type: ignore[import-untyped]
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from apps.core.errors import Invalid, Refused, TooLarge
from apps.core.text import clip, storable
from apps.llm.prices import BatchPrices
from apps.traces import logs
from apps.traces.otlp import from_json, from_protobuf
from apps.traces.otlp.mapping import to_log_record, to_record
from apps.traces.otlp.wire import BadSpan
from apps.traces.writer import write_spans

logger = logging.getLogger(__name__)

Signal = Literal["traces", "logs", "metrics"]

MAX_BYTES = 64 * 2**20
JSON = "application/json"
PROTOBUF = "application/x-protobuf"

_RPC_CODES = {401: code_pb2.UNAUTHENTICATED, 403: code_pb2.PERMISSION_DENIED, 503: code_pb2.UNAVAILABLE}


class Unsupported(Invalid):
    http_status = 415


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    content_type: str
    body: bytes


@dataclass(frozen=True, slots=True)
class Body:
    data: bytes  # unpacked
    charset: str  # of JSON; blank for protobuf


def ingest(
    fleet_id: int, body: bytes, content_type: str, content_encoding: str = "", signal: Signal = "traces"
) -> Response:
    """Stores a batch. Call it outside a transaction, so that 200 means committed."""
    take = {"traces": _take_spans, "logs": _take_logs, "metrics": _decline_metrics}[signal]
    try:
        return _response(200, take(fleet_id, _read(body, content_type, content_encoding)), content_type)
    except Refused as error:
        return refusal(error.http_status, str(error), content_type)
    except Exception:  # an exporter drops its batch on a 500, and sends it again on a 503
        logger.exception("A batch of %s could not be stored.", signal)
        return refusal(503, "The batch could not be stored just now. Send it again.", content_type)


def _take_spans(fleet_id: int, body: Body) -> Message:
    batch = from_json.decode(body.data, body.charset) if body.charset else from_protobuf.decode(body.data)
    records, prices = [], BatchPrices()
    for span in batch.spans:
        try:
            records.append(to_record(span, prices))
        except BadSpan as error:
            batch.rejections.append(str(error))
    write_spans(fleet_id, records)

    response = ExportTraceServiceResponse()
    if batch.rejections:
        response.partial_success.rejected_spans = len(batch.rejections)
        response.partial_success.error_message = f"The first span was rejected because {batch.rejections[0]}."
    return response


def _take_logs(fleet_id: int, body: Body) -> Message:
    batch = from_json.decode_logs(body.data, body.charset) if body.charset else from_protobuf.decode_logs(body.data)
    records = []
    for log in batch.logs:
        try:
            records.append(to_log_record(log))
        except BadSpan as error:
            batch.rejections.append(str(error))
    logs.write(fleet_id, records)

    response = ExportLogsServiceResponse()
    if batch.rejections:
        response.partial_success.rejected_log_records = len(batch.rejections)
        response.partial_success.error_message = f"The first record was rejected because {batch.rejections[0]}."
    return response


def _decline_metrics(_fleet_id: int, body: Body) -> Message:
    """An exporter that has one address for all signals would log an error for each batch that got a 404."""
    response = ExportMetricsServiceResponse()
    response.partial_success.error_message = "fleetdash keeps no metrics. Set OTEL_METRICS_EXPORTER=none."
    if body.charset:
        response.partial_success.rejected_data_points = from_json.count_data_points(body.data, body.charset)
    else:
        response.partial_success.rejected_data_points = from_protobuf.count_data_points(body.data)
    return response


def refusal(status: int, message: str, content_type: str) -> Response:
    """An error as OTLP words it, in the request's encoding."""
    code = _RPC_CODES.get(status, code_pb2.INVALID_ARGUMENT)
    return _response(status, status_pb2.Status(code=code, message=clip(storable(message), 500)), content_type)


def _response(status: int, message: Message, content_type: str) -> Response:
    if _media_type(content_type) == PROTOBUF:
        return Response(status, PROTOBUF, message.SerializeToString())
    return Response(status, JSON, json.dumps(json_format.MessageToDict(message)).encode())


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _read(body: bytes, content_type: str, content_encoding: str) -> Body:
    media_type = _media_type(content_type)
    if media_type not in (JSON, PROTOBUF):
        raise Unsupported(f"Content-Type must be {PROTOBUF} or {JSON}, not {media_type!r}.")
    body = _unpack(body, content_encoding.strip().lower())
    if len(body) > MAX_BYTES:
        raise TooLarge(f"A request may be {MAX_BYTES // 2**20} MiB when unpacked. Send smaller batches.")
    if media_type == PROTOBUF:
        return Body(body, "")
    try:
        charset = parse_header_parameters(content_type)[1].get("charset") or "utf-8"
    except (ValueError, LookupError) as error:
        raise Unsupported("Content-Type has a parameter that cannot be read.") from error
    return Body(body, charset)


def _unpack(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "x-gzip"):
        raise Unsupported(f"Content-Encoding must be gzip or left out, not {encoding!r}.")
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as packed:
            return packed.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Invalid(f"The body is not valid gzip: {error}.") from error
