"""The world beyond fleetdash, on one loopback port: a scripted Messages API, and sites and services."""

import json
import re
import threading
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support.api_rules import Rules, blocks_of
from tests.support.api_types import request_shape


@dataclass
class Raw:
    """Any HTTP answer. A dict or list goes out as JSON; a generator of bytes is sent piece by piece."""

    body: object = ""
    status: int = 200
    content_type: str = ""
    headers: dict = field(default_factory=dict)
    hold: threading.Event | None = None
    delay: float = 0


NOT_FOUND = Raw("Not found", 404)


@dataclass
class Answer:
    content: list
    stop_reason: str | None
    usage: dict = field(default_factory=lambda: {"input_tokens": 100, "output_tokens": 10})
    hold: threading.Event | None = None
    delay: float = 0
    stop_details: dict | None = None


def says(text, stop_reason="end_turn", **options):
    return Answer([{"type": "text", "text": text}] if text else [], stop_reason, **options)


def tool(name, /, **input):
    return {"type": "tool_use", "name": name, "input": input}


def calls(*blocks, stop_reason="tool_use", **options):
    return Answer(list(blocks), stop_reason, **options)


def api_error(status, kind, message="Scripted.", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw({"type": "error", "error": {"type": kind, "message": message}}, status, headers=headers)


def by_turn(*answers):
    """Answers by how many replies the history holds, so a repeated request gets the same. The last one repeats."""
    return lambda request: answers[min(request.turn, len(answers) - 1)]


def in_order(*answers):
    """One answer for each request. The last one repeats."""
    remaining = list(answers)
    return lambda _: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def sse(*events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


@dataclass
class ModelRequest:
    body: dict
    headers: dict
    at: float = field(default_factory=time.monotonic)
    answered_at: float | None = None
    id: str = field(default_factory=lambda: f"req_{uuid.uuid4().hex}")

    @property
    def system(self):
        return "\n".join(block["text"] for block in blocks_of(self.body.get("system", "")))

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def turn(self):
        return sum(message["role"] == "assistant" for message in self.messages)

    @property
    def text(self):
        blocks = [block for message in self.messages for block in blocks_of(message["content"])]
        return "\n".join(block.get("text") or str(block.get("content", "")) for block in blocks)

    @property
    def tools(self):
        return {tool["name"]: tool for tool in self.body.get("tools", [])}

    @property
    def results(self):
        """The tool results in the last message."""
        return [block for block in blocks_of(self.messages[-1]["content"]) if block["type"] == "tool_result"]


@dataclass
class Visit:
    method: str
    query: dict
    body: bytes
    headers: dict

    @property
    def json(self):
        return json.loads(self.body)


def _message(model, **fields):
    return {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "model": model, "role": "assistant", **fields}


def whole(answer, model):
    """For a client that does not stream."""
    content = [
        {"id": f"toolu_{uuid.uuid4().hex}"} | block if block["type"] == "tool_use" else block
        for block in answer.content
    ]
    message = _message(model, content=content, stop_reason=answer.stop_reason, usage=answer.usage)
    return Raw(message, hold=answer.hold, delay=answer.delay)


def stream_of(answer, model):
    usage = answer.usage | {"output_tokens": 1}
    events = [{"type": "message_start", "message": _message(model, content=[], usage=usage)}]
    for index, block in enumerate(answer.content):
        deltas = []
        if block["type"] == "text":
            block, deltas = block | {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
        elif block["type"] == "tool_use":
            text = json.dumps(block["input"])
            block = {"id": f"toolu_{uuid.uuid4().hex}"} | block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in (text[:5], text[5:])]
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    if answer.stop_reason:
        delta = {"stop_reason": answer.stop_reason, "stop_details": answer.stop_details}
        usage = {"output_tokens": answer.usage["output_tokens"]}
        events += [{"type": "message_delta", "delta": delta, "usage": usage}, {"type": "message_stop"}]
    return Raw(sse(*events), content_type="text/event-stream", hold=answer.hold, delay=answer.delay)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        url, request = urlsplit(self.path), None
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path == "/v1/messages":
            request = ModelRequest(json.loads(body), self.headers)
            answer = self.server.answer_as_model(request)
            answer = replace(answer, headers={"request-id": request.id} | answer.headers)
        else:
            visit = Visit(self.command, parse_qs(url.query), body, self.headers)
            self.server.visits[url.path].append(visit)
            answer = self.server.refusal_at_a_cloud(url.path, visit) or self.server.routes.get(url.path, NOT_FOUND)
            answer = answer(visit) if callable(answer) else answer
        if answer.hold:
            answer.hold.wait(120)
        time.sleep(answer.delay)
        if request:
            request.answered_at = time.monotonic()
        self.send(answer)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

    def send(self, answer):
        body, is_json = answer.body, isinstance(answer.body, dict | list)
        body = json.dumps(body) if is_json else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.content_type or ("application/json" if is_json else "text/html"))
        framing = {"Content-Length": str(len(body))} if isinstance(body, bytes) else {"Connection": "close"}
        for name, value in (framing | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [body] if isinstance(body, bytes) else body:
            self.wfile.write(piece)

    def log_message(self, *_):
        pass


class Outside(ThreadingHTTPServer):
    """A request finds its script by the prompt's "You play NAME."; any other request gets the script named "".

    A request that the real service would refuse gets 400, and is noted in `broken_rules`. A benchmark turns that off
    with `strict`, since the checks would take their time from what it measures.
    """

    request_queue_size = 256
    block_on_close = False

    def __init__(self, *, strict=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.strict = strict
        if strict:
            request_shape(beta=False, streams=True)  # the SDK takes seconds to import, which no request should wait for
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def reset(self):
        self.scripts, self.routes, self.broken_rules = {"": by_turn(says("Unscripted."))}, {}, []
        self.requests, self.visits = defaultdict(list), defaultdict(list)
        self.rules = Rules()

    def role(self, name, *script, **keys):
        """A role's definition. `script` is one function of the request, or answers by turn."""
        self.scripts[name] = script[0] if script and callable(script[0]) else by_turn(*script or [says("Done.")])
        return {"prompt": f"You play {name}.", **keys}

    def serve(self, path, body="", **options):
        """Sets what a path answers, and returns its URL. `body` may be a function of the visit that gives a Raw."""
        self.routes[path] = body if callable(body) else Raw(body, **options)
        return self.url + path

    def http_tool(self, name, input, body=None, *, method="POST", idempotent=None, **options):
        url = self.serve(f"/{name}", {"ok": True} if body is None else body, **options)
        spec = {"description": f"Calls {name}.", "input": input, "http": {"method": method, "url": url}}
        return spec if idempotent is None else spec | {"idempotent": idempotent}

    def answer_as_model(self, request):
        named = re.search(r"You play ([\w-]+)\.", request.system)
        name = named[1] if named else ""
        self.requests[name].append(request)
        if refusal := self.refusal(request.body, request.headers):
            return refusal
        answer = self.scripts[name](request)
        if isinstance(answer, Raw):
            return answer
        if self.strict:
            self.rules.remember(request.body, answer.content, answer.stop_reason)
        encode = stream_of if request.body.get("stream") else whole
        return encode(answer, request.body["model"])

    def refusal(self, body, headers):
        if self.strict and (rule := self.rules.objection(body, headers)):
            self.broken_rules.append(rule)
            return api_error(400, "invalid_request_error", rule)
        return None

    def refusal_at_a_cloud(self, path, visit):
        """A test serves Bedrock's and Vertex's paths itself, and the same rules hold there."""
        if path.endswith("/anthropic/v1/messages"):
            return self.refusal(visit.json, visit.headers)
        if at_vertex := re.search(r"/publishers/anthropic/models/(.+):streamRawPredict$", path):
            body = {name: value for name, value in visit.json.items() if name != "anthropic_version"}
            return self.refusal({"model": at_vertex[1]} | body, visit.headers)
        return None

    def handle_error(self, *_):
        """fleetdash hangs up on the calls that it abandons."""

    def close(self):
        self.shutdown()
        self.server_close()
