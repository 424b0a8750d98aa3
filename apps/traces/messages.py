"""One form for a message, whichever provider's or framework's shape it came in. Any shape is taken, and none raises."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from apps.core.text import as_text, clip

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_ROLES |= {"tool-response": "tool", "tool-call": "assistant"}
_CALLS = ("tool_call", "tool-call", "tool_use", "function_call")
_RESULTS = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_THOUGHTS = ("reasoning", "thinking")
_TEXTS = (None, "text", "input_text", "output_text")
# Bedrock and Gemini name a block by its key, where the others give it a type.
_KEYED = {"toolUse": "tool_call", "function_call": "tool_call", "functionCall": "tool_call"}
_KEYED |= dict.fromkeys(["toolResult", "function_response", "functionResponse"], "tool_result")
_CALL_ID = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")

_NUMBERED = re.compile(r"(\d{1,9})(?:\.(.+))?", re.DOTALL)
_WRAPPERS = re.compile(r"^(?:(?:message|message_content|tool_call|function)\.){1,2}")


@dataclass(frozen=True, slots=True)
class Part:
    kind: Literal["text", "thinking", "call", "result", "data"]
    value: Any  # of a call, its arguments
    name: str = ""  # the tool's
    call_id: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    role: str  # system, user, assistant or tool, unless the sender has another
    parts: list[Part]
    name: str = ""

    @property
    def text(self) -> str:
        return "\n\n".join(part.value for part in self.parts if part.kind == "text")

    @property
    def calls(self) -> list[Part]:
        return [part for part in self.parts if part.kind == "call"]


def read(item: Any, default_role: str) -> Message:
    item = _without_langchain_wrapper(item)
    if not isinstance(item, dict):
        return Message(default_role, [_part(item)])
    if item.get("type") in _CALLS:  # OpenAI's Responses API lists calls and results among the messages
        return Message("assistant", [_call(item)])
    if item.get("type") in _RESULTS:
        return Message("tool", [_result(item)])

    role = clip(as_text(item.get("role") or default_role).lower(), 30)
    role = _ROLES.get(role, role)
    blocks = as_list(first(item, "parts", "content")) or numbered(item, "contents") or numbered(item, "content")
    parts = [_part(block) for block in blocks]
    calls = [_call(call) for call in as_list(decoded(item.get("tool_calls"))) or numbered(item, "tool_calls")]
    if calls:  # OpenInference and LangChain also list them in the content
        parts = [part for part in parts if part.kind != "call"] + calls
    if not parts and first(item, "parts", "content") is not None:
        parts = [Part("text", "")]  # recorded, and empty
    if parts and all(part.kind == "result" for part in parts):
        role = "tool"

    name = _label(item, "name")
    if role == "tool":
        call_id = _label(item, *_CALL_ID)
        parts = [Part("result", decoded(part.value), part.name or name, part.call_id or call_id) for part in parts]
        name = name or next((part.name for part in parts), "")
    return Message(role, parts, name)


def unwrapped(result: Any) -> Any:
    """What a tool returned, without the message or the single block that a framework put around it."""
    value = decoded(result)
    message = _without_langchain_wrapper(value)
    if isinstance(message, dict) and message.get("role") == "tool" and "content" in message:
        value = decoded(message["content"])
    match value:  # MCP's
        case {"content": [{"type": "text"}] as blocks} if value.keys() <= {"content", "isError", "is_error"}:
            value = blocks
    match value:
        case [{"text": str(text)} as block] if block.keys() <= {"type", "text"}:
            return decoded(text)
    return value


def is_message(item: Any) -> bool:
    item = _without_langchain_wrapper(item)
    return isinstance(item, dict) and "role" in item


def _without_langchain_wrapper(item: Any) -> Any:
    match item:
        case {"lc": _, "kwargs": {"type": role, "content": _} as inner}:
            return {"role": role, **inner}
        case {"type": role, "data": {"content": _} as inner}:
            return {"role": role, **inner}
        case {"type": "human" | "ai" | "system" | "tool" as role, "content": _}:
            return {"role": role, **item}
    return item


def _part(block: Any) -> Part:
    if not isinstance(block, dict):
        return Part("text", as_text(block))
    kind = block.get("type")
    for key in _KEYED.keys() & block.keys():
        if isinstance(block[key], dict):
            kind, block = _KEYED[key], block[key]
            break
    if kind in _CALLS or "tool.name" in block:
        return _call(block)
    if kind in _RESULTS:
        return _result(block)
    text = first(block, "text", "content", "thinking")
    if isinstance(text, str) and (kind in _THOUGHTS or block.get("thought") is True):
        return Part("thinking", text)
    if isinstance(text, str) and kind in _TEXTS:
        return Part("text", text)
    return Part("data", block)


def _call(call: Any) -> Part:
    if not isinstance(call, dict):
        return Part("data", call)
    inner = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = decoded(first(inner, "arguments", "input", "args", "tool.args"))
    return Part("call", arguments, _label(inner, "name", "toolName", "tool.name") or "a tool", _label(call, *_CALL_ID))


def _result(block: dict[str, Any]) -> Part:
    value = unwrapped(first(block, "response", "result", "output", "content"))
    return Part("result", value, _label(block, "name", "toolName"), _label(block, *_CALL_ID))


def _label(mapping: dict[str, Any], *names: str) -> str:
    return clip(as_text(first(mapping, *names) or ""), 100)


def numbered(flat: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Turns `prefix.0.role` and the like into a list of objects."""
    found: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in flat.items():
        if key.startswith(f"{prefix}.") and (match := _NUMBERED.fullmatch(key, len(prefix) + 1)):
            found[int(match[1])][_WRAPPERS.sub("", match[2] or "text")] = value
    return [found[number] for number in sorted(found)]


def decoded(value: Any) -> Any:
    """Attributes and tool results often hold JSON inside a string."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def first(mapping: dict[str, Any], *names: str) -> Any:
    return next((mapping[name] for name in names if mapping.get(name) is not None), None)


def as_list(value: Any) -> list[Any]:
    if value in (None, ""):
        return []
    return value if isinstance(value, list) else [value]
