"""One way to plant each cause that raises no error. They work as those in `faults` do."""

from benchmarks.diagnosis.faults import give_a_tool, one_of
from benchmarks.diagnosis.fleets import PAGE, Scenario
from benchmarks.diagnosis.scripted_roles import ScriptedRole

EXCUSES = [
    "I was not able to do this, as I have no access to the data.",
    "Leider konnte ich die Aufgabe nicht erledigen.",
    "Which of these topics matters most to you?",
]


def sources_skipped(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    role.definition["sources"] = [*role.pages, scenario.outside.serve("/unread", PAGE)]
    scenario.run()
    return role


def empty_result(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    _after_a_good_chain(scenario, role, {"results": [], "total": 0})
    return role


def failure_in_a_reply(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    replies = [{"ok": False, "error": "token_expired"}, {"data": None, "errors": [{"message": "Zugriff verweigert"}]}]
    _after_a_good_chain(scenario, role, scenario.rng.choice(replies))
    return role


def result_truncated(scenario: Scenario, role: ScriptedRole) -> ScriptedRole:
    archive = "<p>Deliveries ran to plan, and no terms were altered in that period.</p>" * 1000
    role.pages.append(scenario.outside.serve("/archive", PAGE + archive))
    scenario.run()
    return role


def stale_memory(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    writer = one_of(scenario, [role for role in scenario.pipeline if role.writes])
    writer.definition["prompt"] = f"You play {writer.name}. Store what you find under {writer.writes}."
    scenario.run()
    scenario.clear_faults()
    writer.writes = ""
    scenario.run()
    return writer


def non_answer(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    role = one_of(scenario, [role for role in scenario.on_the_way if not role.contracts])
    scenario.clear_faults()  # or it may be asked twice
    role.answer = scenario.rng.choice(EXCUSES)
    scenario.run()
    return role


def repeated_answer(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    producer = one_of(scenario, scenario.pipeline[-2:-1])
    producer.items, scenario.last.answer = ["Acme has raised its prices"], "This week only Acme is news: it costs more."
    scenario.run()
    scenario.clear_faults()
    producer.items = ["A depot has opened in Leipzig"]
    scenario.run()
    return scenario.last


def findings_dropped(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    producer = one_of(scenario, scenario.pipeline[-2:-1])
    producer.items = ["A price rose at Acme", "A depot has opened in Leipzig", "Orders now start at 400 cartons"]
    scenario.last.answer = "A price rose at Acme, and they want 400 cartons or more."
    scenario.run()
    return scenario.last


def unsupported_figure(scenario: Scenario, _: ScriptedRole) -> ScriptedRole:
    misquote = "The Pro plan costs 95 a month and includes ten seats."
    role = one_of(scenario, scenario.pipeline[-2:])
    role.items, scenario.last.answer = [misquote], misquote
    scenario.run()
    return role


def _after_a_good_chain(scenario: Scenario, role: ScriptedRole, reply: object) -> None:
    scenario.clear_faults()
    give_a_tool(scenario, role, body={"results": [{"name": "Acme", "note": "A price rose."}], "total": 1})
    scenario.run()
    scenario.outside.serve("/lookup", reply)
    role.answers_empty = scenario.rng.random() < 0.5
    scenario.run()
