"""Reads a conversation out of an ingested span. Senders differ, so any shape is taken, and none raises."""

import re
from collections import defaultdict
from typing import Any

from apps.core.text import as_text, clip
from apps.dashboard.explorer.messages import PAGE_MESSAGES, Message, Part, Transcript, decoded
from apps.traces.reading import Detail

# Messages spread over numbered attributes (OpenInference, OpenLLMetry), and messages as one JSON value.
_SENT = ("llm.input_messages", "gen_ai.prompt"), ("gen_ai.input.messages", "ai.prompt.messages")
_REPLIED = ("llm.output_messages", "gen_ai.completion"), ("gen_ai.output.messages",)
_NUMBERED = re.compile(r"(\d{1,9})(?:\.(.+))?", re.DOTALL)
_WRAPPERS = re.compile(r"^(?:message|message_content|tool_call|function)\.(?:function\.)?")
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_ROLES |= {"tool-response": "tool", "tool-call": "assistant"}
_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def sent(detail: Detail, *, before: int | None = None) -> Transcript:
    """The last messages that the model was sent, or those before the one at index `before`."""
    attributes = detail.attributes
    items = _items(attributes, *_SENT) or _from_events(detail, _EVENTS) or _from_monocle(detail, "data.input", "input")
    if items and (system := attributes.get("gen_ai.system_instructions")):
        items = [{"role": "system", "content": decoded(system)}, *items]
    items = items[:before]
    start = max(0, len(items) - PAGE_MESSAGES)
    return Transcript([_message(item, "user") for item in items[start:]], start or None)


def replied(detail: Detail) -> list[Message]:
    text, calls = detail.attributes.get("ai.response.text"), detail.attributes.get("ai.response.toolCalls")
    items = (
        _items(detail.attributes, *_REPLIED)
        or _from_events(detail, {"gen_ai.choice": "assistant"})
        or _from_monocle(detail, "data.output", "response")
        or ([{"content": text, "tool_calls": decoded(calls)}] if text or calls else [])
    )
    return [_message(item, "assistant") for item in items[:PAGE_MESSAGES]]


def _items(attributes: dict[str, Any], prefixes: tuple[str, ...], names: tuple[str, ...]) -> list[Any]:
    for name in names:
        if isinstance(value := decoded(attributes.get(name)), list) and value:
            return value
    return next(filter(None, (_numbered(attributes, prefix) for prefix in prefixes)), [])


def _numbered(flat: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Turns `prefix.0.role` and the like into a list of objects."""
    found: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in flat.items():
        if key.startswith(f"{prefix}.") and (match := _NUMBERED.fullmatch(key, len(prefix) + 1)):
            found[int(match[1])][_WRAPPERS.sub("", match[2] or "text")] = value
    return [found[number] for number in sorted(found)]


def _from_events(detail: Detail, roles: dict[str, str]) -> list[Any]:
    return [
        {"role": roles[event["name"]], "content": decoded(_first(event["attributes"], "content", "message"))}
        for event in detail.events
        if event["name"] in roles
    ]


def _from_monocle(detail: Detail, event_name: str, attribute: str) -> list[Any]:
    """Monocle writes each message as `{"role": content}`, on an event."""
    values = [event["attributes"].get(attribute) for event in detail.events if event["name"] == event_name]
    items = [decoded(item) for value in values for item in _as_list(value)]
    pairs = [next(iter(item.items())) if isinstance(item, dict) and len(item) == 1 else ("", item) for item in items]
    return [{"role": role, "content": content} for role, content in pairs if content]


def _message(item: Any, default_role: str) -> Message:
    if not isinstance(item, dict):
        return Message(default_role, [_part(item)])
    role = clip(as_text(item.get("role") or default_role).lower(), 30)
    role = _ROLES.get(role, role)
    content = _as_list(_first(item, "parts", "content")) or _numbered(item, "contents") or _numbered(item, "content")
    calls = _as_list(item.get("tool_calls")) or _numbered(item, "tool_calls")
    parts = [*map(_part, content), *map(_call, calls)]
    if parts and all(_is_result(block) for block in content) and not calls:
        role = "tool"
    if role == "tool":
        parts = [Part("data", decoded(part.value), part.name) for part in parts]
    name = as_text(item.get("name") or "") or next((part.name for part in parts if role == "tool"), "")
    return Message(role, parts, clip(name, 100))


def _part(block: Any) -> Part:
    if not isinstance(block, dict):
        return Part("text", as_text(block))
    kind, text = block.get("type"), _first(block, "text", "content", "thinking")
    if kind in ("tool_call", "tool-call", "tool_use"):
        return _call(block)
    if _is_result(block):
        result = _first(block, "response", "result", "output", "content")
        return Part("data", decoded(result), as_text(_first(block, "name", "toolName") or ""))
    if isinstance(text, str) and kind in (None, "text", "input_text", "output_text", "reasoning", "thinking"):
        return Part("thinking" if kind in ("reasoning", "thinking") else "text", text)
    return Part("data", block)


def _call(call: Any) -> Part:
    if not isinstance(call, dict):
        return Part("data", call)
    inner = call["function"] if isinstance(call.get("function"), dict) else call
    name = clip(as_text(_first(inner, "name", "toolName") or "a tool"), 100)
    return Part("call", decoded(_first(inner, "arguments", "input", "args")), name)


def _is_result(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in ("tool_call_response", "tool-result", "tool_result")


def _first(mapping: dict[str, Any], *names: str) -> Any:
    return next((mapping[name] for name in names if mapping.get(name) is not None), None)


def _as_list(value: Any) -> list[Any]:
    if value in (None, ""):
        return []
    return value if isinstance(value, list) else [value]
