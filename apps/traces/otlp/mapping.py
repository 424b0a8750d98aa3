"""From a decoded span or log record to a record, by the tables in `conventions`."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Any

from apps.core import clock
from apps.core.text import storable
from apps.llm.quick_prices import BatchPrices
from apps.llm.usage import Usage
from apps.traces.logs import LogRecord
from apps.traces.messages import decoded
from apps.traces.models import LABEL_LENGTH
from apps.traces.otlp import conventions
from apps.traces.otlp.wire import BadSpan, WireLog, WireSpan
from apps.traces.records import EPOCH, Kind, SpanRecord, Status

MAX_TOKENS = 10**9  # a larger count is a mistake, and would drown every total
MAX_STATED_COST = 10**6  # dollars; the same
LAST_NANOSECOND = 2**63 - 1  # in the year 2262

_is_trace_id = re.compile("(?!0{32})[0-9a-f]{32}").fullmatch
_is_span_id = re.compile("(?!0{16})[0-9a-f]{16}").fullmatch
_USAGE_NAMES = frozenset(conventions.INPUT_WITH_CACHE + conventions.INPUT_WITHOUT_CACHE + conventions.OUTPUT)
_CACHE_NAMES = frozenset([*conventions.CACHE_READ, *conventions.CACHE_WRITE, conventions.VERCEL_METADATA])
_COST_NAMES = frozenset(conventions.COST).union(*conventions.COST_IN_PARTS)
_SESSION_NAMES = frozenset(conventions.SESSION)
# An enum is slow to look into.
_AGENT, _MODEL, _TOOL, _OTHER, _OK = Kind.AGENT, Kind.MODEL, Kind.TOOL, Kind.OTHER, Status.OK
_NOTHING: dict[str, Any] = {}
# Such as `agent:custom:tracker` and `agent.builtin.Explore`. Without the details, it ends before the name.
_sub_agent_source = re.compile(r"agent(?:[:.](?:custom|builtin|default))?(?:[:.](.+))?", re.DOTALL).fullmatch


def to_record(span: WireSpan, prices: BatchPrices) -> SpanRecord:
    if not _is_trace_id(span.trace_id):
        raise BadSpan("its trace id is not 16 bytes (32 hex digits), or is all zeros")
    if not _is_span_id(span.span_id):
        raise BadSpan("its span id is not 8 bytes (16 hex digits), or is all zeros")
    if not 0 < (start_ns := span.start_ns or span.end_ns) <= LAST_NANOSECOND or span.end_ns > LAST_NANOSECOND:
        raise BadSpan("its times are missing, or out of range")

    usage = _usage(span)
    kind = _kind(span, usage)
    node = _graph_node(span) if kind is _OTHER else ""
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
        record.delegate = _sub_agent_of_call(span.attributes)
        record.response_id = _response_id(span.attributes)
        record.matches_by_usage = usage is not None and _matches_by_usage(span, record.response_id)
    elif kind is _TOOL and not usage:
        record.model = _text(span.attributes, conventions.MODEL)
        record.delegate = _sub_agent_of_tool(span.attributes)
    else:
        _add_model_and_cost(record, conventions.MODEL, prices)
        record.role = (node or _agent_name(span)) if kind is _AGENT else ""
    return record


def _add_model_and_cost(record: SpanRecord, names: tuple[str, ...], prices: BatchPrices) -> None:
    model = _text(record.attributes, names)
    record.model = model if model.isprintable() else storable(model)
    if record.usage and 0 < len(model) <= LABEL_LENGTH:
        record.cost = prices.cost_of(record.model, record.usage)
    if not _COST_NAMES.isdisjoint(record.attributes):
        record.stated_cost = _stated_cost(record.attributes)


def to_log_record(log: WireLog) -> LogRecord:
    name = _event_name(log)
    if not name.startswith("gen_ai.") and name not in conventions.CLAUDE_LOGS:
        raise BadSpan("only those that hold GenAI's or Claude Code's content are kept")

    attributes = log.attributes
    if isinstance(body := decoded(log.body), dict):
        attributes = attributes | body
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
    name = log.event_name or _text(log.attributes, ("event.name",))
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


def _graph_node(span: WireSpan) -> str:
    """The name of the outermost graph's node that this span is. The spans inside a node name it too."""
    attributes = span.attributes
    if name := attributes.get(conventions.GRAPH_NODE):
        place = attributes.get(conventions.GRAPH_PLACE)
    elif "metadata" in attributes and isinstance(metadata := decoded(attributes["metadata"]), dict):
        name, place = metadata.get("langgraph_node"), metadata.get("langgraph_checkpoint_ns")
    else:
        return ""
    is_own_span = isinstance(name, str) and span.name in (name, f"{name}.task", f"execute_task {name}")
    return name if is_own_span and name != "__start__" and "|" not in str(place) else ""


def _agent_name(span: WireSpan) -> str:
    if name := _text(span.attributes, conventions.AGENT_NAME):
        return name
    if span.name.startswith("invoke_agent "):
        return span.name.removeprefix("invoke_agent ")
    service = _text(span.source.get("resource", {}), ("service.name",))
    return service if service and not service.startswith(conventions.NO_SERVICE) else span.name


def _sub_agent_of_tool(attributes: dict[str, Any]) -> str:
    """Claude's sub-agents have no name on a span of their own."""
    if "subagent_type" not in attributes and _text(attributes, conventions.TOOL_NAME) in conventions.DELEGATING_TOOLS:
        arguments = _text(attributes, conventions.TOOL_ARGUMENTS)
        given = decoded(arguments[arguments.find("{") :])  # Claude Code puts a heading first
        attributes = given if isinstance(given, dict) else _NOTHING
    name = attributes.get("subagent_type")
    return name if isinstance(name, str) else ""


def _sub_agent_of_call(attributes: dict[str, Any]) -> str:
    if not (source := _text(attributes, conventions.QUERY_SOURCE)):
        return ""
    if found := _sub_agent_source(source):
        return found[1] or ""
    return source if "agent_id" in attributes and source not in conventions.NO_SUB_AGENT else ""


def _sessions(span: WireSpan) -> tuple[str, ...]:
    if _SESSION_NAMES.isdisjoint(span.attributes):
        session = span.source.get("resource", _NOTHING).get("session.id")
        return (str(session),) if session else ()
    return tuple(str(value) for name in conventions.SESSION if (value := span.attributes.get(name)))


def _response_id(attributes: dict[str, Any]) -> str:
    found = _text(attributes, conventions.RESPONSE_ID)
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


def _stated_cost(attributes: dict[str, Any]) -> Decimal | None:
    for names in (*zip(conventions.COST), *conventions.COST_IN_PARTS):
        amounts = [_number(attributes.get(name), MAX_STATED_COST) for name in names]
        if None not in amounts:
            return round(Decimal(sum(filter(None, amounts))), 10)
    return None


def _usage(span: WireSpan) -> Usage | None:
    found = span.attributes
    if _USAGE_NAMES.isdisjoint(found):
        found = _event(span, conventions.USAGE_EVENT) if span.events else _NOTHING
        if not found:
            return None
    read = written = 0
    if not _CACHE_NAMES.isdisjoint(found):
        read = _count(found, conventions.CACHE_READ)
        written = _count(found, conventions.CACHE_WRITE) or _written_by_vercel(found.get(conventions.VERCEL_METADATA))
    for_an_hour = written and min(_count(found, conventions.CACHE_WRITE_1H), written)
    fresh = _count(found, conventions.INPUT_WITHOUT_CACHE)
    if not fresh:
        fresh = _count(found, conventions.INPUT_WITH_CACHE)
        if fresh >= read + written:  # a smaller figure cannot have included the cache, whatever its name says
            fresh -= read + written
    usage = Usage(fresh, read, written - for_an_hour, for_an_hour, _count(found, conventions.OUTPUT))
    return usage if usage.total else None


def _written_by_vercel(metadata: Any) -> int:
    match decoded(metadata):
        case {"anthropic": {"cacheCreationInputTokens": n}} | {"bedrock": {"usage": {"cacheWriteInputTokens": n}}}:
            return int(_number(n, MAX_TOKENS) or 0)
    return 0


def _failed_by_its_attributes(span: WireSpan) -> bool:
    """Claude Code long left the status unset, and still does for a tool call that was not permitted."""
    return span.attributes.get("success") in (False, "false") or _was_rejected(span)


def _was_rejected(span: WireSpan) -> bool:
    return span.name == conventions.TOOL_PERMISSION and span.attributes.get("decision") == "reject"


def _error(span: WireSpan) -> str:
    if _was_rejected(span):
        return "The call was not permitted."
    told = span.message or _text(_event(span, "exception") | span.attributes, conventions.ERROR)
    codes = (f"HTTP {span.attributes[name]}" for name in conventions.HTTP_STATUS if name in span.attributes)
    return told or next(codes, "")


def _event(span: WireSpan, name: str) -> dict[str, Any]:
    for event in reversed(span.events):
        if event["name"] == name:
            return event["attributes"]
    return {}


def _text(attributes: dict[str, Any], names: tuple[str, ...]) -> str:
    for name in names:
        if (value := attributes.get(name)) and isinstance(value, str):
            return value
    return ""


def _count(attributes: dict[str, Any], names: tuple[str, ...]) -> int:
    for name in names:
        if name in attributes and (count := _number(attributes[name], MAX_TOKENS)):
            return int(count)
    return 0


def _number(value: Any, limit: int) -> float | None:
    if value is None or isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number <= limit else None
