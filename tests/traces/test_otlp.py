import gzip
import json

import pytest
from django.db import OperationalError, connection
from google.rpc.status_pb2 import Status
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span as ProtobufSpan

from apps.fleets.models import Fleet
from apps.llm.usage import Usage
from apps.traces.models import Span
from apps.traces.otlp.export import trace_as_json, trace_as_protobuf
from apps.traces.otlp.receive import JSON, MAX_BYTES, PROTOBUF, ingest
from apps.traces.otlp.wire import MAX_SPANS, TOO_DEEP
from apps.traces.reading import span_detail
from tests.traces.spans import TRACE, sid, summary

NOW = 1_772_442_000 * 10**9
seeded = settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def span(number, attributes=None, **fields):
    def typed(value):
        return value if isinstance(value, dict) else {"intValue" if isinstance(value, int) else "stringValue": value}

    pairs = [{"key": key, "value": typed(value)} for key, value in (attributes or {}).items()]
    times = {"startTimeUnixNano": str(NOW), "endTimeUnixNano": NOW + 10**9}
    return {"traceId": TRACE.upper(), "spanId": sid(number), "name": "step", "attributes": pairs, **times, **fields}


def body(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def binary(*names):
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for number, name in enumerate(names, 1):
        ids = {"trace_id": bytes.fromhex(TRACE), "span_id": bytes.fromhex(sid(number))}
        spans.add(name=name, start_time_unix_nano=NOW, **ids).attributes.add(key="n").value.int_value = number
    return request.SerializeToString()


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"gen_ai.usage.input_tokens": {"intValue": "25"}, "gen_ai.usage.prompt_tokens": 25}, Usage(25)),
        ({"gen_ai.usage.input_tokens": 9000, "gen_ai.usage.cache_read.input_tokens": 8000}, Usage(1000, 8000)),
        ({"input_tokens": 4, "cache_read_tokens": 2, "cache_creation_tokens": 1}, Usage(4, 2, 1)),
        ({"llm.token_count.prompt": "12", "llm.token_count.completion": 3}, Usage(12, output=3)),
        ({"ai.usage.promptTokens": 10**30, "ai.usage.completionTokens": 3}, Usage(output=3)),
        ({"gen_ai.usage.input_tokens": -5, "gen_ai.usage.output_tokens": {"doubleValue": "NaN"}}, Usage()),
    ],
)
def test_usage_in_each_convention(fleet_id, attributes, expected):
    ingest(fleet_id, body(span(1, attributes)), JSON)
    assert summary(fleet_id).usage == expected


@pytest.mark.parametrize(
    ("attributes", "kind", "role"),
    [
        ({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "ada"}, "agent", "ada"),
        ({"openinference.span.kind": "LLM"}, "model", ""),
        ({"traceloop.span.kind": "agent", "traceloop.entity.name": "ada"}, "agent", "ada"),
        ({"ai.operationId": "ai.toolCall"}, "tool", ""),
        ({"http.method": "GET"}, "other", ""),
    ],
)
def test_kinds_and_roles(fleet_id, attributes, kind, role):
    ingest(fleet_id, body(span(1, attributes)), JSON)
    assert Span.objects.values_list("kind", "role").get() == (kind, role)


def test_the_answer_is_in_the_requests_encoding(fleet_id):
    first = ingest(fleet_id, gzip.compress(binary("one")), PROTOBUF, "gzip")
    second = ingest(fleet_id, body(span(2)).decode().encode("utf-16"), "Application/JSON; charset=UTF-16")
    assert (first.status, first.content_type, first.body) == (200, PROTOBUF, b"")
    assert (second.status, second.content_type, second.body) == (200, JSON, b"{}")
    assert summary(fleet_id).span_count == 2
    assert "protobuf" in Status.FromString(ingest(fleet_id, b"\xff", PROTOBUF).body).message


def test_awkward_values_are_replaced_and_nothing_else_is_lost(fleet_id, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_KEY", "hunter2000")
    deep = {"stringValue": "bottom"}
    for _ in range(100):
        deep = {"arrayValue": {"values": [deep]}}
    ingest(fleet_id, binary("half XX").replace(b"XX", b"\xf0\x9f"), PROTOBUF)
    ingest(fleet_id, body(span(2, {"a\x00": "half \ud83e hunter2000", "deep": deep}, name="a\x00b")), JSON)

    assert set(Span.objects.values_list("name", flat=True)) == {"half \ufffd", "a\ufffdb"}
    attributes = span_detail(fleet_id, TRACE, sid(2)).attributes
    assert attributes["a\ufffd"] == "half \ufffd ${KEY}"
    assert TOO_DEEP in str(attributes["deep"])


@pytest.mark.parametrize(
    "bad", [span(2, spanId="xyz"), span(2, traceId="0" * 32), span(2, startTimeUnixNano=10**30), span(2, name=[]), 7]
)
def test_a_bad_span_is_rejected_alone(fleet_id, bad):
    answer = ingest(fleet_id, body(span(1), bad), JSON)
    assert (answer.status, json.loads(answer.body)["partialSuccess"]["rejectedSpans"]) == (200, "1")
    assert summary(fleet_id).span_count == 1


@pytest.mark.parametrize(
    ("status", "make", "content_type", "encoding"),
    [
        (200, bytes, PROTOBUF, ""),
        (400, lambda: b"{not json", JSON, ""),
        (400, lambda: b"[" * 100_000, JSON, ""),
        (400, lambda: b'{"resourceSpans": 1}', JSON, ""),
        (400, lambda: gzip.compress(body())[:-9], JSON, "gzip"),
        (413, lambda: gzip.compress(bytes(2**20)) * (MAX_BYTES // 2**20 + 1) + b"never read", PROTOBUF, "gzip"),
        (413, lambda: body(*[{}] * (MAX_SPANS + 1)), JSON, ""),
        (415, body, "text/plain", ""),
        (415, body, JSON, "br"),
    ],
)
def test_statuses(fleet_id, status, make, content_type, encoding):
    assert ingest(fleet_id, make(), content_type, encoding).status == status


@pytest.mark.django_db(transaction=True)
def test_a_database_fault_is_a_503_and_the_retry_counts_once(fleet_id):
    def fail_late(execute, sql, *arguments):
        if "traces_hourlyusage" in sql:
            raise OperationalError("the database went away")
        return execute(sql, *arguments)

    batch = body(span(1, {"gen_ai.usage.input_tokens": 5}))
    with connection.execute_wrapper(fail_late):
        assert ingest(fleet_id, batch, JSON).status == 503
    assert not Span.objects.exists()
    assert ingest(fleet_id, batch, JSON).status == 200
    assert summary(fleet_id).usage.input == 5


def test_an_exported_trace_reads_back_the_same(fleet_id):
    more = {
        "parentSpanId": sid(9),
        "status": {"code": 2, "message": "long " * 400},
        "events": [{"name": "retry", "timeUnixNano": NOW}],
        "links": [{"traceId": TRACE, "spanId": sid(5)}],
    }
    ingest(fleet_id, body(span(1, {"n": 1, "list": {"arrayValue": {"values": [{"boolValue": True}]}}}, **more)), JSON)
    original = span_detail(fleet_id, TRACE, sid(1))
    exports = {
        JSON: json.dumps(trace_as_json(fleet_id, TRACE)).encode(),
        PROTOBUF: trace_as_protobuf(fleet_id, TRACE).SerializeToString(),
    }
    for content_type, exported in exports.items():
        other = Fleet.objects.create(slug=content_type, definition={}).pk
        ingest(other, exported, content_type)
        copy = span_detail(other, TRACE, sid(1))
        assert (copy.attributes, copy.links) == ({"n": 1, "list": [True]}, [(TRACE, sid(5))])
        assert (copy.events, copy.error, copy.span.parent_span_id) == (original.events, "long " * 400, sid(9))


@seeded
@given(st.integers(0, len(binary("one", "two")) - 1), st.binary(max_size=4))
def test_damaged_protobuf_is_never_our_fault(fleet_id, at, noise):
    good = binary("one", "two")
    assert ingest(fleet_id, good[:at] + noise + good[at + len(noise) :], PROTOBUF).status in (200, 400)


KEYS = st.sampled_from(["key", "value", "values", "intValue", "doubleValue", "stringValue", "arrayValue", "code"])
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@seeded
@given(st.sampled_from([*span(1), "status", "events", "links", "kind", "parentSpanId"]), ANY_JSON)
def test_no_value_in_a_span_costs_the_batch(fleet_id, key, value):
    assert ingest(fleet_id, body(span(1) | {key: value}), JSON).status == 200


@pytest.mark.parametrize("encoding", [JSON, PROTOBUF])
def test_of_too_many_events_the_first_and_last_are_kept(fleet_id, encoding):
    events = [{"name": "first"}, *[{}] * 5000, {"name": "last"}]
    request = ExportTraceServiceRequest.FromString(binary("step"))
    request.resource_spans[0].scope_spans[0].spans[0].MergeFrom(ProtobufSpan(events=events))
    sent = body(span(1, events=events)) if encoding == JSON else request.SerializeToString()
    assert ingest(fleet_id, sent, encoding).status == 200
    [stored] = trace_as_protobuf(fleet_id, TRACE).resource_spans[0].scope_spans[0].spans
    assert (len(stored.events), stored.events[0].name, stored.events[-1].name) == (1000, "first", "last")
    assert {pair.key: pair.value.int_value for pair in stored.attributes}["otel.dropped_events_count"] == 4002


def test_too_many_events_in_a_request(fleet_id, monkeypatch):
    monkeypatch.setattr("apps.traces.otlp.wire.MAX_EVENTS_IN_A_REQUEST", 5)
    response = ingest(fleet_id, body(span(1, events=[{}] * 3), span(2, links=[{}] * 3)), JSON)
    assert (response.status, Span.objects.count()) == (413, 0)


@pytest.mark.parametrize("encoding", [JSON, PROTOBUF])
@pytest.mark.parametrize(
    ("events", "name", "status"), [(1, '\\",[{' * 500, 200), (200, "", 413)], ids=["text", "values"]
)
def test_a_body_with_too_many_values_is_not_parsed(fleet_id, monkeypatch, encoding, events, name, status):
    monkeypatch.setattr("apps.traces.otlp.counting.MAX_JSON_MARKS", 100)
    monkeypatch.setattr("apps.traces.otlp.counting.MAX_PROTOBUF_FIELDS", 100)
    inner = [{"name": name, "attributes": [{}] * events}]
    request = ExportTraceServiceRequest.FromString(binary("step"))
    request.resource_spans[0].scope_spans[0].spans[0].MergeFrom(ProtobufSpan(events=inner))
    sent = body(span(1, events=inner)) if encoding == JSON else request.SerializeToString()
    assert ingest(fleet_id, sent, encoding).status == status
