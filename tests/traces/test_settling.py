"""What a span's role, status and cost are, given the spans around it."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import permutations

import pytest
from django.db import connection, transaction

from apps.llm.usage import Usage
from apps.traces.models import HourlyUsage, ObservedRole, Span, Trace
from tests.traces.exports import agent, chat, column, exchange, send, span
from tests.traces.spans import TRACE, sid, summary

OTHER = "cd" * 16


def state():
    traces = {trace.trace_id: trace for trace in Trace.objects.all()}
    hours = HourlyUsage.objects.filter(calls__gt=0)
    return {
        "tokens": {trace_id: trace.usage.input for trace_id, trace in traces.items()},
        "cost": {trace_id: trace.cost for trace_id, trace in traces.items()},
        "errors": sum(trace.error_count for trace in traces.values()),
        "spend": {hour.role: hour.cost for hour in hours},
        "agents": set(ObservedRole.objects.values_list("name", "invocations")),
        **{name: column(name) for name in ("role", "kind", "error", "counted")},
    }


@pytest.fixture
def settled(fleet_id):
    """The state after these spans, which must be the same when they come one by one, in several orders, and twice."""

    def after(batches):
        with transaction.atomic():
            for batch in batches:
                send(fleet_id, *batch)
            found = state()
            transaction.set_rollback(True)
        return found

    def settle(*spans):
        together = after([spans])
        for order in permutations(spans) if len(spans) < 4 else (spans, spans[::-1], spans[1::2] + spans[::2]):
            assert after([*([each] for each in order), spans]) == together
        return together

    return settle


# Costs


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ({}, "0.002"),
        ({"operation.cost": 0.5}, "0.5"),
        ({"llm.cost.total": "0.25", "llm.cost.prompt": 0.2}, "0.25"),
        ({"gen_ai.usage.input_cost": 2.69e-05, "gen_ai.usage.output_cost": 4.8e-06}, "0.0000317"),
        ({"cost_usd": 0}, "0"),
        ({"gen_ai.usage.input_cost": 0.5}, "0.002"),
        *(({"operation.cost": nonsense}, "0.002") for nonsense in (-1, "NaN", "free", True, 1e300)),
    ],
)
def test_a_stated_cost_wins(fleet_id, stated, cost):
    send(fleet_id, chat(1, more=stated))
    assert summary(fleet_id).cost == Decimal(cost)


@pytest.mark.parametrize(
    "model", ["claude-haiku-4-5[1m]", "openrouter/anthropic/claude-haiku-4.5", "anthropic:claude-haiku-4-5"]
)
def test_a_model_is_priced_however_it_is_spelled(fleet_id, model):
    send(fleet_id, chat(1, more={"gen_ai.request.model": model}))
    assert summary(fleet_id).cost == Decimal("0.002")


def test_a_cost_stated_around_a_call_is_the_calls(settled):
    assert settled(chat(1, more={"operation.cost": 0.5}), chat(2, 1))["cost"] == {TRACE: Decimal("0.5")}


def test_an_agents_stated_total_is_shared_among_the_calls_that_state_none(settled):
    lead, helper = agent(1, "lead", more={"llm.cost.total": 1.0}), agent(3, "helper", 1)
    found = settled(lead, chat(2, 1, more={"cost_usd": 0.4}), helper, chat(4, 3), chat(5, 1, tokens=3000))
    assert (found["cost"], found["spend"]) == ({TRACE: 1}, {"lead": Decimal("0.8"), "helper": Decimal("0.2")})


def test_a_total_that_its_calls_state_too_counts_once(settled):
    calls = chat(2, 1, more={"cost_usd": 0.25}), chat(3, 1, more={"cost_usd": 0.5})
    assert settled(agent(1, "lead", more={"llm.cost.total": 0.75}), *calls)["cost"] == {TRACE: Decimal("0.75")}


@pytest.mark.parametrize(
    ("spans", "cost"),
    [
        ([agent(1, "a"), chat(2, 1, tokens=0)], None),
        ([chat(1), chat(2, tokens=0)], None),
        ([chat(1, tokens=0, error="Broke off.")], None),
        ([chat(1, tokens=0, error="Overloaded."), chat(2)], Decimal("0.002")),
        ([chat(1), chat(2, 1, tokens=0)], Decimal("0.002")),
        ([chat(1, tokens=0), chat(2, 1)], Decimal("0.002")),
        ([agent(1, "a", more={"llm.cost.total": 0.5}), chat(2, 1, tokens=0)], Decimal("0.5")),
        ([agent(1, "a")], 0),
    ],
)
def test_a_call_without_usage_makes_the_cost_unknown(settled, spans, cost):
    assert settled(*spans)["cost"] == {TRACE: cost}


@pytest.mark.parametrize(
    "cache",
    [
        {"ai.usage.inputTokenDetails.cacheReadTokens": 600, "ai.usage.inputTokenDetails.cacheWriteTokens": 300},
        {"gen_ai.usage.details.cache_read_tokens": 600, "gen_ai.usage.details.cache_write_tokens": 300},
        {
            "ai.usage.cachedInputTokens": 600,
            "ai.response.providerMetadata": '{"anthropic": {"cacheCreationInputTokens": 300}}',
        },
    ],
)
def test_cache_counts_under_other_names(fleet_id, cache):
    send(fleet_id, chat(1, more=cache))
    assert summary(fleet_id).usage == Usage(100, 600, 300, output=200)


def test_a_model_call_inside_a_tool_does_not_hide_the_call_that_asked_for_the_tool(settled):
    tool = span(2, 1, attributes={"gen_ai.operation.name": "execute_tool"})
    assert settled(chat(1), tool, chat(3, 2))["tokens"] == {TRACE: 2000}


# One call, reported twice

ID = {"gen_ai.response.id": "msg_1"}
LANGCHAIN, SDK = "openinference.instrumentation.langchain", "anthropic"


@pytest.mark.parametrize(
    "framework",
    [ID, {"output.value": json.dumps({"llm_output": {"id": "msg_1"}})}, {}],
    ids=["by its id", "by the id in its output", "streamed, so by its tokens"],
)
def test_a_call_in_two_traces_counts_in_the_one_with_its_agent(settled, framework):
    outer = chat(2, 1, more=framework, during=(0, 9), scope=LANGCHAIN)
    found = settled(agent(1, "writer"), outer, chat(3, more=ID, during=(1, 8), trace=OTHER, scope=SDK))
    assert (found["tokens"], found["spend"]) == ({TRACE: 1000, OTHER: 0}, {"writer": Decimal("0.002")})


@pytest.mark.parametrize("parent", [1, 2], ids=["beside it", "inside it"])
def test_a_call_twice_in_one_trace_counts_once_with_the_cost_that_either_states(settled, parent):
    inner = chat(3, parent, more=ID | {"cost_usd": 0.5}, during=(1, 8))
    found = settled(
        agent(1, "writer", more={"gen_ai.usage.input_tokens": 1000}), chat(2, 1, more=ID, during=(0, 9)), inner
    )
    assert (found["tokens"], found["cost"]) == ({TRACE: 1000}, {TRACE: Decimal("0.5")})


def test_a_report_without_usage_gives_way_to_one_with(settled):
    found = settled(chat(1, tokens=0, more=ID), chat(2, more=ID, trace=OTHER))
    assert found["cost"] == {TRACE: 0, OTHER: Decimal("0.002")}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"more": ID}, {"more": ID, "during": (2, 3)}),
        ({"more": ID, "scope": SDK}, {"more": {"gen_ai.response.id": "msg_2"}, "scope": SDK}),
        ({"scope": LANGCHAIN}, {"scope": LANGCHAIN}),
        ({"scope": LANGCHAIN, "during": (0, 2)}, {"more": ID, "scope": SDK, "during": (1, 3)}),
    ],
    ids=["a gateway repeats an id", "two ids", "two by one instrumentation", "one outlasts the other"],
)
def test_calls_that_only_look_alike_both_count(settled, first, second):
    assert settled(chat(1, **first), chat(2, trace=OTHER, **second))["tokens"] == {TRACE: 1000, OTHER: 1000}


@pytest.mark.django_db(transaction=True)
def test_two_reports_that_arrive_at_once_count_once(fleet_id):
    def report(number):
        try:
            for call in range(1, 9):
                send(fleet_id, chat(call, more={"gen_ai.response.id": f"msg_{call}"}, trace=f"{number:032x}"))
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(report, (1, 2, 3)))
    assert sum(state()["tokens"].values()) == HourlyUsage.objects.get().usage.input == 8000


# Claude


def request(number, parent, **more):
    return span(number, parent, "claude_code.llm_request", {"model": "claude-haiku-4-5", "input_tokens": 1000, **more})


@pytest.mark.parametrize(
    ("on_the_tool", "on_the_call"),
    [
        ({"subagent_type": "tracker"}, {"query_source_safe": "agent.custom"}),
        ({"tool_input": '[TOOL INPUT: Agent]\n{"subagent_type": "tracker"}'}, {}),
        ({}, {"query_source": "agent:custom:tracker"}),
        ({}, {"query_source_safe": "agent.builtin.tracker"}),
    ],
)
def test_claude_codes_sub_agent_is_a_role(settled, on_the_tool, on_the_call):
    found = settled(
        span(1, 0, "claude_code.interaction"),
        span(2, 1, "claude_code.tool", {"tool_name": "Agent", **on_the_tool}),
        span(3, 2, "claude_code.tool.blocked_on_user"),
        span(4, 2, "claude_code.tool.execution"),
        request(5, 4, **on_the_call),
        span(6, 4, "claude_code.tool", {"tool_name": "Bash"}),
        request(7, 1, query_source="sdk"),
    )
    assert {number for number, role in found["role"].items() if role == "tracker"} == {4, 5, 6}
    assert found["agents"] == {("assistant", 1), ("tracker", 1)}
    assert found["spend"] == {"assistant": Decimal("0.001"), "tracker": Decimal("0.001")}


def test_openinferences_sub_agent_takes_its_name_task_and_answer_from_the_tool_call(settled, fleet_id):
    call = {"tool.name": "Agent", "input.value": '{"subagent_type": "tracker", "prompt": "Find 77."}'}
    call["output.value"] = '{"status": "completed", "content": [{"type": "text", "text": "Basel."}]}'
    spans = (
        span(1, 0, "Agent", {"openinference.span.kind": "TOOL", **call}),
        span(2, 1, "ClaudeAgentSDK.Agent", {"openinference.span.kind": "AGENT", "agent.name": "Agent"}),
    )
    assert settled(*spans)["agents"] == {("tracker", 1)}
    send(fleet_id, *spans)
    assert exchange(fleet_id, 2) == ("Find 77.", "Basel.")


@pytest.mark.parametrize(
    ("part", "error"),
    [
        (span(2, 1, "claude_code.tool.execution", error="No such file."), "No such file."),
        (span(2, 1, "claude_code.tool.execution", {"success": False, "error": "Exit 1"}), "Exit 1"),
        (span(2, 1, "claude_code.tool.blocked_on_user", {"decision": "reject"}), "The call was not permitted."),
    ],
)
def test_claude_codes_tool_fails_with_its_parts(settled, part, error):
    found = settled(span(1, 0, "claude_code.tool"), part)
    assert (found["error"], found["errors"]) == ({1: error, 2: error}, 2)


def test_the_sdks_tool_runner_is_the_agent_around_it(settled):
    runner = span(2, 1, "anthropic.messages.tool_runner", {"gen_ai.operation.name": "invoke_agent"})
    found = settled(agent(1, "writer"), runner, chat(3, 2))
    assert (found["agents"], set(found["spend"])) == ({("writer", 1)}, {"writer"})


def test_the_default_name_of_a_service_names_no_role(fleet_id):
    send(fleet_id, span(1, 0, "ai.generateText", {"ai.operationId": "ai.generateText"}), service="unknown_service:node")
    assert column("role") == {1: "ai.generateText"}


def test_a_trace_that_was_stored_before_the_upgrade_may_grow(fleet_id):
    send(fleet_id, agent(1, "writer"), chat(2, 1))
    Span.objects.update(stated_role=None, listed_cost=None)
    send(fleet_id, chat(3, 1))
    assert state()["spend"] == {"writer": Decimal("0.004")}
    assert Span.objects.get(span_id=sid(2)).cost == Decimal("0.002")
