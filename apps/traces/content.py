"""What a span from elsewhere says went in and came out, whatever its convention.

Everywhere here, None means that the sender did not record it. An empty text or list was recorded, and was empty.
"""

import re
from dataclasses import dataclass
from typing import Any

from apps.core.text import as_text, clip
from apps.traces import messages
from apps.traces.messages import Message, as_list, decoded, first, numbered
from apps.traces.otlp import conventions
from apps.traces.reading import Detail
from apps.traces.records import Kind, Status

_CLAUDE_HEADING = re.compile(r"(?:\A|\n\n---\n\n)\[(USER(?: PROMPT)?|TOOL (?:INPUT|RESULT))(?:: ([^\]\n]*))?\]\n")


@dataclass(frozen=True, slots=True)
class ToolUse:
    name: str
    call_id: str
    arguments: Any
    result: Any
    error: str | None  # None if it did not fail; it may fail without a word


def sent(detail: Detail) -> list[Message]:
    """The messages that a model was sent, or that an agent began with."""
    if detail.span.kind == Kind.TOOL:
        return []
    values = _values(detail)
    items = _listed(values, conventions.SENT) or _sent_on_events(detail)
    system = decoded(first(values, *conventions.SYSTEM_PROMPT))
    if not items:
        items, system = _from_request(detail, values, system)
    found = [messages.read(item, "user") for item in items or _sent_by_claude_code(values)]
    if found and system and found[0].role != "system":
        found.insert(0, messages.read({"content": system}, "system"))
    return found


def replied(detail: Detail) -> list[Message]:
    """The messages that a model or an agent answered with."""
    if detail.span.kind == Kind.TOOL:
        return []
    values = _values(detail)
    items = _listed(values, conventions.REPLIED) or _replied_on_events(detail) or _from_response(detail, values)
    return [messages.read(item, "assistant") for item in items]


def input_of(detail: Detail) -> Any:
    """What an agent, a graph's node or a model was asked, as text or JSON. Of a conversation, the last question."""
    if detail.span.kind == Kind.TOOL:
        return tool_use(detail).arguments
    values = _values(detail)
    value = decoded(first(values, *conventions.INPUT))
    if said := sent(detail) or _conversation(value) or _conversation(decoded(values.get(conventions.WHOLE_HISTORY))):
        return _last_text(said, "user")
    match value:
        case None if detail.caller:
            arguments = tool_use(detail.caller).arguments
            return arguments.get("prompt") if isinstance(arguments, dict) else None
        case {"prompt": str(text)} if "ai.prompt" in values:
            return text
        case {"task": str(text)} if "smolagents.max_steps" in values:
            return text
    return value


def answer(detail: Detail) -> Any:
    """What an agent, a graph's node or a model answered, as text or JSON. Of a conversation, the last reply."""
    if detail.span.kind == Kind.TOOL:
        return tool_use(detail).result
    match detail.caller and tool_use(detail.caller).result:
        case {"status": "completed", "content": blocks}:
            return messages.read({"content": blocks}, "assistant").text
    stated = first(_values(detail), *conventions.OUTPUT_VALUE)
    replies = replied(detail)
    if stated is not None and not (replies and detail.span.kind == Kind.MODEL):  # a model's is the provider's envelope
        replies = _conversation(decoded(stated))
        if not replies:
            return _without_envelope(stated)
    return _last_text(replies, "assistant")


def tool_use(detail: Detail) -> ToolUse:
    values, span = _values(detail), detail.span
    name = first(values, *conventions.TOOL_NAME) or span.name.removeprefix("execute_tool ")
    result = _result(detail, values)
    return ToolUse(
        name=clip(as_text(name), 128),
        call_id=clip(as_text(first(values, *conventions.TOOL_CALL_ID) or ""), 128),
        arguments=_arguments(detail, values),
        result=result,
        error=_error(detail, values, result),
    )


def _values(detail: Detail) -> dict[str, Any]:
    """The span's attributes, with those of the events that hold content under an attribute's name."""
    values: dict[str, Any] = {}
    for event in detail.events:
        if event["name"] in conventions.CONTENT_EVENTS:
            values |= event["attributes"]
    values |= detail.attributes
    values = _logged_by_claude_code(detail) | values
    return {name: value for name, value in values.items() if value not in conventions.WITHHELD}


def _logged_by_claude_code(detail: Detail) -> dict[str, Any]:
    """Under the names that its spans have for the same content. An agent's span also gets the records of its calls."""
    if detail.span.kind == Kind.TOOL:
        found = {
            "tool_input": _on_event(detail, "claude_code.tool_result", "tool_input"),
            "tool_response": _on_event(detail, "claude_code.tool_result", "tool_result", "tool_output"),
        }
    else:
        found = {
            "user_prompt": _on_event(detail, "claude_code.user_prompt", "prompt"),
            "response.model_output": _on_event(detail, "claude_code.assistant_response", "response"),
        }
    if detail.span.kind == Kind.MODEL:
        found["input.value"] = _on_event(detail, "claude_code.api_request_body", "body")
        found["output.value"] = _on_event(detail, "claude_code.api_response_body", "body")
    return {name: value for name, value in found.items() if value is not None}


def _on_event(detail: Detail, event_name: str, *names: str) -> Any:
    found = (first(event["attributes"], *names) for event in reversed(detail.events) if event["name"] == event_name)
    return next((value for value in found if value is not None), None)


# Messages


def _listed(values: dict[str, Any], names: tuple[str, ...]) -> list[Any]:
    """Messages as one JSON value, or spread over numbered attributes."""
    for name in names:
        if isinstance(value := decoded(values.get(name)), list) and value:
            return value
        if items := numbered(values, name):
            return items
    return []


def _sent_on_events(detail: Detail) -> list[Any]:
    roles = conventions.MESSAGE_EVENTS
    items = [_event_message(event, roles[event["name"]]) for event in detail.events if event["name"] in roles]
    return items or _from_monocle(detail, "data.input", "input")


def _replied_on_events(detail: Detail) -> list[Any]:
    items = [_event_message(event, "assistant") for event in detail.events if event["name"] in conventions.REPLY_EVENTS]
    return items or _from_monocle(detail, "data.output", "response")


def _event_message(event: dict[str, Any], role: str) -> dict[str, Any]:
    fields = event["attributes"]
    if isinstance(body := decoded(fields.get("gen_ai.event.content")), dict):
        fields = body
    if isinstance(message := decoded(fields.get("message")), dict) and message.keys() & {"content", "tool_calls"}:
        fields = message
    content = first(fields, "content", "message", "response")
    blocks = decoded(content)
    are_blocks = isinstance(blocks, list) and all(isinstance(block, dict) for block in blocks)
    return {**fields, "role": role, "content": blocks if are_blocks else content}


def _from_monocle(detail: Detail, event_name: str, attribute: str) -> list[Any]:
    """Monocle writes each message as `{"role": content}`, on an event."""
    items = [decoded(item) for item in as_list(_on_event(detail, event_name, attribute))]
    pairs = [next(iter(item.items())) if isinstance(item, dict) and len(item) == 1 else ("", item) for item in items]
    return [{"role": role, "content": content} for role, content in pairs if content]


def _sent_by_claude_code(values: dict[str, Any]) -> list[Any]:
    """It reports only what is new since its last call, under headings such as `[USER]`."""
    return [
        {"role": "tool" if heading == "TOOL RESULT" else "user", "content": text, "tool_call_id": detail}
        for heading, detail, text in _claude_sections(values.get("new_context"))
    ]


def _claude_sections(text: Any) -> list[tuple[str, str, str]]:
    if not isinstance(text, str) or not text:
        return []
    before, *rest = _CLAUDE_HEADING.split(text)
    sections = list(zip(rest[::3], rest[1::3], rest[2::3], strict=True))
    return [("USER", "", before), *sections] if before else sections


def _from_request(detail: Detail, values: dict[str, Any], system: Any) -> tuple[list[Any], Any]:
    """The messages and the system prompt in the body of a request to a provider."""
    if detail.span.kind != Kind.MODEL:
        return [], system
    match decoded(first(values, *conventions.REQUEST_BODY)):
        case {"contents": list(items), "config": {"system_instruction": instruction}}:
            return items, instruction
        case {"contents": list(items)}:
            return items, system
        case {"messages": list(items)} as body if all(map(messages.is_message, items)):
            return items, body.get("system", system)
    return [], system


def _from_response(detail: Detail, values: dict[str, Any]) -> list[Any]:
    text, calls = first(values, *conventions.REPLY_TEXT), values.get("ai.response.toolCalls")
    if detail.span.kind == Kind.MODEL:
        match decoded(first(values, *conventions.RESPONSE_BODY)):
            case {"content": {"parts": _} as message} | ({"role": "assistant", "content": _} as message):
                return [message]
            case [{"tool.name": _}, *_] as listed:
                calls = listed
    if text is None and not calls:
        return []
    return [{"content": text if text is None else as_text(text), "tool_calls": calls}]


def _conversation(value: Any) -> list[Message]:
    """The messages in a value that holds nothing else, as the state of many graphs does."""
    if isinstance(value, dict) and value.keys() == {"messages"}:
        value = value["messages"]
    if isinstance(value, list) and all(map(messages.is_message, value)):
        return [messages.read(item, "user") for item in value]
    return []


def _last_text(said: list[Message], role: str) -> str | None:
    last = next((message for message in reversed(said) if message.role == role), None)
    return last.text if last and last.parts else None


def _without_envelope(stated: Any) -> Any:
    match decoded(stated):
        case {"raw": str(text), "expected_output": _} | {"raw": str(text), "tasks_output": _}:  # CrewAI
            return text
    return stated


# Tools


def _arguments(detail: Detail, values: dict[str, Any]) -> Any:
    value = first(values, *conventions.TOOL_ARGUMENTS)
    if value is None:
        value = _on_event(detail, "gen_ai.tool.message", "content") or _on_event(detail, "data.input", "input")
    if value is None:
        named = conventions.CLAUDE_TOOL_ARGUMENTS.items()
        return {argument: values[name] for name, argument in named if name in values} or None
    if "tool_input" in values and (sections := _claude_sections(value)):
        value = sections[0][2]
    match decoded(value):
        case {"args": [], "kwargs": dict(arguments)}:
            return arguments
        case arguments:
            return arguments


def _result(detail: Detail, values: dict[str, Any]) -> Any:
    found = [
        first(values, *conventions.TOOL_RESULT),
        _on_event(detail, "tool.output", "output", "content", "diff"),
        *(text for _, _, text in _claude_sections(values.get("new_context"))),
        _on_event(detail, "gen_ai.choice", "message"),
        _on_event(detail, "data.output", "response"),
    ]
    return messages.unwrapped(next((value for value in found if value is not None), None))


def _error(detail: Detail, values: dict[str, Any], result: Any) -> str | None:
    """A framework that hands a tool's error to the model may leave the span's status alone."""
    if detail.span.status == Status.ERROR:
        return detail.error
    match decoded(first(values, *conventions.TOOL_RESULT)):
        case {"isError": True} | {"is_error": True} | {"type": "tool", "data": {"status": "error"}}:
            return as_text(result)
    if values.get("gen_ai.tool.status") == "error":
        return as_text(result or "")
    return None
