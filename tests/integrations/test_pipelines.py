"""Researcher, analyst and writer, in two frameworks: a good week, an empty search, and a crash."""

import json
from dataclasses import replace

import pytest

from tests.support.outside import by_turn, calls, says, stream_of, tool

FINDING, ANALYSIS = "Acme raises Pro to 59 EUR.", "Acme is moving upmarket."
BRIEFING = f"# Briefing\n{ANALYSIS}"
CACHED = {"input_tokens": 30, "cache_read_input_tokens": 50, "cache_creation_input_tokens": 20, "output_tokens": 10}
PROGRAMS = {
    "Pydantic AI": ("pydantic-ai", "with_pydantic_ai.py", {}),
    "LangGraph": ("langgraph", "with_langgraph.py", {}),
    "LangGraph, streaming": ("langgraph", "with_langgraph.py", {"STREAM": "1"}),
}


def play(model, role, *answers):
    def script(request):
        answer = by_turn(*answers)(request)
        if not request.body.get("stream"):
            return answer
        # The real service repeats the input's counts at the end of a stream, and LangChain reads them only there.
        stream, counts = stream_of(answer, request.body["model"]), json.dumps(answer.usage)
        return replace(stream, body=stream.body.replace('{"output_tokens": 10}', counts))

    model.role(role, script)


@pytest.fixture(params=PROGRAMS)
def week(request, fleet, model):
    recipe, program, variables = PROGRAMS[request.param]
    fleet.declare("researcher", "analyst", "writer", outcome="writer")

    def week(results, finding, analysis, briefing, *, status=200):
        play(model, "researcher", calls(tool("search_news", query="acme")), says(finding))
        play(model, "analyst", says(analysis))
        play(model, "writer", says(briefing, usage=CACHED))
        search = model.serve("/search", {"results": results}, status=status)
        fleet.run(recipe, program, crashes=status != 200, SEARCH_URL=search, **variables)

    return week


def test_three_weeks(fleet, week):
    week([{"title": FINDING}], FINDING, ANALYSIS, BRIEFING)
    runs = fleet.runs(3)
    assert [(run["role"], run["trigger"], run["status"], run["output"]) for run in runs] == [
        ("researcher", "observed", "succeeded", FINDING),
        ("analyst", "observed", "succeeded", ANALYSIS),
        ("writer", "observed", "succeeded", BRIEFING),
    ]
    assert "What is new at Acme?" in runs[0]["input"]
    assert [run["usage"]["input_tokens"] for run in runs] == [200, 100, 100]
    assert [run["usage"]["cost_usd"] for run in runs] == pytest.approx([0.0006, 0.0003, 0.000215])
    assert fleet.input_tokens() == 400
    assert [trace["trace_id"] for trace in fleet.items("traces?role=writer")] == [runs[0]["trace_id"]]
    fleet.comes_to("healthy")

    week([], "[]", "No findings.", " ")
    fleet.runs(6)
    fleet.comes_to("explained", ("researcher", "empty_result"))

    week([], "", "", "", status=500)
    assert fleet.runs(7)[-1]["status"] == "failed"
    fleet.comes_to("explained", ("researcher", "tool_failed"))
    assert fleet.input_tokens() == 900
