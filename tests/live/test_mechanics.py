"""The live checks against a scripted model. Nothing here calls a real one: the tests' settings drop every key."""

import os
import subprocess
import sys
from decimal import Decimal
from unittest.mock import Mock

import pytest
from django.conf import settings

from apps.demo.model import rules
from apps.demo.model.turn import Turn
from apps.evals import judging
from apps.runs.models import Run
from tests.demo.conftest import world  # noqa: F401
from tests.live.checks import CHECKS
from tests.live.session import Session
from tests.support.crew import drain
from tests.support.outside import Answer, api_error, by_turn, calls, says, tool

SEARCH = [
    {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "Django"}},
    {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
    {"type": "text", "text": "It is 6.1."},
]


def able_model(request):
    """The demo's simulated model plays the example fleets."""
    if "recipe for soup" in request.system:
        return says('{"reason": "It is not.", "verdict": "fail"}')
    if "web_search" in request.tools:
        usage = {"input_tokens": 100, "output_tokens": 10, "server_tool_use": {"web_search_requests": 1}}
        return Answer(SEARCH, "end_turn", usage)
    if "handoff_form" in request.tools:
        return by_turn(calls(tool("handoff_form", due_date="2027-03-01", grosse=42)), says("Done."))(request)
    if request.system.startswith("Answer in one sentence."):
        return says("Paris.")
    answer = rules.answer(Turn.of(request.body))
    return calls(*(tool(call.tool, **call.input) for call in answer.calls)) if answer.calls else says(answer.text)


def work():
    drain()
    judging.judge_due()


@pytest.fixture
def check(db, outside, world, capsys):  # noqa: F811
    """Gives whether the checks passed, and what was printed."""

    def check(model, *names, usd="0.25"):
        outside.scripts[""] = model
        session = Session("claude-haiku-5-5", Decimal(usd), 4000, 60, wait=work)
        return session.run_checks({name: CHECKS[name] for name in names or CHECKS}), capsys.readouterr().out

    return check


def test_an_able_model_passes_with_the_cheap_model_and_short_replies(check, outside):
    passed, printed = check(able_model)
    requests = outside.requests[""]
    assert passed, printed
    assert f"6 of 6 checks passed. In all: {len(requests)} billed calls, $0.01" in printed
    assert {request.body["model"] for request in requests} == {"claude-haiku-5-5"}
    assert max(request.body["max_tokens"] for request in requests) <= 4096


def test_a_model_that_only_talks_passes_nothing(check):
    passed, printed = check(by_turn(says("All done.")))
    assert (passed, printed.count("FAILED: ")) == (False, len(CHECKS))
    assert "should have paid 120 on A-1017 once, and paid []" in printed


def test_a_refusal_is_shown_with_its_request_id(check, outside):
    passed, printed = check(by_turn(api_error(401, "authentication_error", "invalid x-api-key")), "judge")
    assert not passed
    assert "guide ended as failed" in printed
    assert "invalid x-api-key" in printed
    assert f"[{outside.requests[''][0].id}]" in printed


def test_one_budget_stops_all_checks(check, outside):
    costly = says("Paris.", usage={"input_tokens": 90_000, "output_tokens": 4000})
    passed, printed = check(by_turn(costly), usd="0.01")
    assert (passed, len(outside.requests[""])) == (False, 1)
    assert "budget of $0.01 a month is spent" in printed


def test_a_check_that_runs_out_of_time_is_cancelled(check, monkeypatch):
    monkeypatch.setattr("tests.live.session.monotonic", iter([0, 301]).__next__)
    passed, printed = check(able_model, "judge")
    assert (passed, Run.objects.get().status) == (False, "cancelled")
    assert "DID NOT FINISH: judge" in printed


def test_ctrl_c_cancels_the_run_and_gives_the_cost(check, monkeypatch):
    monkeypatch.setattr("tests.live.session.monotonic", Mock(side_effect=[0, KeyboardInterrupt]))
    passed, printed = check(able_model)
    assert (passed, Run.objects.get().status) == (False, "cancelled")
    assert "Interrupted. The other checks did not run.\n0 of 6 checks passed. In all: 0 billed calls" in printed


def test_without_a_key_it_says_so_and_fails():
    assert not [name for name in os.environ if name.startswith("ANTHROPIC_")]
    command = [sys.executable, "-m", "tests.live"]
    # A closed port, in case the SDK finds a sign-in of its own on this machine.
    environment = os.environ | {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "HOME": os.environ["FLEETDASH_HOME"]}
    result = subprocess.run(command, cwd=settings.RESOURCES, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "need ANTHROPIC_API_KEY" in result.stderr
