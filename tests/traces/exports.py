"""Requests as exporters send them, written from what the real ones were seen to send."""

import json

from apps.traces import content
from apps.traces.models import Span
from apps.traces.otlp.receive import JSON, ingest
from apps.traces.reading import span_detail
from tests.traces.spans import TRACE, sid

NOW = 1_772_442_000 * 10**9
HAIKU = "claude-haiku-4-5"  # $1 and $5 a million


def typed(value):
    match value:
        case dict():
            return {"kvlistValue": {"values": pairs(value)}}
        case list():
            return {"arrayValue": {"values": [typed(item) for item in value]}}
    return {{bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}[type(value)]: value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def span(
    number, parent=0, name="step", attributes=None, *, during=(0, 1), trace=TRACE, error=None, scope="", events=()
):
    return {
        "traceId": trace,
        "spanId": sid(number),
        "parentSpanId": sid(parent),
        "name": name,
        "scope": scope,
        "startTimeUnixNano": NOW + during[0] * 10**9,
        "endTimeUnixNano": NOW + during[1] * 10**9,
        "attributes": pairs(attributes or {}),
        "status": {} if error is None else {"code": 2, "message": error},
        "events": [{"name": event, "attributes": pairs(values)} for event, values in events],
    }


def chat(number, parent=0, tokens=1000, more=None, **options):
    usage = {"gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 200} if tokens else {}
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": HAIKU, **usage, **(more or {})}
    return span(number, parent, "chat", attributes, **options)


def agent(number, name, parent=0, more=None, **options):
    attributes = {"gen_ai.operation.name": "invoke_agent", **(more or {})}
    return span(number, parent, f"invoke_agent {name}", attributes, **options)


def send(fleet_id, *spans, service="assistant"):
    scoped = [{"scope": {"name": each["scope"]}, "spans": [each]} for each in spans]
    group = {"resource": {"attributes": pairs({"service.name": service})}, "scopeSpans": scoped}
    answer = ingest(fleet_id, json.dumps({"resourceSpans": [group]}).encode(), JSON)
    assert (answer.status, answer.body) == (200, b"{}")


def log(name, attributes=None, body=None, *, of=0, second=0):
    record = {
        "timeUnixNano": str(NOW + second * 10**9),
        "attributes": pairs({"event.name": name, **(attributes or {})}),
    }
    ids = {"traceId": TRACE, "spanId": sid(of)} if of else {}
    return record | ids | ({} if body is None else {"body": typed(body)})


def logs_body(*records):
    return json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).encode()


def send_logs(fleet_id, *records):
    answer = ingest(fleet_id, logs_body(*records), JSON, signal="logs")
    assert answer.status == 200
    return json.loads(answer.body)


def column(name):
    """By each span's number."""
    return {int(span_id, 16): value for span_id, value in Span.objects.values_list("span_id", name)}


def exchange(fleet_id, number):
    detail = span_detail(fleet_id, TRACE, sid(number))
    return content.input_of(detail), content.answer(detail)
