"""The Messages API's side of the simulated model: streamed events, and token counts estimated from lengths."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from apps.core.text import digest
from apps.demo.loopback import Request, Response
from apps.demo.model import rules
from apps.demo.model.turn import Answer, Turn

CHARACTERS_PER_TOKEN = 4
SMALLEST_CACHED_TOKENS = 512
CHARACTERS_PER_DELTA = 200

Event = dict[str, Any]


@dataclass
class SimulatedModel:
    seconds_per_reply: float = 0

    def respond(self, request: Request) -> Response:
        if (request.method, request.path) != ("POST", "/v1/messages"):
            return _error(404, "not_found_error", "The simulated model serves only POST /v1/messages.")
        try:
            body = json.loads(request.body)
            events = list(_events(body, rules.answer(Turn.of(body))))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return _error(400, "invalid_request_error", f"The simulated model has no rule for this request: {error!r}")
        return Response(self._paced(events), media_type="text/event-stream")

    def _paced(self, events: list[Event]) -> Iterator[str]:
        for event in events:
            yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
            if event["type"] == "message_start":
                time.sleep(self.seconds_per_reply)


def _events(body: dict[str, Any], answer: Answer) -> Iterator[Event]:
    name = digest(body)[:20]
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    yield {"type": "message_start", "message": message | {"stop_reason": None, "usage": _input_usage(body)}}

    blocks: list[tuple[Event, str, str, str]] = []
    if answer.text:
        blocks.append(({"type": "text", "text": ""}, "text_delta", "text", answer.text))
    for number, call in enumerate(answer.calls):
        use = {"type": "tool_use", "id": f"toolu_{name}{number:02}", "name": call.tool, "input": {}}
        blocks.append((use, "input_json_delta", "partial_json", json.dumps(call.input)))
    for index, (start, kind, field, content) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for at in range(0, len(content), CHARACTERS_PER_DELTA):
            delta = {"type": kind, field: content[at : at + CHARACTERS_PER_DELTA]}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    ending = {"stop_reason": "tool_use" if answer.calls else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": _tokens(blocks)}}
    yield {"type": "message_stop"}


def _input_usage(body: dict[str, Any]) -> dict[str, int]:
    """As if the previous request of the conversation, which lacked the last two messages, had been cached."""
    setup, messages = [body.get("tools"), body.get("system")], body["messages"]
    total = _tokens([setup, messages])
    if total < SMALLEST_CACHED_TOKENS or '"cache_control"' not in json.dumps(body):
        return {"input_tokens": total, "output_tokens": 1}
    earlier = _tokens([setup, messages[:-2]]) if len(messages) > 2 else 0
    read = earlier if earlier >= SMALLEST_CACHED_TOKENS else 0
    cache = {"cache_read_input_tokens": read, "cache_creation_input_tokens": total - read}
    return {"input_tokens": 0, "output_tokens": 1, **cache}


def _tokens(value: object) -> int:
    return len(json.dumps(value)) // CHARACTERS_PER_TOKEN


def _error(status: int, kind: str, message: str) -> Response:
    return Response.json({"type": "error", "error": {"type": kind, "message": message}}, status)
