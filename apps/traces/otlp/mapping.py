"""From a decoded span or log record to a record, by the tables in `conventions`."""

import re
from datetime import timedelta
from typing import Any

from apps.core import clock
from apps.core.text import storable
from apps.llm.prices import BatchPrices
from apps.llm.replies import pruned
from apps.llm.usage import Usage
from apps.traces.logs import LogRecord
from apps.traces.messages import decoded
from apps.traces.models import LABEL_LENGTH
from apps.traces.otlp import conventions, roles
from apps.traces.otlp.usage import stated_cost, usage_of
from apps.traces.otlp.wire import MAX_DEPTH, BadSpan, WireLog, WireSpan, text_in
from apps.traces.records import EPOCH, Kind, SpanRecord, Status

LAST_NANOSECOND = 2**63 - 1  # in the year 2262

_is_trace_id = re.compile("(?!0{32})[0-9a-f]{32}").fullmatch
_is_span_id = re.compile("(?!0{16})[0-9a-f]{16}").fullmatch
_SESSION_NAMES = frozenset(conventions.SESSION)
# An enum is slow to look into.
_AGENT, _MODEL, _TOOL, _OTHER, _OK = Kind.AGENT, Kind.MODEL, Kind.TOOL, Kind.OTHER, Status.OK


def to_record(span: WireSpan, prices: BatchPrices) -> SpanRecord:
    if not _is_trace_id(span.trace_id):
        raise BadSpan("its trace id is not 16 bytes (32 hex digits), or is all zeros")
    if not _is_span_id(span.span_id):
        raise BadSpan("its span id is not 8 bytes (16 hex digits), or is all zeros")
    if not 0 < (start_ns := span.start_ns or span.end_ns) <= LAST_NANOSECOND or span.end_ns > LAST_NANOSECOND:
        raise BadSpan("its times are missing, or out of range")

    usage = usage_of(span)
    kind = _kind(span, usage)
    node = roles.graph_node(span) if kind is _OTHER else ""
    if node:
        kind = _AGENT
    otlp = dict(span.source)
    if span.kind:
        otlp["kind"] = span.kind
    if span.events:
        otlp["events"] = span.events
    record = SpanRecord(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_span_id=span.parent_span_id if _is_span_id(span.parent_span_id) else "",
        name=span.name or "unnamed",
        kind=kind,
        status=_OK,
        started_at=EPOCH + timedelta(0, 0, start_ns // 1000),
        ended_at=EPOCH + timedelta(0, 0, max(start_ns, span.end_ns) // 1000),
        usage=usage,
        attributes=span.attributes,
        links=span.links and [link for link in span.links if _is_trace_id(link[0]) and _is_span_id(link[1])],
        otlp=otlp,
        sessions=_sessions(span),
    )
    if span.failed or (span.name.startswith("claude_code.") and _failed_by_its_attributes(span)):
        record.status, record.error = Status.ERROR, _error(span)

    if kind is _MODEL:
        _add_model_and_cost(record, conventions.MODEL_ON_A_MODEL_CALL, prices)
        record.delegate = roles.sub_agent_of_call(span.attributes)
        record.response_id = _response_id(span.attributes)
        record.matches_by_usage = usage is not None and _matches_by_usage(span, record.response_id)
    elif kind is _TOOL and not usage:
        record.model = text_in(span.attributes, conventions.MODEL)
        record.delegate = roles.sub_agent_of_tool(span.attributes)
    else:
        _add_model_and_cost(record, conventions.MODEL, prices)
        record.role = (node or roles.agent_name(span)) if kind is _AGENT else ""
    return record


def _add_model_and_cost(record: SpanRecord, names: tuple[str, ...], prices: BatchPrices) -> None:
    model = text_in(record.attributes, names)
    record.model = model if model.isprintable() else storable(model)
    if record.usage and 0 < len(model) <= LABEL_LENGTH:
        record.cost = prices.cost_of(record.model, record.usage)
    record.stated_cost = stated_cost(record.attributes)


def to_log_record(log: WireLog) -> LogRecord:
    name = _event_name(log)
    if not name.startswith("gen_ai.") and name not in conventions.CLAUDE_LOGS:
        raise BadSpan("only those that hold GenAI's or Claude Code's content are kept")

    attributes = log.attributes
    if isinstance(body := decoded(log.body), dict):
        attributes = attributes | pruned(body, MAX_DEPTH)
    elif body not in (None, name):
        attributes = {"content": log.body} | attributes
    time_ns = log.time_ns if 0 < log.time_ns <= LAST_NANOSECOND else int(clock.now().timestamp() * 10**9)
    event = {"name": name, "time_ns": time_ns, "attributes": attributes}
    names_a_span = _is_trace_id(log.trace_id) and _is_span_id(log.span_id)
    record = LogRecord(log.trace_id, log.span_id, event) if names_a_span else LogRecord("", "", event)
    if not record.addresses:
        raise BadSpan("it names no span, request or tool call")
    return record


def _event_name(log: WireLog) -> str:
    """Claude Code has the whole name in the body, and its last part in the attribute."""
    name = log.event_name or text_in(log.attributes, ("event.name",))
    if f"claude_code.{name}" in conventions.CLAUDE_LOGS:
        return f"claude_code.{name}"
    return name or (log.body if isinstance(log.body, str) else "")


def _kind(span: WireSpan, usage: Usage | None) -> Kind:
    for name, kinds in conventions.KINDS.items():
        value = span.attributes.get(name)
        if isinstance(value, str) and (kind := kinds.get(value.lower())):
            return kind
    if kind := conventions.KINDS_BY_NAME.get(span.name):
        return kind
    return Kind.MODEL if usage or "gen_ai.request.model" in span.attributes else Kind.OTHER


def _sessions(span: WireSpan) -> tuple[str, ...]:
    if _SESSION_NAMES.isdisjoint(span.attributes):
        session = span.source.get("resource", {}).get("session.id")
        return (str(session),) if session else ()
    return tuple(str(value) for name in conventions.SESSION if (value := span.attributes.get(name)))


def _response_id(attributes: dict[str, Any]) -> str:
    found = text_in(attributes, conventions.RESPONSE_ID)
    if found or "output.value" not in attributes:
        return found
    match decoded(attributes["output.value"]):  # OpenInference keeps it only in the whole response
        case {"llm_output": {"id": str(found)}} | {"id": str(found), "model": _}:
            return found
        case {"generations": [[{"message": {"kwargs": {"response_metadata": {"id": str(found)}}}}]]}:
            return found
    return ""


def _matches_by_usage(span: WireSpan, response_id: str) -> bool:
    """LangChain's span without a response id, and a provider's span that may be of the same call."""
    scope = span.source.get("scope", "")
    if response_id:
        return "anthropic" in scope or "openai" in scope
    return "langchain" in scope


def _failed_by_its_attributes(span: WireSpan) -> bool:
    """Claude Code long left the status unset, and still does for a tool call that was not permitted."""
    return span.attributes.get("success") in (False, "false") or _was_rejected(span)


def _was_rejected(span: WireSpan) -> bool:
    return span.name == conventions.TOOL_PERMISSION and span.attributes.get("decision") == "reject"


def _error(span: WireSpan) -> str:
    if _was_rejected(span):
        return "The call was not permitted."
    told = span.message or text_in(span.event("exception") | span.attributes, conventions.ERROR)
    codes = (f"HTTP {span.attributes[name]}" for name in conventions.HTTP_STATUS if name in span.attributes)
    return told or next(codes, "")
