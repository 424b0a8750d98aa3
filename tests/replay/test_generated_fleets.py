"""An unchanged replay of any chain makes no outside request, and gives the same answers.

REPLAY_SEEDS=200 tries more fleets.
"""

import os
from contextlib import ExitStack
from datetime import timedelta
from random import Random

import pytest

from apps.approvals.models import Approval
from apps.engine import admission, claims, controls, decisions, suspension
from apps.engine.execution import execute
from apps.memory.models import Entry, Snapshot, Version
from apps.outbox.models import Message
from apps.replay import changes, replays
from apps.replay.changes import Changes
from apps.replay.report import Report
from apps.runs.locking import locked_run
from apps.runs.states import Reason
from benchmarks.diagnosis.fleets import PAGE, Scenario
from tests.support.briefings import settle, traffic
from tests.support.crew import TESTER
from tests.support.outside import api_error, calls, says, tool

FOUND_A_FAULT = [12]
SEEDS = sorted({*range(int(os.environ.get("REPLAY_SEEDS", 6))), *FOUND_A_FAULT})


def fails_a_call(scenario, role):
    role.pages.append(scenario.outside.serve(f"/{role.name}/gone", "Gone", status=scenario.rng.choice([404, 503])))


def retries_the_model(scenario, role):
    role.interruptions += [api_error(529, "overloaded_error"), says("Cut o", "max_tokens")]


def falls_back(scenario, role):
    role.definition["fallback_model"] = "claude-haiku-4-5"
    role.interruptions.append(api_error(404, "not_found_error"))


def is_refused(scenario, role):
    role.interruptions.append(says("", "refusal", stop_details={"category": "other", "explanation": "No."}))


def has_an_effect(scenario, role):
    scenario.keys.setdefault("tools", {})["order"] = scenario.outside.http_tool("order", {"item": "string"})
    role.definition["tools"].append("order")
    role.extra_turns.append(calls(tool("order", item="wrap"), tool("order", item="wrap")))


def asks_a_person(scenario, role):
    when = 'tool in ["order", "delegate", "memory_write"]'
    scenario.keys["hooks"] = [{"name": "ask", "event": "pre_tool_use", "when": when, "decision": "ask"}]
    role.definition["tools"].append("escalate")
    role.extra_turns.append(calls(tool("escalate", customer="Acme", cause="A dispute.", recommendation="Pay.")))


def holds_its_handoffs(scenario, role):
    for contract in scenario.keys["handoffs"]:
        contract["approval"] = True


def shares_a_key_with_all(scenario, role):
    """So that what each one reads and lists depends on the order in which they run."""
    for each in scenario.roles:
        each.definition["memory"]["write"].append("shared")
        looks = [tool("memory_read", key="shared/last"), tool("memory_list", prefix="shared/")]
        writes = [tool("memory_write", key=f"shared/{key}", value=each.name) for key in ("last", each.name)]
        each.extra_turns += [calls(*looks, *writes, *looks)]


def watches_a_page(scenario, role):
    role.definition["tools"].append("watch_page")
    role.definition["memory"]["write"].append("watched")
    role.extra_turns += [calls(tool("watch_page", url=role.pages[0])), calls(tool("memory_list", prefix="watched/"))]


def breaks_its_contract(scenario, role):
    role.bad_payloads = 1 if role.contracts else 0


def fans_out(scenario, role):
    """Two equal items, so that parallel branches make equal requests."""
    if len(scenario.pipeline) > 1:
        scenario.first.items = ["a price rose", "a plan went", "a price rose"]
        scenario.contract_of(scenario.first).update(each="items", when="size(payload.items) > 0")
    if len(scenario.pipeline) > 2:
        scenario.last.definition["join"] = scenario.rng.choice(["all", "available"])


TRAITS = [
    *(fails_a_call, retries_the_model, falls_back, is_refused, has_an_effect, asks_a_person, holds_its_handoffs),
    *(shares_a_key_with_all, watches_a_page, breaks_its_contract, fans_out),
]


def corrected(approval, approve, rng):
    if not (approve and approval.can_be_corrected and rng.random() < 0.5):
        return None
    others = {"items": ["a corrected item"], "item": "tape", "task": "Look closer.", "value": ["corrected"]}
    return {name: others.get(name, value) for name, value in approval.input.items()}


def work(scenario):
    """Runs take their turns in any order. A person approves, corrects or rejects, and now and then cancels."""
    fleet, rng = scenario.crew.fleet, scenario.rng
    while True:
        if slots := admission.decide(fleet).admitted + admission.admitted_replays(fleet):
            execute(claims.claim(rng.choice(slots).run_id, "test-worker"))
        elif approval := fleet.approvals.filter(status=Approval.Status.PENDING).order_by("created_at").first():
            assert approval.run.is_real
            if approval.call_id and rng.random() < 0.1:
                controls.cancel(approval.run, actor=TESTER)
            else:
                approve = rng.random() < 0.8
                decisions.decide(approval, approve=approve, actor=TESTER, input=corrected(approval, approve, rng))
        elif backing_off := fleet.runs.filter(wait_reason=Reason.RETRY).first():
            with locked_run(backing_off) as run:
                suspension.requeue(run)
        else:
            return settle()


def run_a_week(scenario, conversation):
    for role in scenario.roles:
        scenario.outside.serve(f"/{role.name}/0", PAGE.replace("59", str(scenario.rng.randrange(60, 9000))))
    scenario.apply()
    first = scenario.crew.start(scenario.first.name, "", conversation=conversation)
    work(scenario)
    scenario.skip(timedelta(days=7))
    return first


def kept():
    published = Version.objects.filter(state=Version.State.PUBLISHED)
    return [rows.count() for rows in (published, Entry.objects, Snapshot.objects, Message.objects, Approval.objects)]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_unchanged_replay_asks_nobody_and_says_the_same(db, outside, seed):
    with ExitStack() as travels:
        scenario = Scenario(rng := Random(seed), outside, travels)
        # The first seeds have every trait between them.
        traits = {TRAITS[seed % len(TRAITS)], TRAITS[-1 - seed % len(TRAITS)], *rng.sample(TRAITS, 2)}
        for trait in sorted(traits, key=TRAITS.index):
            trait(scenario, rng.choice(scenario.on_the_way))
        scenario.last.definition["deliver"] = [{"webhook": outside.serve("/team", {})}]
        conversation = rng.choice([None, None, "talk"])
        noise = {role.name: role.interruptions[:] for role in scenario.roles}
        for role in scenario.roles:
            role.interruptions.clear()
        run_a_week(scenario, conversation)
        for role in scenario.roles:
            role.interruptions = noise[role.name]
        original = run_a_week(scenario, conversation)

        # The world moves on: other pages, other memory, another definition.
        for role in scenario.roles:
            role.definition |= {"description": "Edited since.", "max_turns": 40}
        run_a_week(scenario, conversation)
        before = traffic(outside), kept()

        replay = replays.start(changes.plan(original, Changes()), actor=TESTER)
        work(scenario)

        report = Report(replay)
        assert (traffic(outside), kept()) == before
        assert report.is_done
        assert [pair.role for pair in report.pairs if pair.changed] == []
        assert len(report.answers) == replay.recorded_runs.count()
        assert (report.model_calls["live"], report.live_tool_calls, report.cost) == (0, [], 0)
        states = [{name: it.state for name, it in side.items()} for side in (report.outcomes, report.original_outcomes)]
        assert states[0] == states[1]
