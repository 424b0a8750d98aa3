"""Things that go wrong and do no harm. None of them may be blamed."""

from collections.abc import Callable

from benchmarks.diagnosis.fleets import PAGE, Scenario
from benchmarks.diagnosis.scripted_roles import CACHE, ScriptedRole
from tests.support.outside import Raw, api_error, calls, in_order, says, tool

REFUSAL = says("", "refusal")


def earlier_week(scenario: Scenario) -> None:
    """A chain before the one that is asked about, which half the time failed."""
    scenario.first.interruptions = [REFUSAL] if scenario.rng.random() < 0.5 else []
    scenario.run()


def overload(scenario: Scenario, role: ScriptedRole) -> None:
    role.interruptions += [api_error(529, "overloaded_error")] * scenario.rng.randint(1, 2)


def flaky_site(scenario: Scenario, role: ScriptedRole) -> None:
    url = scenario.outside.serve(f"/{role.name}/flaky", in_order(Raw("", 503), Raw(PAGE)))
    role.extra_turns += [calls(tool("fetch_page", url=url))] * 2


def repaired_handoff(scenario: Scenario, role: ScriptedRole) -> None:
    role.bad_payloads = scenario.rng.randint(1, 2) if role.contracts else 0


def sub_agent_asked_again(scenario: Scenario, role: ScriptedRole) -> None:
    if role.delegates:
        other = role.delegates[0]
        other.interruptions.insert(0, REFUSAL)
        role.extra_turns.append(calls(tool("delegate", role=other.name, task="A first try.")))


def guessed_address(scenario: Scenario, role: ScriptedRole) -> None:
    url = scenario.outside.serve(f"/{role.name}/press", "", status=scenario.rng.choice([404, 410]))
    role.extra_turns.append(calls(tool("fetch_page", url=url)))


def empty_cache(scenario: Scenario, role: ScriptedRole) -> None:
    role.definition["memory"]["read"].append(CACHE)
    role.extra_turns.append(calls(tool("memory_read", key=f"{CACHE}/pages"), tool("fetch_page", url=role.pages[0])))


def refused_note(scenario: Scenario, role: ScriptedRole) -> None:
    role.definition["memory"]["read"].append("drafts")
    role.extra_turns.append(calls(tool("memory_write", key="scratch/plan", value="Read, then write.")))


_IN_A_RUN: list[Callable[[Scenario, ScriptedRole], None]] = [
    overload,
    flaky_site,
    repaired_handoff,
    sub_agent_asked_again,
    guessed_address,
    empty_cache,
    refused_note,
]


def add(scenario: Scenario) -> None:
    for disturb in _IN_A_RUN:
        if scenario.rng.random() < 0.5:
            disturb(scenario, scenario.rng.choice(scenario.on_the_way))
    for role in scenario.side_branches + scenario.bystanders:
        role.always = scenario.rng.choice([REFUSAL, api_error(400, "invalid_request_error"), None])


def afterwards(scenario: Scenario) -> None:
    """Runs that are newer than the chain, and no part of it."""
    for role in scenario.bystanders:
        scenario.crew.run(role.name)
    if scenario.rng.random() < 0.3:
        scenario.first.always = REFUSAL
        scenario.crew.run(scenario.first.name, trial=True)
