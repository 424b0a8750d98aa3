"""What went into a span and came out, in the shapes that the frameworks give it."""

import json

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apps.traces import content
from apps.traces.otlp import conventions
from apps.traces.reading import span_detail
from tests.traces.exports import agent, chat, exchange, log, send, send_logs, span
from tests.traces.spans import TRACE, sid

TOOL = {"gen_ai.operation.name": "execute_tool"}
HISTORY = [{"role": "user", "parts": [{"type": "text", "content": "Rain?"}]}]
GRAPH = [{"type": "human", "data": {"content": "Rain?"}}, {"type": "ai", "data": {"content": "Yes."}}]


def as_json(**values):
    return {name.replace("__", "."): json.dumps(value) for name, value in values.items()}


@pytest.mark.parametrize(
    "sent",
    [
        agent(1, "a", more={"pydantic_ai.all_messages": json.dumps(HISTORY), "final_result": "Yes."}),
        agent(1, "a", more={"ai.prompt": '{"prompt": "Rain?"}', "ai.response.text": "Yes."}),
        span(1, attributes=as_json(input__value={"messages": GRAPH[:1]}, output__value={"messages": GRAPH})),
        chat(1, more={"new_context": "[TOOL RESULT: a]\n7\n\n---\n\n[USER]\nRain?", "response.model_output": "Yes."}),
        chat(
            1,
            events=[
                ("gen_ai.user.message", {"content": '[{"text": "Rain?"}]'}),
                ("gen_ai.choice", {"message": '[{"text": "Yes."}]'}),
            ],
        ),
        chat(
            1,
            events=[
                ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(HISTORY)}),
                ("gen_ai.content.completion", {"gen_ai.completion": "Yes."}),
            ],
        ),
        chat(
            1,
            events=[
                ("gen_ai.user.message", {"gen_ai.event.content": '{"content": "Rain?"}'}),
                ("gen_ai.choice", {"gen_ai.event.content": '{"message": {"content": "Yes."}}'}),
            ],
        ),
        chat(
            1,
            more=as_json(
                gcp__vertex__agent__llm_request={"contents": [{"role": "user", "parts": [{"text": "Rain?"}]}]},
                gcp__vertex__agent__llm_response={"content": {"role": "model", "parts": [{"text": "Yes."}]}},
            ),
        ),
    ],
)
def test_the_question_and_the_answer(fleet_id, sent):
    send(fleet_id, sent)
    assert exchange(fleet_id, 1) == ("Rain?", "Yes.")


@pytest.mark.parametrize(
    ("attributes", "answer"),
    [
        ({"gen_ai.output.messages": '[{"role": "assistant", "parts": []}]'}, ""),
        ({"gen_ai.completion.0.role": "assistant"}, None),
        ({"output.value": "__REDACTED__"}, None),
        ({"ai.response.object": '{"rain": true}'}, '{"rain": true}'),
    ],
)
def test_an_empty_answer_is_told_from_one_that_was_not_recorded(fleet_id, attributes, answer):
    send(fleet_id, chat(1, more=attributes))
    assert exchange(fleet_id, 1) == (None, answer)


def test_a_call_that_openinference_lists_twice_is_one(fleet_id):
    call = {"tool_call.id": "toolu_1", "tool_call.function.name": "weather", "tool_call.function.arguments": "{}"}
    message = {"contents.0.message_content.type": "tool_use"}
    message |= {f"{place}.0.{name}": value for place in ("contents", "tool_calls") for name, value in call.items()}
    send(fleet_id, chat(1, more={f"llm.output_messages.0.message.{name}": value for name, value in message.items()}))
    [reply] = content.replied(span_detail(fleet_id, TRACE, sid(1)))
    assert [(part.kind, part.name) for part in reply.parts] == [("call", "weather")]


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (
            span(
                1,
                0,
                "claude_code.tool",
                {"tool_name": "Bash", "full_command": "ls"},
                events=[("tool.output", {"output": ""})],
            ),
            ("Bash", {"command": "ls"}, "", None),
        ),
        (
            span(
                1,
                0,
                "claude_code.tool",
                {"tool_name": "Grep", "tool_input": "[TOOL INPUT: Grep]\n{}", "new_context": "[TOOL RESULT: Grep]\n[]"},
            ),
            ("Grep", {}, [], None),
        ),
        (
            span(
                1,
                0,
                "find",
                TOOL | as_json(output__value={"type": "tool", "data": {"content": "No.", "status": "error"}}),
            ),
            ("find", None, "No.", "No."),
        ),
        (
            span(
                1,
                0,
                "execute_tool find",
                TOOL | {"gen_ai.tool.status": "error"},
                events=[
                    ("gen_ai.tool.message", {"content": '{"q": 1}'}),
                    ("gen_ai.choice", {"message": '[{"text": "No."}]'}),
                ],
            ),
            ("find", {"q": 1}, "No.", "No."),
        ),
        (span(1, 0, "find", TOOL, error=""), ("find", None, None, "")),
    ],
)
def test_a_tools_name_arguments_result_and_error(fleet_id, sent, expected):
    send(fleet_id, sent)
    use = content.tool_use(span_detail(fleet_id, TRACE, sid(1)))
    assert (use.name, use.arguments, use.result, use.error) == expected


TABLES = [table for table in vars(conventions).values() if isinstance(table, tuple)]
NAMES = sorted({name for table in TABLES for name in table if isinstance(name, str)})
NAMES += ["new_context", "metadata", "subagent_type", "content", "message", conventions.WHOLE_HISTORY]
KEYS = ["role", "type", "content", "parts", "text", "data", "messages", "tool_calls", "function", "toolUse", "id"]
WORDS = ["tool", "text", "tool_use", "tool_result", "user", "Agent", "", "\ud83d", "[" * 990 + "]" * 990]
WORDS.append('{"a":' * 900 + "1" + "}" * 900)
SHAPES = st.recursive(
    st.sampled_from([*WORDS, 0, True, -1.5]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    SHAPES,
    st.booleans(),
    st.sampled_from(["chat", "execute_tool", "invoke_agent"]),
    st.sets(st.sampled_from(NAMES), max_size=12),
)
def test_no_shape_loses_a_batch_or_breaks_the_reader(fleet_id, shape, encoded, operation, names):
    value = json.dumps(shape) if encoded else shape
    attributes = dict.fromkeys(names, value) | {"gen_ai.operation.name": operation}
    with transaction.atomic():
        send(fleet_id, span(1, attributes=attributes, events=[("gen_ai.user.message", attributes)]))
        send_logs(fleet_id, log("gen_ai.choice", body=value, of=1), log("tool_result", {"tool_input": value}, of=1))
        detail = span_detail(fleet_id, TRACE, sid(1))
        for message in content.sent(detail) + content.replied(detail):
            assert isinstance(message.text, str)
        assert isinstance(content.tool_use(detail).name, str)
        exchange(fleet_id, 1)
        transaction.set_rollback(True)
