from datetime import timedelta

import pytest

from apps.approvals.models import Approval
from apps.core import clock
from apps.core.errors import Conflict, Invalid
from apps.engine import controls, decisions
from apps.engine.execution import execute
from apps.runs.lease import Lease
from tests.support.crew import TESTER, claim_next, drain
from tests.support.outside import calls, says, tool

CAP = {"name": "cap", "event": "pre_tool_use", "tool": "refund", "when": "input.amount > 500", "decision": "ask"}


@pytest.fixture
def desk(crew, outside):
    def apply(*blocks, hooks=(CAP | {"reason": "Over the cap."},)):
        crew.apply(
            {
                "router": outside.role(
                    "router", calls(tool("delegate", role="a", task="Go.")), says("Ok."), delegates=["a"]
                ),
                "a": outside.role("a", calls(*blocks), says("Done."), tools=["refund", "escalate"], timeout="1m"),
            },
            tools={"refund": outside.http_tool("refund", {"customer": "string", "amount": "number"})},
            hooks=list(hooks),
        )

    return apply


def refund(amount):
    return tool("refund", customer="c-17", amount=amount)


def decide(approve, note=""):
    decisions.decide(
        Approval.objects.filter(status="pending").earliest("created_at"), approve=approve, note=note, actor=TESTER
    )
    drain()


def paid(outside):
    return [visit.json["amount"] for visit in outside.visits["/refund"]]


def test_the_summary_is_enough_to_decide_and_the_call_runs_once(desk, crew, outside):
    desk({"type": "text", "text": "The order arrived broken."}, refund(900), refund(20))
    run = crew.run("a")
    approval = Approval.objects.get()
    assert (run.status, paid(outside)) == ("waiting", [20])
    assert approval.summary == {
        "customer": "c-17",
        "cause": "Over the cap.",
        "amount": 900,
        "recommendation": "The order arrived broken.",
    }
    decide(True)
    assert (crew.runs("a")[0].status, paid(outside)) == ("succeeded", [20, 900])
    with pytest.raises(Conflict):
        decisions.decide(approval, approve=True, actor=TESTER)


def test_each_of_two_approvals_takes_effect_when_it_is_decided(desk, crew, outside):
    desk(refund(900), refund(800))
    crew.run("a")
    decide(True)
    assert (crew.runs("a")[0].status, paid(outside)) == ("waiting", [900])
    decide(False, "One is enough.")
    assert (crew.runs("a")[0].status, paid(outside)) == ("succeeded", [900])
    assert "One is enough." in outside.requests["a"][-1].results[1]["content"]


def test_a_rule_added_meanwhile_still_denies(desk, crew, outside):
    desk(refund(900))
    crew.run("a")
    desk(refund(900), hooks=[CAP | {"decision": "deny"}])
    decide(True)
    assert paid(outside) == []


def test_a_rule_added_meanwhile_asks_for_itself(desk, crew, outside):
    desk(refund(900))
    crew.run("a")
    desk(refund(900), hooks=[CAP, CAP | {"name": "audit"}])
    decide(True)
    assert (paid(outside), Approval.objects.get(status="pending").hooks) == ([], ["audit"])
    decide(True)
    assert paid(outside) == [900]


def test_the_clocks_of_a_run_and_its_caller_stand_still_while_a_person_is_asked(desk, crew, outside):
    desk(refund(900))
    crew.run("router")
    with clock.travel(timedelta(days=2)):
        drain()
        decide(True)
    assert (crew.runs("router")[0].status, paid(outside)) == ("succeeded", [900])


def test_an_approval_expires_and_the_run_goes_on(desk, crew, outside):
    desk(refund(900))
    crew.run("a")
    with clock.travel(timedelta(days=3, seconds=1)):
        drain()
    assert (Approval.objects.get().status, crew.runs("a")[0].status, paid(outside)) == ("expired", "succeeded", [])
    assert outside.requests["a"][-1].results[0]["is_error"]


def test_cancelling_a_run_withdraws_its_question(desk, crew):
    desk(refund(900))
    controls.cancel(crew.run("a"), actor=TESTER)
    assert Approval.objects.get().status == "expired"


def test_an_escalations_result_is_the_persons_note(desk, crew, outside):
    desk(tool("escalate", customer="c-17", cause="Charged twice.", recommendation="Refund.", amount=40))
    crew.run("a")
    assert Approval.objects.get().summary["cause"] == "Charged twice."
    with pytest.raises(Invalid, match="note"):
        decide(True, "x" * (decisions.MAX_NOTE_CHARACTERS + 1))
    decide(True, "Refund half.")
    assert outside.requests["a"][-1].results[0]["content"] == "Refund half."


def while_a_call_is_in_flight(monkeypatch, action):
    """Does it once, in the worker's own thread, just before the worker first waits for a tool."""
    wait = Lease.commit_and_wait

    def wait_after_action(lease, keys, **options):
        if any(key[0] == "tool" for key in keys):
            monkeypatch.setattr(Lease, "commit_and_wait", wait)
            action()
        return wait(lease, keys, **options)

    monkeypatch.setattr(Lease, "commit_and_wait", wait_after_action)


def test_a_quick_approval_does_not_apply_set_rules_twice(desk, crew, outside, monkeypatch):
    cents = {"name": "cents", "event": "pre_tool_use", "tool": "refund", "set": {"amount": "input.amount * 100"}}
    desk(refund(9), refund(1), hooks=[cents, CAP])
    while_a_call_is_in_flight(monkeypatch, lambda: decisions.decide(Approval.objects.get(), approve=True, actor=TESTER))
    assert (crew.run("a").status, paid(outside)) == ("succeeded", [100, 900])


def test_a_caller_in_mid_call_does_not_time_out_while_its_sub_agent_asks(crew, outside, monkeypatch):
    both = calls(tool("delegate", role="a", task="Go."), tool("slow"))
    question = tool("escalate", customer="c-17", cause="Angry.", recommendation="Call.")
    roles = {
        "router": outside.role("router", both, says("Ok."), delegates=["a"], tools=["slow"]),
        "a": outside.role("a", calls(question), says("Done."), tools=["escalate"]),
    }
    crew.apply(roles, tools={"slow": outside.http_tool("slow", {}, delay=0.3)})
    crew.start("router")
    caller = claim_next()

    def ask_and_take_long():
        execute(claim_next())
        caller.run.deadline = clock.now()  # the deadline that the caller last read has come

    while_a_call_is_in_flight(monkeypatch, ask_and_take_long)
    execute(caller)
    assert crew.runs("router")[0].status == "waiting"
