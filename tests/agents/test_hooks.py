import json

import pytest
from django.db import connection

from apps.agents import hooks
from apps.validation import expressions
from fleetdash import extend
from tests.support.outside import calls, says, tool

REFUND = tool("refund", amount=900)


def before(name, **rule):
    return {"name": name, "event": "pre_tool_use", "tool": "refund", **rule}


def after(name, **rule):
    return {"name": name, "event": "post_tool_use", "tool": "refund", **rule}


@extend.hook
def halve_refunds(use: extend.ToolUse) -> extend.Ruling:
    return extend.Ruling(set={"amount": use.input["amount"] / 2})


@extend.hook
def always_crash(use: extend.ToolUse) -> None:
    raise RuntimeError("The CRM is down")


@pytest.fixture
def refund(crew, outside):
    def run(*hooks, script=(calls(REFUND),), reply=None):  # noqa: B008
        tools = {
            "refund": outside.http_tool("refund", {"amount": "number"}, reply),
            "verify": outside.http_tool("verify", {}),
        }
        crew.apply({"a": outside.role("a", *script, says("Done."), tools=list(tools))}, tools=tools, hooks=list(hooks))
        return crew.run("a")

    return run


def paid(outside):
    return [visit.json for visit in outside.visits["/refund"]]


def last_result(outside):
    return outside.requests["a"][-1].results[-1]


def test_deny_beats_ask_and_allow_and_each_decision_is_a_span(refund, outside, crew):
    run = refund(
        before("yes", decision="allow"), before("hm", decision="ask"), before("no", decision="deny", reason="Never.")
    )
    assert (run.status, paid(outside), run.approvals.count()) == ("succeeded", [], 0)
    assert "Never." in last_result(outside)["content"]
    assert [span.name for span in crew.spans(run, kind="hook")] == ["hook yes: allow", "hook hm: ask", "hook no: deny"]
    assert run.calls.get().fault_subjects == ["no"]


def test_set_runs_first_and_decisions_judge_the_changed_input(refund, outside):
    refund(
        before("cap", when="input.amount > 500", decision="deny"),
        before("trim", set={"amount": "100", "currency": '"CHF"'}),
    )
    assert paid(outside) == [{"amount": 100, "currency": "CHF"}]


@pytest.mark.parametrize(
    "hook",
    [
        before("typo", when="input.amount > 0 && input.amonut > 5", decision="allow"),
        before("typo", set={"amount": "input.amount / 0"}),
        before("crash", python="always_crash"),
        before("absent", python="not_installed"),
    ],
)
def test_a_hook_that_fails_denies(refund, outside, hook):
    run = refund(hook)
    assert (paid(outside), last_result(outside)["is_error"], run.calls.get().fault) == ([], True, "hook_denied")


def test_a_python_hook_may_rewrite_the_input(refund, outside):
    refund(before("half", python="halve_refunds"))
    assert paid(outside) == [{"amount": 450}]


def test_a_call_in_the_same_reply_has_not_succeeded_yet(refund, outside):
    run = refund(
        before("verify-first", when='!("verify" in succeeded)', decision="deny"),
        script=[calls(tool("verify"), REFUND), calls(REFUND)],
    )
    assert [call.state for call in run.calls.order_by("turn", "position")] == ["ok", "error", "ok"]
    assert run.unrecovered == 0


def test_a_post_hook_makes_dates_and_status_words_uniform(refund, outside):
    fields = {"order.created": "iso_date(output.order.created)", "status": 'output.status == 2 ? "shipped" : "open"'}
    refund(after("uniform", set=fields), reply={"order": {"created": 1700000000}, "status": 2})
    seen = json.loads(last_result(outside)["content"])
    assert (seen["order"]["created"][:10], seen["status"]) == ("2023-11-14", "shipped")


def test_a_post_hook_that_fails_withholds_the_result(refund, outside):
    refund(after("hide", set={"card": "output.absent"}), reply={"card": "4111"})
    assert last_result(outside)["is_error"]
    assert "4111" not in last_result(outside)["content"]


def test_hooks_bind_sub_agents(crew, outside):
    crew.apply(
        {
            "a": outside.role("a", calls(tool("delegate", role="b", task="Pay.")), says("Ok."), delegates=["b"]),
            "b": outside.role("b", calls(REFUND), says("Ok."), tools=["refund"]),
        },
        tools={"refund": outside.http_tool("refund", {"amount": "number"})},
        hooks=[before("no", when='role == "b"', decision="deny")],
    )
    assert (crew.run("a").unrecovered, paid(outside)) == (1, [])


def test_a_slow_expression_is_evaluated_outside_the_transaction(refund, outside, monkeypatch):
    real, in_transaction = expressions.evaluate, []

    def evaluate(source, variables, seconds=None):
        value = real(source, variables, seconds=seconds)
        if variables["input"] == {"amount": 900}:
            in_transaction.append(connection.in_atomic_block)
        return value

    monkeypatch.setattr(expressions, "evaluate", evaluate)
    monkeypatch.setattr(hooks, "SECONDS_UNDER_THE_LOCK", 1e-9)
    refund(before("half", when="input.amount > 500", set={"amount": "input.amount / 2"}))
    assert (paid(outside), in_transaction) == ([{"amount": 450}], [False, False])
