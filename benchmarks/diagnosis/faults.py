"""One way to plant each cause, in the scenario and never in the records.

Each takes a role on the way to the outcome, runs the fleet, and returns the role in which the fault arose. It
raises `DoesNotFit` for a fleet whose shape has no position for it.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any
from unittest.mock import patch

from apps.accounts import users
from apps.agents.loop import Agent
from apps.engine import claims, controls
from apps.followup import reviews
from apps.memory import eviction
from apps.outbox import sender
from benchmarks.diagnosis.fleets import Scenario
from benchmarks.diagnosis.noise import REFUSAL
from benchmarks.diagnosis.scripted_roles import ScriptedRole
from tests.support import elsewhere
from tests.support.crew import TESTER, drain, tick
from tests.support.outside import Answer, Raw, api_error, calls, says, tool

Fault = Callable[[Scenario, ScriptedRole], ScriptedRole]


class DoesNotFit(Exception):
    pass


def source_unreachable(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    role.definition["sources"] = list(role.pages)  # a 404 at an address that nobody gave it would be a harmless guess
    for url in scenario.rng.sample(role.pages, scenario.rng.randint(1, len(role.pages))):
        scenario.outside.serve(
            url.removeprefix(scenario.outside.url), "", status=scenario.rng.choice([403, 404, 503, 200])
        )
    return _run_spoilt(scenario, role)


def tool_failed(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    give_a_tool(scenario, role, status=500)
    return _run_spoilt(scenario, role)


def contract_changed(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    producer = one_of(scenario, scenario.pipeline[:-1])
    scenario.apply()
    scenario.contract_of(producer)["schema"] = {"items": ["string"], "severity": "integer"}
    return _run(scenario, producer)


def contract_violated(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    producer = one_of(scenario, scenario.pipeline[:-1])
    producer.bad_payloads = 3
    return _run(scenario, producer)


def handoff_missing(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    producer = one_of(scenario, scenario.pipeline[:-1])
    producer.contracts, producer.bad_payloads = [], 0
    return _run(scenario, producer)


def memory_evicted(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    reader = one_of(scenario, [role for role in scenario.pipeline if role.reads])
    namespace, by_hand = reader.reads.partition("/")[0], scenario.rng.random() < 0.5
    scenario.keys["memory"] = {namespace: {"ttl": "90d" if by_hand else "1h"}}
    scenario.run_up_to(reader)
    if by_hand:
        key = scenario.crew.fleet.memory_entries.filter(key__startswith=f"{namespace}/").latest("published_at").key
        eviction.delete(scenario.crew.fleet, key, actor=TESTER)
    scenario.skip(timedelta(hours=2))
    drain()
    return reader


def memory_never_written(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    role.reads = role.reads.replace("notes", "note") or "archive/notes"
    role.definition["memory"]["read"].append("archive")
    role.definition["prompt"] = f"You play {role.name}. Read {role.reads}."
    return _run(scenario, role)


def memory_denied(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    if role.writes:
        role.definition["memory"]["write"] = ["elsewhere"]
        role.writes_when_empty = True
    else:
        role.extra_turns.append(calls(tool("memory_read", key="payroll/salaries")))
        role.definition["prompt"] = f"You play {role.name}. Read payroll/salaries."
    return _run_spoilt(scenario, role)


def queue_blocked(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    hog = one_of(scenario, scenario.bystanders)
    scenario.keys["limits"]["max_parallel_runs"] = 1
    scenario.run_up_to(role)
    controls.set_role_paused(scenario.crew.fleet, role.name, True, actor=TESTER)
    assert claims.claim(scenario.crew.start(hog.name).id, "busy")
    controls.set_role_paused(scenario.crew.fleet, role.name, False, actor=TESTER)
    return role


def budget_exceeded(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    scenario.keys["budgets"] = [{"tokens": 50, "per": scenario.rng.choice(["run", "month"]), "role": role.name}]
    return _run(scenario, role)


def timed_out(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    role.definition["timeout"] = "0.2s"
    role.interruptions.clear()  # a back-off that does not fit the time left is the model's error
    return _run_answering(scenario, role, says("Too late.", delay=2))


def hook_denied(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    _give_a_hook(scenario, role, "deny")
    return _run_spoilt(scenario, role)


def approval_pending(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    if role.contracts:
        scenario.contract_of(role)["approval"] = True
    else:
        _give_a_hook(scenario, role, "ask")
    return _run(scenario, role)


def model_error(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    errors = [api_error(529, "overloaded_error"), api_error(401, "authentication_error")]
    return _run_answering(scenario, role, scenario.rng.choice(errors))


def model_refused(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    return _run_answering(scenario, role, REFUSAL)


def output_truncated(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    return _run_answering(scenario, role, says("It begins and", "max_tokens"))


def loop_detected(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    return _run_answering(scenario, role, calls(tool("fetch_page", url=role.pages[0])))


def max_turns(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    role.definition["max_turns"] = 1
    return _run(scenario, role)


def depth_exceeded(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    limit = max(scenario.depths.values()) - 1
    callers = [role for role in scenario.on_the_way if role.delegates and scenario.depths[role.name] == limit]
    scenario.keys["limits"]["max_delegation_depth"] = limit
    return _run_spoilt(scenario, one_of(scenario, callers if len(callers) == 1 else []))


def role_changed(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    scenario.run()
    scenario.clear_faults()
    role.definition["prompt"] = f"You play {role.name}. Be brief."
    role.answers_empty = True
    for other in scenario.pipeline:
        other.passes_on_junk = True  # an empty hand-off would be a quiet week
        other.writes_when_empty = True
    return _run(scenario, role)


def role_paused(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    role.definition["paused"] = True
    if role is not scenario.first:
        return _run(scenario, role)
    _pass_a_tick(scenario)
    tick()
    return role


def schedule_missed(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    _pass_a_tick(scenario)
    return scenario.first


def no_worker(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    scenario.run_up_to(role)
    return role


def delivery_failed(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    scenario.last.definition["deliver"] = [
        {"webhook": scenario.outside.serve("/inbox", status=scenario.rng.choice([410, 500]))}
    ]
    scenario.run()
    sender.send_due()
    return scenario.last


def eval_failed(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    role.definition["evals"] = [{"name": "too short", "check": "size(output) > 100000", "required": True}]
    return _run(scenario, role)


def rated_bad(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    scenario.run()
    reviews.rate(scenario.crew.runs(scenario.last.name)[-1], users.invited("reader@example.com"), False, "Too thin.")
    return scenario.last


def run_cancelled(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    scenario.run_up_to(role)
    lease = claims.claim(scenario.crew.runs(role.name)[-1].id, "busy")
    assert lease
    controls.cancel(lease.run, actor=TESTER)
    drain()
    return role


def internal_error(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    """No scenario leads to one, so the loop is made to raise."""
    advance = Agent.advance

    def raise_in_role(agent: Agent) -> Any:
        if agent.run.role.name == role.name:
            raise RuntimeError("planted")
        return advance(agent)

    with patch.object(Agent, "advance", raise_in_role):
        return _run(scenario, role)


def program_failed(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    """Only a role that runs elsewhere has a program, so the pipeline is played as spans."""
    faulty, names = scenario.rng.choice(scenario.pipeline), [role.name for role in scenario.pipeline]
    fleet = scenario.crew.apply(dict.fromkeys(names, elsewhere.OBSERVED), outcomes={"report": {"role": names[-1]}})
    scenario.skip(timedelta(hours=1))
    good, broken = elsewhere.Program(ago=120), elsewhere.Program()
    with good.span("main"):
        for name in names:
            good.answers(name, "Go on.", "Done.")
    with broken.span("main", error="KeyError: 'items'"):
        for name in names[: names.index(faulty.name)]:
            broken.answers(name, "Go on.", "Done.")
        broken.answers(faulty.name, "Go on.", None, error="KeyError: 'items'")
    elsewhere.send(fleet, [*good.spans, *broken.spans])
    return faulty


def one_of(scenario: Scenario, roles: list[ScriptedRole]) -> ScriptedRole:
    if not roles:
        raise DoesNotFit
    return scenario.rng.choice(roles)


def _run(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    scenario.run()
    return role


def _run_spoilt(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    """Mostly the role then has nothing to show. Otherwise it soldiers on, and the outcome is there."""
    role.answers_empty = scenario.rng.random() < 0.75
    return _run(scenario, role)


def _run_answering(scenario: Scenario, role: ScriptedRole, answer: Answer | Raw) -> ScriptedRole:
    role.always = answer
    return _run(scenario, role)


def give_a_tool(scenario: Scenario, role: ScriptedRole, **answer: Any) -> None:
    scenario.keys["tools"] = {"lookup": scenario.outside.http_tool("lookup", {"id": "integer"}, **answer)}
    role.definition["tools"].append("lookup")
    role.extra_turns.append(calls(tool("lookup", id=7)))


def _give_a_hook(scenario: Scenario, role: ScriptedRole, decision: str) -> None:
    give_a_tool(scenario, role)
    scenario.keys["hooks"] = [{"name": "guard", "event": "pre_tool_use", "tool": "lookup", "decision": decision}]


def _pass_a_tick(scenario: Scenario) -> None:
    scenario.first.definition["triggers"] = [{"cron": "0 9 * * *"}]
    scenario.apply()
    scenario.skip(timedelta(days=1, minutes=1))
