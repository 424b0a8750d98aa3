from decimal import Decimal

import pytest

from apps.budgets.models import Spend
from apps.dashboard import chat_turns
from apps.evals import judging
from tests.support.judges import GROUNDED, rules
from tests.support.outside import api_error, calls, in_order, says, tool
from tests.support.searching import CITED, found, search, searched

ANSWER = searched(search(), found(), *CITED)
ASK = calls(tool("web_search", query="acme prices"))
NO_NAMES = {"name": "no-names", "event": "pre_tool_use", "tool": "web_search", "decision": "deny"}
NO_NAMES["when"] = "input.query.contains('Smith')"


@pytest.fixture
def play(crew, outside):
    def run(*answers, fleet=None, start=None, **keys):
        role = outside.role("a", in_order(*answers), tools=["web_search"], memory={"write": ["notes"]}, **keys)
        crew.apply({"a": role}, **fleet or {})
        return crew.run("a", **start or {}), outside.requests["a"]

    return run


@pytest.mark.parametrize("trial", [False, True])
def test_a_search_is_traced_and_charged(play, crew, trial):
    run, [request] = play(ANSWER, start={"trial": trial})
    assert request.tools["web_search"] == {"type": "web_search_20250305", "name": "web_search", "max_uses": 10}
    assert (run.output, Spend.objects.get().web_searches, run.cost) == ("Pro costs $59.", 1, Decimal("0.0103"))
    [model_span], [span] = crew.spans(run, kind="model"), crew.spans(run, kind="tool")
    assert (span.name, span.parent_span_id) == ("execute_tool web_search", model_span.span_id)
    assert run.calls.values_list("subject", "state").get() == ("acme prices", "ok")


@pytest.mark.parametrize(("code", "unrecovered"), [("unavailable", 1), ("max_uses_exceeded", 0)])
def test_an_error_inside_a_reply_is_a_failed_call(play, crew, code, unrecovered):
    run, _ = play(searched(search(), found(code), {"type": "text", "text": "No news."}, searches=0))
    assert (run.status, run.unrecovered) == ("succeeded", unrecovered)
    assert code in crew.spans(run, kind="tool")[0].error


def test_a_paused_turn_goes_on_and_its_answer_is_whole(play):
    begun = [{"type": "text", "text": "Basic is free."}, search()]
    run, [_, second] = play(searched(*begun, stop_reason="pause_turn", searches=0), searched(found(), *CITED))
    assert second.messages[-1] == {"role": "assistant", "content": begun}
    assert (run.output, run.calls.get().subject) == ("Basic is free.\n\nPro costs $59.", "acme prices")


def test_a_search_beside_a_tool_call_goes_back_unchanged_and_is_not_taken_for_a_full_window(play):
    content = [search(), found(), tool("memory_write", key="notes/a", value=1) | {"id": "toolu_1"}]
    run, [_, second] = play(searched(*content, stop_reason="tool_use", input_tokens=2_000_000), says("Done."))
    assert (second.messages[1]["content"], run.steps.get(turn=1, position=0).context_tokens) == (content, None)
    inputs = [chat_turns.exchange(call)["input"] for call in run.calls.order_by("position")]
    assert inputs == [{"key": "notes/a", "value": 1}, {"query": "acme prices"}]


def test_searches_spend_the_budget_and_the_conversation_survives_the_open_one(play, crew):
    paused = searched(search(), stop_reason="pause_turn", searches=5)
    budget = {"budgets": [{"usd": 0.04, "per": "run"}]}
    run, requests = play(paused, says("Done."), fleet=budget, start={"conversation": "main"})
    assert (run.status, len(requests)) == ("over_budget", 1)
    assert crew.run("a", conversation="main").status == "succeeded"
    assert [block["type"] for block in requests[-1].messages[1]["content"]] == ["text"]


def test_a_hook_sees_each_query_before_it_leaves(play, outside):
    outside.scripts[""] = in_order(ANSWER)
    both = calls(tool("web_search", query="Jo Smith"), tool("web_search", query="acme prices"))
    run, [first, second] = play(both, says("Done."), fleet={"hooks": [NO_NAMES]})
    assert "type" not in first.tools["web_search"]
    [sent] = outside.requests[""]
    assert (sent.text, sent.tools["web_search"]["max_uses"]) == ("acme prices", 1)
    denied, allowed = (result["content"] for result in second.results)
    assert ("no-names" in denied, "Pro costs $59." in allowed, "acme.example/pricing" in allowed) == (True, True, True)
    assert (Spend.objects.get(purpose="search").web_searches, run.cost) == (1, Decimal("0.0109"))


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (says("From memory."), "No search was made"),
        (searched(search(), found("too_many_requests")), "too_many_requests"),
        (api_error(529, "overloaded_error"), "overloaded_error"),
    ],
)
def test_a_search_of_its_own_that_fails_is_a_tool_error(play, outside, answer, told):
    outside.scripts[""] = in_order(answer)
    _, [_, second] = play(ASK, says("Done."), fleet={"hooks": [NO_NAMES]})
    assert (second.results[0]["is_error"], told in second.results[0]["content"]) == (True, True)


def test_a_fleets_own_tool_of_that_name_wins(play, outside):
    own = outside.http_tool("web_search", {"query": "string"}, {"hits": 3})
    _, [first, second] = play(ASK, says("Done."), fleet={"tools": {"web_search": own}})
    assert [each.get("description") for each in first.body["tools"] if each["name"] == "web_search"] == [
        own["description"]
    ]
    assert second.results[0]["content"] == '{"hits": 3}'


def test_a_judge_sees_the_cited_passages(play, outside):
    outside.scripts["judge"] = in_order(rules("pass"))
    play(ANSWER, evals=[GROUNDED])
    judging.judge_due()
    assert "Pro is $59 a month." in outside.requests["judge"][0].text
