"""Ways to break a sample fleet. Each changes the world or the definition, and then the fleet really runs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from typing import Any

from apps.accounts.audit import Actor
from apps.core.errors import Conflict, Invalid
from apps.core.text import clip, did_you_mean
from apps.demo import samples
from apps.demo.model import instructions
from apps.demo.samples import LEADS, RESPONDER, SCAN, WATCHLIST
from apps.demo.world import state
from apps.engine.triggers import start_run
from apps.fleets import definitions
from apps.fleets.models import Fleet
from apps.runs.models import Run
from apps.runs.states import Trigger

STORM_QUESTIONS = 18  # more than two slots can answer within the queue's timeout
CONTRACT, NEW_FIELD = "watchlist-findings", "screenshot_url"
NAMESPACE, TIGHT_CAP, USUAL_CAP = "watchlist", 1, 10_000
FEWER_FINDINGS = "Hand over at most two findings, so that the briefing stays readable."
IN_EUROS = "Our readers are in Europe, so give prices in euros."

Definition = dict[str, Any]


@dataclass(frozen=True)
class Fault:
    name: str
    title: str
    story: str
    plant: Callable[[Fleet, Actor], Run]  # gives the run to watch
    fleet: str = WATCHLIST


def named(name: str) -> Fault:
    if name not in FAULTS:
        raise Invalid(f"There is no fault {clip(name, 50)!r}.{did_you_mean(name, FAULTS)}")
    return FAULTS[name]


def plant(fleet: Fleet, name: str, *, actor: Actor) -> Run:
    """Fixes the fleet first, so that there is one cause to find."""
    fault = named(name)
    fix(fleet, actor=actor)
    return fault.plant(fleet, actor)


def planted(fleet: Fleet) -> list[Fault]:
    """Those that last until they are fixed. A storm passes by itself."""
    world, definition = state.read(), fleet.definition
    prompt = _prompt(definition)
    lasting = {
        "sites": world.outage,
        "contract": NEW_FIELD in _finding_schema(definition),
        "eviction": _is_capped(definition),
        "dropped": FEWER_FINDINGS in prompt and instructions.most_findings(prompt) is not None,
        "misquote": IN_EUROS in prompt and instructions.wants_euros(prompt),
        "quiet": world.leads_withheld,
    }
    return [FAULTS[name] for name, there in lasting.items() if there and FAULTS[name].fleet == fleet.slug]


def fix(fleet: Fleet, *, actor: Actor) -> None:
    if fleet.slug == LEADS:
        with state.change() as world:
            world.leads_withheld = False
        return
    with state.change() as world:
        world.outage = False
    definitions.edit(fleet, _undo_edits, actor=actor, note="Fix the demo")


def _undo_edits(definition: Definition) -> None:
    _finding_schema(definition).pop(NEW_FIELD, None)
    if _is_capped(definition):
        definition["memory"][NAMESPACE]["max_entries"] = USUAL_CAP
    for sentence in (FEWER_FINDINGS, IN_EUROS):
        if sentence in (prompt := _prompt(definition)):
            definition["roles"][SCAN]["prompt"] = re.sub(rf"\n?{re.escape(sentence)}\n?", "", prompt)


def _take_sites_down(fleet: Fleet, actor: Actor) -> Run:
    with state.change() as world:
        world.outage = True
    return samples.start(fleet, actor)


def _withhold_leads(fleet: Fleet, actor: Actor) -> Run:
    with state.change() as world:
        world.leads_withheld = True
    return samples.start(fleet, actor)


def _change_contract(fleet: Fleet, actor: Actor) -> Run:
    def require_field(definition: Definition) -> None:
        if not (schema := _finding_schema(definition)):
            raise Conflict(f"The contract {CONTRACT} no longer has a list of findings to add a field to.")
        schema[NEW_FIELD] = "url"

    definitions.edit(fleet, require_field, actor=actor, note="Every finding should come with a screenshot")
    return samples.start(fleet, actor)


def _shrink_memory(fleet: Fleet, actor: Actor) -> Run:
    def cap(definition: Definition) -> None:
        definition.setdefault("memory", {}).setdefault(NAMESPACE, {})["max_entries"] = TIGHT_CAP

    definitions.edit(fleet, cap, actor=actor, note="Keep only the newest findings")
    return samples.start(fleet, actor)


def _add_to_prompt(sentence: str, note: str, fleet: Fleet, actor: Actor) -> Run:
    def add(definition: Definition) -> None:
        if not _prompt(definition):
            raise Conflict(f"The fleet no longer has a role {SCAN} with a prompt to edit.")
        definition["roles"][SCAN]["prompt"] += f"\n{sentence}\n"

    definitions.edit(fleet, add, actor=actor, note=note)
    return samples.start(fleet, actor)


def _raise_storm(fleet: Fleet, actor: Actor) -> Run:
    names = islice(cycle(("Bolt", "Acme", "Fathom")), STORM_QUESTIONS)
    questions = [f"What exactly changed in {name}'s pricing?" for name in names]
    return [start_run(fleet, RESPONDER, Trigger.API, question, actor=actor) for question in questions][-1]


def _prompt(definition: Definition) -> str:
    return definition["roles"].get(SCAN, {}).get("prompt", "")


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
        Fault(
            "misquote",
            "Misquote a price",
            "The scan is told to give prices in euros, and has no exchange rate.",
            partial(_add_to_prompt, IN_EUROS, "Prices for our European readers"),
        ),
        Fault(
            "dropped",
            "Drop a finding",
            "The scan is told to hand over at most two findings.",
            partial(_add_to_prompt, FEWER_FINDINGS, "Keep the briefing readable"),
        ),
        Fault(
            "quiet",
            "Make a source fail quietly",
            "The leads fleet's CRM refuses to list the leads, with status 200.",
            _withhold_leads,
            fleet=LEADS,
        ),
    )
}
