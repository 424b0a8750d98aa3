"""What the Messages API answers with 400, as its documentation says. It shares no code with the product."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.support.api_schemas import strict_schema_objection, strict_size_objection, tool_schema_objection
from tests.support.api_types import type_objection

THINKING = ("thinking", "redacted_thinking")


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class Model(NamedTuple):
    family: str
    version: tuple[int, int]

    @classmethod
    def named(cls, name):
        """None for any other name, which may be a gateway's."""
        found = re.search(r"claude-(fable|mythos|opus|sonnet|haiku)-(\d)(?:-(\d)\b)?", name)
        return found and cls(found[1], (int(found[2]), int(found[3] or 0)))

    @property
    def max_tokens(self):
        return 128_000 if self.version >= (4, 6) else 64_000

    @property
    def efforts(self):
        since = {"max": (4, 6), "xhigh": (4, 7)}
        has_effort = self.version >= (4, 6) or self == ("opus", (4, 5))
        levels = ("low", "medium", "high", "xhigh", "max") if has_effort else ()
        return [level for level in levels if self.version >= since.get(level, (0, 0))]

    @property
    def binds_signatures(self):
        return self.version >= ((5, 1) if self.family == "fable" else (5, 5))

    @property
    def always_thinks(self):
        return self.family == "fable" or (self.family in ("opus", "sonnet") and self.version >= (5, 5))


class Rules:
    """Remembers its replies, since a later request must repeat what led to a thinking block or a pause."""

    def __init__(self):
        self.signed = defaultdict(set)  # for each signature, the texts and histories that it was given for
        self.paused = set()

    def objection(self, body, headers):
        """Why the request would be refused, or nothing."""
        if misfit := type_objection(body, beta="anthropic-beta" in headers):
            return misfit
        model = Model.named(body["model"])
        rules = [_tools(body), _strict_schemas(body), _cache(body), _contents(body), _pairs(body), _server_pairs(body)]
        if model:
            rules += [_settings(body, model), self._prefill(body, model), self._signatures(body, model)]
        return next((objection for rule in rules for objection in rule), "")

    def remember(self, body, content, stop_reason):
        for block in content:
            if block["type"] in THINKING:
                self.signed[_signature(block)].add((block.get("thinking"), _history(body, len(body["messages"]))))
        if stop_reason == "pause_turn":
            self.paused.add(_history(body, len(body["messages"])))

    def _prefill(self, body, model):
        last = len(body["messages"]) - 1
        message = body["messages"][last]
        if message["role"] == "assistant" and model.version >= (4, 6):
            used_server_tool = any(block["type"] == "server_tool_use" for block in blocks_of(message["content"]))
            if not used_server_tool and _history(body, last) not in self.paused:
                yield "This model does not support assistant message prefill"

    def _signatures(self, body, model):
        """A signature that was not given here, as in a journal that a test has written, passes."""
        for at, place, block in _blocks(body):
            if block["type"] in THINKING and (given := self.signed.get(_signature(block))):
                histories = {history for text, history in given if text == block.get("thinking")}
                if not histories or (model.binds_signatures and _history(body, at) not in histories):
                    yield f"{place}: Invalid `signature` in `thinking` block"


def _signature(block):
    return block.get("signature") or block.get("data")


def _history(body, length):
    """A fingerprint of what a signature binds. Cache breakpoints and the order of keys make no difference."""
    parts = [("system", blocks_of(body.get("system") or [])), ("tools", body.get("tools", []))]
    parts += [(message["role"], blocks_of(message["content"])) for message in body["messages"][:length]]
    plain = [(role, block | {"cache_control": None}) for role, blocks in parts for block in blocks]
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).digest()


def _blocks(body):
    for at, message in enumerate(body["messages"]):
        for position, block in enumerate(blocks_of(message["content"])):
            yield at, f"messages.{at}.content.{position}", block


def _settings(body, model):
    thinking, effort = body.get("thinking", {}), body.get("output_config", {}).get("effort")
    if not 0 < body["max_tokens"] <= model.max_tokens:
        yield f"max_tokens: {body['max_tokens']} is not between 1 and {model.max_tokens}"
    if effort and effort not in model.efforts:
        yield f"output_config.effort: this model does not support the effort {effort}"
    supported = {
        "adaptive": model.version >= (4, 6),
        "enabled": model.version < (4, 7),
        "disabled": not model.always_thinks,
    }
    if not supported.get(thinking.get("type"), True):
        yield f"thinking.type: {thinking['type']} is not supported on this model"
    if "budget_tokens" in thinking and not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
        yield "thinking.budget_tokens: it must be at least 1024, and less than max_tokens"
    if body.get("tool_choice", {}).get("type") in ("any", "tool") and model.always_thinks and model.binds_signatures:
        yield "tool_choice: this model does not support forced tool use"


def _tools(body):
    tools = body.get("tools", [])
    for at, tool in enumerate(tools):
        if "name" in tool and not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"]):
            yield f"tools.{at}.name: {tool['name']!r} should match ^[a-zA-Z0-9_-]{{1,64}}$"
        if "input_schema" in tool and (objection := tool_schema_objection(tool["input_schema"])):
            yield f"tools.{at}.input_schema: {objection}"
        if tool.get("allowed_domains") and tool.get("blocked_domains"):
            yield f"tools.{at}: allowed_domains cannot be used with blocked_domains"
    yield from _repeats("tools: names must be unique", [tool["name"] for tool in tools if "name" in tool])


def _strict_schemas(body):
    tools = enumerate(body.get("tools", []))
    schemas = {f"tools.{at}.input_schema": tool.get("input_schema", {}) for at, tool in tools if tool.get("strict")}
    if len(schemas) > 20:
        yield "tools: more than 20 are strict"
    if output_format := body.get("output_config", {}).get("format"):
        schemas["output_config.format.schema"] = output_format["schema"]
    for place, schema in schemas.items():
        if objection := strict_schema_objection(schema):
            yield f"{place}: {objection}"
    if objection := strict_size_objection(schemas.values()):
        yield objection


def _cache(body):
    blocks = [block for _, _, block in _blocks(body)]
    inner = [part for block in blocks if block["type"] == "tool_result" for part in blocks_of(block.get("content", []))]
    holders = [body, *body.get("tools", []), *blocks_of(body.get("system", [])), *blocks, *inner]
    if (count := sum(bool(holder.get("cache_control")) for holder in holders)) > 4:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {count}."


def _contents(body):
    if not body["messages"]:
        yield "messages: at least one message is required"
    if any(not block["text"].strip() for block in blocks_of(body.get("system") or [])):
        yield "system: text content blocks must contain non-whitespace text"
    for at, message in enumerate(body["messages"]):
        if not message["content"]:
            yield f"messages.{at}: all messages must have non-empty content"
        elif blocks_of(message["content"])[-1]["type"] == "thinking":
            yield f"messages.{at}: the final block in an assistant message cannot be `thinking`"
    for at, place, block in _blocks(body):
        role = body["messages"][at]["role"]
        if block["type"] == "text" and not block["text"].strip():
            yield f"{place}: text content blocks must contain non-whitespace text"
        if block["type"] == "tool_result" and block.get("is_error") and not block.get("content"):
            yield f"{place}: content cannot be empty if is_error is true"
        if role != {"tool_result": "user", "tool_use": "assistant", "thinking": "assistant"}.get(block["type"], role):
            yield f"{place}: a {block['type']} block cannot be in a message of the {role}"


def _pairs(body):
    open_calls = []
    for at, message in enumerate(body["messages"]):
        blocks = blocks_of(message["content"])
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if results != open_calls or any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            yield f"messages.{at}: it must begin with one tool_result for each tool_use of the message before"
        open_calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
    if open_calls:
        yield "messages: the last tool_use has no tool_result"
    ids = [block["id"] for _, _, block in _blocks(body) if block["type"] == "tool_use"]
    yield from _repeats("messages: tool_use ids must be unique", ids)


def _server_pairs(body):
    """A server tool's call may stay open while the turn goes on: across a pause, and across other tools' results."""
    open_calls = set()
    for at, place, block in _blocks(body):
        if block["type"] == "server_tool_use":
            open_calls.add(block["id"])
        elif block["type"].endswith("_tool_result") and block["type"] != "mcp_tool_result":
            if block["tool_use_id"] not in open_calls:
                yield f"{place}: this {block['type']} has no server_tool_use before it"
            open_calls.discard(block["tool_use_id"])
        elif open_calls and body["messages"][at]["role"] == "user" and block["type"] != "tool_result":
            yield f"{place}: the server_tool_use {min(open_calls)} before it has no result"


def _repeats(rule, values):
    return (f"{rule}, but {value} is repeated" for value, count in Counter(values).items() if count > 1)
