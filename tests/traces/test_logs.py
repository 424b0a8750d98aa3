"""Content that comes as log records, and metrics, which are not kept."""

import json
from datetime import timedelta

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics

from apps.fleets.models import Fleet
from apps.traces import content, retention
from apps.traces.models import SpanLog, TraceSession
from apps.traces.otlp.receive import JSON, PROTOBUF, ingest
from apps.traces.reading import span_detail
from apps.traces.search import search_spans
from tests.support import elsewhere
from tests.traces.exports import NOW, agent, chat, exchange, log, send, send_logs, span
from tests.traces.spans import START, TRACE, sid, summary

ASKED = log("gen_ai.user.message", body={"content": "Rain?"}, of=1)
ANSWERED = log("gen_ai.choice", body={"index": 0, "message": {"role": "assistant", "content": "Drizzle."}}, of=1)


@pytest.mark.parametrize("logs_first", [True, False])
def test_records_reach_their_span_and_its_search_whichever_comes_first(fleet_id, logs_first):
    steps = [lambda: send_logs(fleet_id, ASKED, ANSWERED), lambda: send(fleet_id, chat(1))]
    for step in steps if logs_first else steps[::-1]:
        step()
        found = search_spans(fleet_id, "drizzle")
    assert (exchange(fleet_id, 1), [each.span_id for each in found]) == (("Rain?", "Drizzle."), [sid(1)])


def test_a_batch_sent_again_adds_nothing_but_a_message_said_twice_stays(fleet_id):
    send(fleet_id, chat(1))
    for _ in range(2):
        send_logs(fleet_id, ASKED, ASKED)
    assert [message.text for message in content.sent(span_detail(fleet_id, TRACE, sid(1)))] == ["Rain?", "Rain?"]


def test_another_fleets_records_stay_there(fleet_id):
    send(fleet_id, chat(1))
    send_logs(Fleet.objects.create(slug="other", definition={}).pk, ASKED)
    assert exchange(fleet_id, 1) == (None, None)


def test_protobuf_with_structured_messages_and_a_broken_character(fleet_id, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_KEY", "hunter2000")
    request = ExportLogsServiceRequest()
    records = request.resource_logs.add().scope_logs.add().log_records
    ids = {"trace_id": bytes.fromhex(TRACE), "span_id": bytes.fromhex(sid(1))}
    record = records.add(event_name="gen_ai.client.inference.operation.details", observed_time_unix_nano=NOW, **ids)
    message = record.attributes.add(key="gen_ai.output.messages").value.array_value.values.add().kvlist_value
    message.values.add(key="content").value.string_value = "hunter2000 XX"
    records.add(**ids).body.string_value = "Connected to the database."
    answer = ingest(fleet_id, request.SerializeToString().replace(b"XX", b"\xf0\x9f"), PROTOBUF, signal="logs")
    send(fleet_id, chat(1))
    assert ExportLogsServiceResponse.FromString(answer.body).partial_success.rejected_log_records == 1
    assert exchange(fleet_id, 1) == (None, "${KEY} \ufffd")


@pytest.mark.parametrize("of", [1, 0], ids=["naming the agent's span", "naming no span"])
def test_claude_codes_records_find_their_request_and_their_tool_call(fleet_id, of):
    session = {"session.id": "s"}
    send(
        fleet_id,
        span(1, 0, "claude_code.interaction", session | {"user_prompt": "<REDACTED>"}),
        span(2, 1, "claude_code.llm_request", {"request_id": "req_1"}),
        span(3, 1, "claude_code.tool", {"tool_use_id": "toolu_1", "tool_name": "Grep"}),
        span(4, 1, "claude_code.llm_request", {"request_id": "req_2"}),
    )
    asked = json.dumps({"system": "Be brief.", "messages": [{"role": "user", "content": "Where is 77?"}]})
    before = summary(fleet_id).revision
    send_logs(
        fleet_id,
        log("api_request_body", {"request_body_id": "b", "body": asked}, of=of),
        log("api_response_body", {"request_body_id": "b", "request_id": "req_1", "body": "{}"}, of=of),
        log("assistant_response", session | {"request_id": "req_1", "response": "I will look."}, of=of),
        log("tool_result", {"tool_use_id": "toolu_1", "tool_input": '{"pattern": "77"}'}, of=of),
        log("assistant_response", {"request_id": "req_2", "response": "In Basel."}, of=of, second=1),
    )
    assert [exchange(fleet_id, number) for number in (2, 3, 4)] == [
        ("Where is 77?", "I will look."),
        ({"pattern": "77"}, None),
        (None, "In Basel."),
    ]
    assert exchange(fleet_id, 1) == (None, "In Basel." if of else None)
    assert summary(fleet_id).revision > before


@pytest.mark.parametrize(
    ("record", "why"),
    [(log("plugin_loaded", of=1), "only those"), (log("gen_ai.choice"), "names no span"), ({"body": 7}, "body is not")],
)
def test_the_answer_says_what_was_not_kept(fleet_id, record, why):
    partial = send_logs(fleet_id, ASKED, record)["partialSuccess"]
    assert (partial["rejectedLogRecords"], why in partial["errorMessage"], SpanLog.objects.count()) == ("1", True, 1)


def test_records_expire_also_if_their_span_never_came(fleet_id):
    send_logs(fleet_id, ASKED)
    retention.expire_payloads(fleet_id, START - timedelta(1))
    assert SpanLog.objects.exists()
    retention.expire_payloads(fleet_id, START + timedelta(1))
    assert not SpanLog.objects.exists()


def test_records_and_sessions_go_with_their_trace(fleet_id):
    send(fleet_id, chat(1, more={"session.id": "s"}))
    send_logs(fleet_id, ASKED)
    retention.delete_traces(fleet_id, [TRACE])
    assert (SpanLog.objects.count(), TraceSession.objects.count()) == (0, 0)


def test_metrics_are_declined_politely(fleet_id):
    request = metrics.ExportMetricsServiceRequest()
    request.resource_metrics.add().scope_metrics.add().metrics.add().sum.data_points.add(as_int=1)
    answer = ingest(fleet_id, request.SerializeToString(), PROTOBUF, signal="metrics")
    assert metrics.ExportMetricsServiceResponse.FromString(answer.body).partial_success.rejected_data_points == 1

    body = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"gauge": {"dataPoints": [{}, {}]}}]}]}]}
    partial = json.loads(ingest(fleet_id, json.dumps(body).encode(), JSON, signal="metrics").body)["partialSuccess"]
    assert (partial["rejectedDataPoints"], "keeps no metrics" in partial["errorMessage"]) == ("2", True)


@pytest.mark.parametrize("signal", ["logs", "metrics"])
@pytest.mark.parametrize(("body", "content_type"), [(b"{no", JSON), (b"[]", JSON), (b"\xff", PROTOBUF)])
def test_a_body_that_cannot_be_read_is_400(fleet_id, signal, body, content_type):
    assert ingest(fleet_id, body, content_type, signal=signal).status == 400


def test_records_that_come_late_correct_the_run(crew):
    fleet = crew.apply({"writer": elsewhere.OBSERVED})
    send(fleet.pk, agent(2, "writer"), chat(1, 2))
    elsewhere.work_off()
    assert fleet.runs.get().output == ""
    send_logs(fleet.pk, ASKED, ANSWERED)
    elsewhere.work_off()
    assert fleet.runs.values_list("input", "output").get() == ("Rain?", "Drizzle.")
