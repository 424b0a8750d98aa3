"""Spans in over HTTP, spans out to a collector, and metrics."""

import gzip
import json
from datetime import timedelta

import pytest
from django.db import OperationalError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from apps.core import clock
from apps.fleets import tokens
from apps.followup import span_export
from apps.traces.models import PendingExport
from apps.traces.otlp.export import trace_as_protobuf
from tests.support.crew import TESTER, Crew
from tests.support.outside import Raw, in_order
from tests.traces.exports import agent, chat, send


@pytest.fixture
def bearer(crew, outside):
    fleet = crew.apply(
        {"a": outside.role("a")}, budgets=[{"tokens": 1100, "per": "day"}], outcomes={"o": {"role": "a"}}
    )
    return lambda access: {
        "Authorization": f"Bearer {tokens.create_token('t', access=access, fleet=fleet, actor=TESTER)[1]}"
    }


def test_only_an_ingest_token_sends_traces_and_an_outage_is_503(client, bearer, monkeypatch):
    def post(headers):
        return client.post("/v1/traces", "{}", "application/json", headers=headers).status_code

    def down(_):
        raise OperationalError

    assert [post({}), post(bearer("view")), post(bearer("ingest"))] == [401, 403, 200]
    monkeypatch.setattr(tokens, "authenticate", down)
    assert post(bearer("ingest")) == 503


def test_a_header_that_is_still_percent_encoded_is_understood(client, bearer):
    headers = {"Authorization": bearer("ingest")["Authorization"].replace(" ", "%20")}
    assert client.post("/v1/logs", "{}", "application/json", headers=headers).status_code == 200


def test_traces_are_listed_by_role_session_and_words(client, crew, bearer):
    headers, own, first, second = bearer("view"), crew.run("a", conversation="chat"), "01" * 16, "02" * 16
    send(own.fleet_id, agent(1, "scout", more={"session.id": "week-1"}, trace=first), chat(2, 1, trace=first))
    send(own.fleet_id, agent(1, "writer", more={"gen_ai.conversation.id": "c", "input.value": "Basel"}, trace=second))

    def listed(query):
        return client.get(f"/api/v1/fleets/crew/traces?{query}", headers=headers).json()["items"]

    wanted = {"": [own.trace_id, second, first], "role=a": [own.trace_id], "role=scout": [first]}
    wanted |= {"session=week-1": [first], "session=c&q=basel": [second], "role=scout&q=basel": []}
    wanted |= {"role=%00&session=%00&q=%00": [], "q=-": [], "session=chat": [own.trace_id]}
    assert {query: [trace["trace_id"] for trace in listed(query)] for query in wanted} == wanted
    assert listed("role=scout")[0]["usage"] == {"input_tokens": 1000, "output_tokens": 200, "cost_usd": 0.002}


@pytest.mark.parametrize(("simulated", "provider"), [(False, "anthropic"), (True, "fleetdash.simulated")])
def test_our_model_calls_are_client_spans_with_their_response_and_provider(crew, bearer, settings, simulated, provider):
    settings.FLEETDASH_SIMULATED_MODEL = simulated
    run = crew.run("a")
    spans = trace_as_protobuf(run.fleet_id, run.trace_id).resource_spans[0].scope_spans[0].spans
    [call] = [span for span in spans if span.kind == span.SPAN_KIND_CLIENT]
    attributes = {pair.key: pair.value.string_value for pair in call.attributes}
    assert (attributes["gen_ai.response.id"][:4], attributes["gen_ai.provider.name"]) == ("msg_", provider)


def test_nothing_is_kept_for_export_without_an_endpoint(crew, bearer):
    crew.run("a")
    assert not PendingExport.objects.exists()


def test_spans_reach_the_collector_once_it_is_back(crew, bearer, outside, monkeypatch):
    outside.serve("/otel/v1/traces", in_order(Raw(status=503), Raw()))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"{outside.url}/otel/")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20abc==,x-team=a")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "agents")
    run = crew.run("a")
    for seconds in (0, 1, 11, 200):
        with clock.travel(timedelta(seconds=seconds)):
            span_export.export_due()
    _, taken = outside.visits["/otel/v1/traces"]
    [group] = ExportTraceServiceRequest.FromString(gzip.decompress(taken.body)).resource_spans
    assert (taken.headers["Authorization"], group.resource.attributes[0].value.string_value) == (
        "Basic abc==",
        "agents",
    )
    sent = [(span.trace_id.hex(), span.name) for span in group.scope_spans[0].spans]
    assert sent == [(run.trace_id, "invoke_agent a"), (run.trace_id, "chat claude-sonnet-5-5")]


def test_json_goes_to_the_exact_endpoint_and_a_lasting_refusal_is_not_retried(
    crew, bearer, outside, monkeypatch, caplog
):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", outside.serve("/exact", status=401))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
    run = crew.run("a")
    span_export.export_due()
    assert run.trace_id in json.dumps(outside.visits["/exact"][0].json)
    assert (PendingExport.objects.exists(), "HTTP 401" in caplog.text) == (False, True)


def test_metrics_need_a_token_and_show_only_its_fleet(client, crew, bearer, outside):
    Crew("other").apply({"a": outside.role("a")})
    crew.run("a")
    crew.start("a", trial=True)
    assert [client.get("/metrics", headers=headers).status_code for headers in ({}, bearer("ingest"))] == [401, 403]
    text = client.get("/metrics", headers=bearer("view")).content.decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {
        (sample.name, sample.labels.get("status") or sample.labels.get("state")): sample.value for sample in samples
    }
    assert {sample.labels.get("fleet") for sample in samples} == {"crew", None}
    assert values["fleetdash_runs_unfinished", "queued"] == values["fleetdash_runs_last_day", "succeeded"] == 1
    assert (values["fleetdash_budget_used_ratio", None], values["fleetdash_outcome_state", "good"]) == (0.1, 1)
