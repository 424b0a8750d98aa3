"""The Anthropic SDK's own spans, and those of the Claude Agent SDK's command-line program."""

import pytest

from tests.support.outside import calls, in_order, says, tool
from tests.support.product import eventually


def test_the_sdk_alone(fleet, model):
    fleet.declare("writer", outcome="writer")
    # After its first request the tool runner sends only what is new, so the rest name no role.
    model.scripts["writer"] = model.scripts[""] = in_order(calls(tool("search_news", query="acme")), says("All calm."))
    fleet.run("anthropic", "with_anthropic.py", SEARCH_URL=model.serve("/search", {"results": ["Calm at Acme."]}))

    [run] = fleet.runs(1)
    assert (run["input"], run["output"], run["usage"]["input_tokens"]) == ("What is new at Acme?", "All calm.", 200)
    assert len(fleet.items("traces?q=calm")) == 1
    fleet.comes_to("healthy")


def test_anything_else(fleet, model):
    """The variables that all recipes share are enough for a program that sets up its own exporter."""
    fleet.declare("writer", outcome="writer")
    fleet.run("other", "with_opentelemetry.py")
    assert [(run["input"], run["output"]) for run in fleet.runs(1)] == [("Rain?", "Drizzle.")]


@pytest.mark.parametrize("in_background", [False, True])
def test_the_agent_sdk_with_a_sub_agent_whose_first_command_fails(fleet, model, tmp_path, in_background):
    fleet.declare("assistant", "tracker", outcome="assistant")
    (tmp_path / "parcels.txt").write_text("77 Basel\n")
    task = {"subagent_type": "tracker", "description": "Find it", "prompt": "Find parcel 77."}
    model.role("assistant", calls(tool("Agent", **task, run_in_background=in_background)), says("It is in Basel."))
    commands = [calls(tool("Bash", command=f"cat {name}")) for name in ("missing.txt", "parcels.txt")]
    model.role("tracker", *commands, says("Basel."))
    fleet.run("claude-code", "with_claude_agent_sdk.py")

    def first_exchanges():
        return {run["role"]: (run["input"], run["output"]) for run in fleet.items("runs")}

    wanted = {"assistant": ("Where is parcel 77?", "It is in Basel."), "tracker": ("Find parcel 77.", "Basel.")}
    eventually(lambda: first_exchanges() == wanted, "the runs, with the content of the logs", 30)
    assert fleet.input_tokens() == 100 * sum(map(len, model.requests.values()))

    [trace] = fleet.items("traces?role=tracker&q=basel")
    spans = fleet.items(f"traces/{trace['trace_id']}/spans")
    assert [(span["role"], span["status"]) for span in spans if span["kind"] == "tool"] == [
        ("assistant", "ok"),
        ("tracker", "error"),
        ("tracker", "ok"),
    ]
    assert trace in fleet.items(f"traces?session={spans[0]['attributes']['session.id']}")


def test_claude_codes_raw_bodies_show_what_a_model_call_was_sent(fleet, model):
    fleet.declare("assistant", outcome="assistant")
    model.role("assistant", says("It is in Basel."))
    fleet.run("claude-code", "with_claude_agent_sdk.py", OTEL_LOG_RAW_API_BODIES="1")
    assert len(fleet.items("traces?q=you play assistant")) == 1
