"""The scripted Messages API refuses what the real one refuses, and nothing else."""

import httpx2
import pytest

from tests.support.outside import Answer, api_error, by_turn, says

CACHED = {"cache_control": {"type": "ephemeral"}}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
USE = {"type": "tool_use", "id": "toolu_1", "name": "t", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "Done."}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}}
PAGE = {"type": "web_search_result", "url": "https://a.example/", "title": "A", "encrypted_content": "x"}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [PAGE]}
WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search", "max_uses": 3}
CLEARING = {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}


def text(words="Hi.", **keys):
    return {"type": "text", "text": words, **keys}


def talk(*turns):
    """The user and the assistant take turns."""
    return {"messages": [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]}


def defined(name="t", **schema):
    return {"name": name, "input_schema": {"type": "object", **schema}}


def closed(**fields):
    return {"type": "object", "properties": fields, "additionalProperties": False}


def output(schema):
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(trust_env=False) as http:
        yield http


@pytest.fixture
def send(outside, http):
    def send(changes, path="/v1/messages", headers=None):
        body = {"model": "claude-sonnet-5-5", "max_tokens": 2000, "stream": True, **talk("Hi.")} | changes
        return http.post(outside.url + path, json=body, headers=headers)

    yield send
    outside.broken_rules.clear()


REFUSED = {
    "temperature: Extra inputs": {"temperature": 0},
    "top_k: Extra inputs": {"top_k": 1},
    "workspace_id: Extra inputs": {"workspace_id": "w"},
    "context_management: Extra inputs": CLEARING,
    "max_tokens: '5' has the wrong type": {"max_tokens": "5"},
    "max_tokens: True has the wrong type": {"max_tokens": True},
    "messages.0.content.0.parsed: Extra inputs": talk([text(parsed=None)]),
    "messages.1.content.0.signature: Field required": talk(
        "Hi.", [{"type": "thinking", "thinking": ""}, text()], "Go."
    ),
    "messages.0.content.0: {'type': 'prose'} is none": talk([{"type": "prose"}]),
    "tools.0.max_uses: 'three'": {"tools": [WEB_SEARCH | {"max_uses": "three"}]},
    "tools.0.config: Extra inputs": {"tools": [defined() | {"config": 1}]},
    "tools.0.input_schema: Field required": {"tools": [{"type": "web_search_19990101", "name": "web_search"}]},
    "thinking.display": {"thinking": {"type": "adaptive", "display": "everything"}},
    "tools.0.name": {"tools": [defined("orders.refund")]},
    "tools.1.name": {"tools": [defined(), defined("x" * 65)]},
    "names must be unique": {"tools": [defined("web_search"), WEB_SEARCH]},
    "blocked_domains": {"tools": [WEB_SEARCH | {"allowed_domains": ["a"], "blocked_domains": ["b"]}]},
    "key 'due date'": {"tools": [defined(properties={"due date": {}})]},
    "key 'größe'": {"tools": [defined(properties={"a": {"items": {"anyOf": [{"properties": {"größe": {}}}]}}})]},
    "not supported at the top": {"tools": [defined(oneOf=[{}])]},
    "must be object": {"tools": [defined(type="array")]},
    "draft 2020-12: True": {"tools": [defined(properties={"a": {"minimum": 0, "exclusiveMinimum": True}})]},
    "draft 2020-12: [{}]": {"tools": [defined(properties={"a": {"items": [{}]}})]},
    "Found 5": {"system": [text(**CACHED)], "tools": [defined() | CACHED], **talk([text(**CACHED)] * 2), **CACHED},
    "between 1 and 128000": {"max_tokens": 128_001},
    "between 1 and 64000": {"model": "claude-haiku-4-5-20251001", "max_tokens": 64_001},
    "the effort low": {"model": "claude-haiku-4-5", "output_config": {"effort": "low"}},
    "the effort max": {"model": "claude-opus-4-5", "output_config": {"effort": "max"}},
    "adaptive is not supported": {"model": "claude-haiku-4-5", "thinking": {"type": "adaptive"}},
    "enabled is not supported": {"thinking": {"type": "enabled", "budget_tokens": 1024}},
    "disabled is not supported": {"thinking": {"type": "disabled"}},
    "less than max_tokens": {"model": "claude-haiku-4-5", "thinking": {"type": "enabled", "budget_tokens": 2000}},
    "forced tool use": {"tools": [defined()], "tool_choice": {"type": "any"}},
    "needs additionalProperties": output({"type": "object"}),
    "tools.0.input_schema: an object needs": {"tools": [defined() | {"strict": True}]},
    "maxLength is not": output(closed(a={"type": "string", "maxLength": 5})),
    "minimum is not": output(closed(a={"type": "array", "items": {"minimum": 0}})),
    "oneOf is not": output(closed(a={"oneOf": [{}]})),
    "beside type": output(closed(a={"type": "string", "anyOf": [{}]})),
    "minItems": output(closed(a={"minItems": 2})),
    "lookaround": output(closed(a={"pattern": "(?!a)"})),
    "external $ref": output(closed(a={"$ref": "other.json"})),
    "recursive": output(closed(a={"$ref": "#/$defs/A"}) | {"$defs": {"A": closed(a={"$ref": "#/$defs/A"})}}),
    "24 optional": output(closed(**{f"f{n}": {} for n in range(25)})),
    "16 parameters": output(closed(**{f"f{n}": {"type": ["string", "null"]} for n in range(17)})),
    "20 are strict": {"tools": [defined(f"t{n}", **closed()) | {"strict": True} for n in range(21)]},
    "at least one message": talk(),
    "non-empty content": talk([]),
    "content.0: text content blocks": talk(" "),
    "system: text content blocks": {"system": [text("")]},
    "cannot be `thinking`": talk("Hi.", [THOUGHT], "Go."),
    "cannot be in a message of the user": talk([USE], [RESULT]),
    "prefill": talk("Hi.", "Well,"),
    "last tool_use has no": talk("Hi.", [USE]),
    "messages.0: it must begin": talk([RESULT]),
    "messages.2: it must begin": talk("Hi.", [USE], [text(), RESULT]),
    "ids must be unique": talk("Hi.", [USE], [RESULT], [USE], [RESULT]),
    "if is_error is true": talk("Hi.", [USE], [RESULT | {"content": "", "is_error": True}]),
    "srvtoolu_1 before it has no result": talk("Hi.", [SEARCH], "Go."),
    "has no server_tool_use": talk("Hi.", [FOUND], "Go."),
}
ACCEPTED = {
    "a tool's result": {"tools": [defined(properties={"a.b-c": {"oneOf": [{}]}})], **talk("Hi.", [USE], [RESULT])},
    "four breakpoints": {"system": [text(**CACHED)], **talk([text(**CACHED)] * 2), **CACHED},
    "shown thinking": {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "max"}},
    "an older model's ways": {"model": "claude-haiku-4-5", "tool_choice": {"type": "any"}, **talk("Hi.", "Well,")},
    "a gateway's model": {"model": "local", "max_tokens": 500_000, "output_config": {"effort": "low"}},
    "fields named like keywords": output(closed(minimum={"type": "string"}, oneOf={"enum": ["not"]})),
    "a finished search": {"tools": [WEB_SEARCH], **talk("Hi.", [SEARCH, FOUND, text(citations=None)], "Go.")},
    "a paused search": talk("Hi.", [SEARCH]),
    "a search that waits for a tool": talk("Hi.", [SEARCH, USE], [RESULT], [FOUND, text()], "Go."),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_it_refuses(send, outside, reason):
    response = send(REFUSED[reason])
    error = response.json()["error"]
    assert (response.status_code, error["type"]) == (400, "invalid_request_error")
    assert reason in error["message"]
    assert outside.broken_rules == [error["message"]]


@pytest.mark.parametrize("case", ACCEPTED)
def test_it_accepts(send, outside, case):
    assert (send(ACCEPTED[case]).status_code, outside.broken_rules) == (200, [])


def test_a_beta_parameter_needs_a_beta_header(send):
    assert send(CLEARING, headers={"anthropic-beta": "context-management-2025-06-27"}).status_code == 200


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, 200),
        ({"system": [text("Be brief.", **CACHED)], "tool_choice": {"type": "none"}}, 200),
        (talk("Edited.", [text()], "Go."), 200),
        ({"model": "claude-opus-4-8", "system": "Edited."}, 200),
        ({"system": "Edited."}, 400),
        ({"tools": [defined()]}, 400),
        (talk("Edited.", [THOUGHT, text()], "Go."), 400),
        (talk("Hi.", [THOUGHT | {"thinking": "Edited."}, text()], "Go."), 400),
    ],
)
def test_a_signature_binds_all_that_came_before_it(send, outside, changes, status):
    outside.scripts[""] = by_turn(Answer([THOUGHT, text()], "end_turn"), says("Done."))
    send({"system": "Be brief."})
    response = send({"system": "Be brief.", **talk("Hi.", [THOUGHT, text()], "Go.")} | changes)
    assert response.status_code == status
    assert ("Invalid `signature` in `thinking` block" in response.text) == (status == 400)


def test_a_reply_that_it_paused_is_no_prefill(send, outside):
    outside.scripts[""] = by_turn(says("Well,", "pause_turn"))
    assert [send(turns).status_code for turns in (talk("Hi."), talk("Hi.", "Well,"))] == [200, 200]


@pytest.mark.parametrize("path", ["/anthropic/v1/messages", "/publishers/anthropic/models/m:streamRawPredict"])
def test_the_rules_hold_at_the_clouds_too(send, outside, path):
    outside.serve(path, "Scripted.")
    assert [send(changes, path).status_code for changes in ({}, {"top_p": 1})] == [200, 400]


def test_every_answer_has_a_request_id_of_its_own(send, outside):
    outside.scripts[""] = by_turn(says("Hello."), api_error(529, "overloaded_error"))
    responses = [send(changes) for changes in ({}, talk("Hi.", "Hello.", "Go."), {"top_p": 1})]
    ids = [response.headers["request-id"] for response in responses]
    assert [response.status_code for response in responses] == [200, 529, 400]
    assert (ids, len(set(ids))) == ([request.id for request in outside.requests[""]], 3)
