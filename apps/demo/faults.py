"""Four ways to break the watchlist. Each changes the world or the definition, and then the fleet really runs."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

from apps.accounts.audit import Actor
from apps.core.errors import Conflict, Invalid
from apps.core.text import clip, did_you_mean
from apps.demo.samples import RESPONDER, SCAN
from apps.demo.world import state
from apps.engine.triggers import start_run
from apps.fleets import definitions
from apps.fleets.models import Fleet
from apps.runs.models import Run
from apps.runs.states import Trigger

STORM_QUESTIONS = 18  # more than two slots can answer within the queue's timeout
CONTRACT, NEW_FIELD = "watchlist-findings", "screenshot_url"
NAMESPACE, TIGHT_CAP, USUAL_CAP = "watchlist", 1, 10_000

Definition = dict[str, Any]


@dataclass(frozen=True)
class Fault:
    name: str
    title: str
    story: str
    plant: Callable[[Fleet, Actor], Run]  # gives the run to watch


def plant(fleet: Fleet, name: str, *, actor: Actor) -> Run:
    """Fixes the world first, so that there is one cause to find."""
    if name not in FAULTS:
        raise Invalid(f"There is no fault {clip(name, 50)!r}.{did_you_mean(name, FAULTS)}")
    fix(fleet, actor=actor)
    return FAULTS[name].plant(fleet, actor)


def planted(fleet: Fleet) -> list[Fault]:
    """Those that last until they are fixed. A storm passes by itself."""
    lasting = {
        "sites": state.read().outage,
        "contract": NEW_FIELD in _finding_schema(fleet.definition),
        "eviction": _is_capped(fleet.definition),
    }
    return [FAULTS[name] for name, there in lasting.items() if there]


def fix(fleet: Fleet, *, actor: Actor) -> None:
    def undo(definition: Definition) -> None:
        _finding_schema(definition).pop(NEW_FIELD, None)
        if _is_capped(definition):
            definition["memory"][NAMESPACE]["max_entries"] = USUAL_CAP

    with state.change() as world:
        world.outage = False
    definitions.edit(fleet, undo, actor=actor, note="Fix the demo")


def scan(fleet: Fleet, actor: Actor) -> Run:
    return start_run(fleet, SCAN, Trigger.MANUAL, actor=actor)


def _take_sites_down(fleet: Fleet, actor: Actor) -> Run:
    with state.change() as world:
        world.outage = True
    return scan(fleet, actor)


def _change_contract(fleet: Fleet, actor: Actor) -> Run:
    def require_field(definition: Definition) -> None:
        if not (schema := _finding_schema(definition)):
            raise Conflict(f"The contract {CONTRACT} no longer has a list of findings to add a field to.")
        schema[NEW_FIELD] = "url"

    definitions.edit(fleet, require_field, actor=actor, note="Every finding should come with a screenshot")
    return scan(fleet, actor)


def _shrink_memory(fleet: Fleet, actor: Actor) -> Run:
    def cap(definition: Definition) -> None:
        definition.setdefault("memory", {}).setdefault(NAMESPACE, {})["max_entries"] = TIGHT_CAP

    definitions.edit(fleet, cap, actor=actor, note="Keep only the newest findings")
    return scan(fleet, actor)


def _raise_storm(fleet: Fleet, actor: Actor) -> Run:
    names = islice(cycle(("Bolt", "Acme", "Fathom")), STORM_QUESTIONS)
    questions = [f"What exactly changed in {name}'s pricing?" for name in names]
    return [start_run(fleet, RESPONDER, Trigger.API, question, actor=actor) for question in questions][-1]


def _finding_schema(definition: Definition) -> Definition:
    for handoff in definition.get("handoffs", []):
        match handoff:
            case {"handoff": name, "schema": {"findings": [dict() as finding]}} if name == CONTRACT:
                return finding
    return {}


def _is_capped(definition: Definition) -> bool:
    return definition.get("memory", {}).get(NAMESPACE, {}).get("max_entries") == TIGHT_CAP


FAULTS = {
    fault.name: fault
    for fault in (
        Fault("sites", "Take three sites down", "Two sites fail, and one has a consent wall.", _take_sites_down),
        Fault("contract", "Change the contract", "Findings now need a field that the scan lacks.", _change_contract),
        Fault("eviction", "Evict the memory", "A cap of one entry pushes out the raw diffs.", _shrink_memory),
        Fault("storm", "Send a storm of questions", f"{STORM_QUESTIONS} at once, for two slots.", _raise_storm),
    )
}
