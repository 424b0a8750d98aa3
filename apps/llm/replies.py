"""A model's reply, and how one is put together from a stream of events."""

import json
from dataclasses import dataclass
from typing import Any

from apps.core.text import storable
from apps.llm.failures import ErrorKind, ModelFailure
from apps.llm.usage import Usage

Block = dict[str, Any]

MAX_NESTING = 100  # of a tool's input, well within what recursive code can walk

_GROWING_FIELD = {"text_delta": "text", "thinking_delta": "thinking"}


@dataclass(frozen=True)
class Reply:
    content: list[Block]
    stop_reason: str
    stop_details: dict[str, Any]
    model: str
    usage: Usage
    request_id: str = ""
    id: str = ""

    @property
    def is_usable(self) -> bool:
        """Any other reply was cut off, refused or withdrawn."""
        return self.stop_reason in ("end_turn", "stop_sequence", "tool_use", "pause_turn")

    @property
    def context_tokens(self) -> int | None:
        """The size of the history with this reply. Around each search the service counts its input anew."""
        has_server_tools = any(block["type"].endswith("_tool_result") for block in self.content)
        return None if has_server_tools else self.usage.total


def text_of(content: list[Block]) -> str:
    """A reply with citations is split in mid-sentence, so only a search parts one piece from the next."""
    passages = [""]
    for block in content:
        if block["type"] == "text":
            passages[-1] += block["text"]
        elif block["type"] == "server_tool_use":
            passages.append("")
    return "\n\n".join(filter(None, passages))


def pruned(value: Any, levels: int) -> Any:
    """JSON with a marker in place of each list or object that lies deeper than this."""
    if not isinstance(value, dict | list):
        return value
    if levels == 0:
        return "…"
    if isinstance(value, list):
        return [pruned(item, levels - 1) for item in value]
    return {key: pruned(item, levels - 1) for key, item in value.items()}


class Assembler:
    """Folds stream events into a message.

    The SDK's `messages.stream` would run a tool with half of its input, fails on half an emoji, and cannot read a
    gateway that does not stream. tests/llm/test_streams.py shows each, and fails once the SDK no longer has it.
    """

    def __init__(self, message: dict[str, Any] | None = None) -> None:
        self.message = message or {}
        self._inputs: dict[int, str] = {}

    @property
    def usage(self) -> Usage | None:
        return Usage.from_api(self.message.get("usage")) if self.message and isinstance(self.message, dict) else None

    def add(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "message_start":
                self.message = event["message"]
            case "content_block_start":
                self.message["content"].append(event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "message_delta":
                self.message |= event["delta"]
                # These are totals: they replace the counts of message_start.
                counts = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
                self.message["usage"] = (self.message.get("usage") or {}) | counts

    def _extend(self, index: int, delta: dict[str, Any]) -> None:
        block = self.message["content"][index]
        if field := _GROWING_FIELD.get(delta["type"]):
            block[field] = block.get(field, "") + delta[field]
        elif delta["type"] == "signature_delta":
            block["signature"] = delta["signature"]
        elif delta["type"] == "citations_delta":
            block["citations"] = [*(block.get("citations") or []), delta["citation"]]
        elif delta["type"] == "input_json_delta":
            self._inputs[index] = self._inputs.get(index, "") + delta["partial_json"]

    def finish(self, request_id: str) -> Reply:
        self.message = storable(self.message)
        stop_reason = self.message.get("stop_reason")
        if not stop_reason:
            raise ModelFailure("The model's reply broke off.", ErrorKind.SERVER_ERROR)
        content = self.message["content"]
        for index, text in self._inputs.items():
            try:
                content[index]["input"] = json.loads(text or "{}")
            except ValueError:
                if stop_reason == "tool_use":  # any other reply is allowed to end in mid-call
                    raise
        for block in content:
            _check(block)
        details = dict(self.message.get("stop_details") or {})
        model = str(self.message.get("model") or "")
        ids = request_id, str(self.message.get("id") or "")
        return Reply(storable(content), str(stop_reason), details, model, self.usage or Usage(), *ids)


def _check(block: Block) -> None:
    needed = {"text": ("text",), "tool_use": ("id", "name")}.get(block["type"], ())
    if not isinstance(block["type"], str):
        raise ValueError("a block has no type")
    if not all(isinstance(block.get(field), str) for field in needed):
        raise ValueError(f"a {block['type']} block lacks {' or '.join(needed)}")
    if block["type"] == "tool_use":
        # One level too many is kept, so that the call is refused rather than run with a part missing.
        block["input"] = pruned(block.get("input", {}), MAX_NESTING + 1)
