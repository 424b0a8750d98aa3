"""Removing a role, a hand-off, a tool or an outcome, together with whatever cannot stay without it."""

import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.accounts.audit import Actor
from apps.core.errors import Conflict, NotFound
from apps.core.text import digest
from apps.fleets import definitions
from apps.fleets.checks import references
from apps.fleets.checks.select import texts
from apps.fleets.checks.values import EXPRESSIONS
from apps.fleets.definitions import Applied
from apps.fleets.models import Fleet
from apps.fleets.spec import FleetSpec, handoff_tool_name
from apps.fleets.tool_names import belongs_to
from apps.handoffs.models import Handoff
from apps.validation.schemas import field_name

Definition = dict[str, Any]

NOUNS = {"role": "role", "handoff": "hand-off", "tool": "tool", "outcome": "outcome"}


@dataclass(frozen=True)
class Plan:
    after: Definition
    consequences: list[str]
    mentions: list[str]  # texts that name it, and stay as they are
    digest: str  # of what goes, so that a page that showed less removes nothing


def plan(definition: Definition, kind: str, name: str) -> Plan:
    spec, after = FleetSpec.model_validate(definition), copy.deepcopy(definition)
    handoffs = {each.handoff: each for each in spec.handoffs}
    parts: dict[str, Any] = {"role": spec.roles, "handoff": handoffs, "tool": spec.tools, "outcome": spec.outcomes}
    if name not in parts.get(kind, ()):
        raise NotFound(_("{name} is not a part of this fleet, or no longer.").format(name=name))
    consequences = [*_REMOVERS[kind](spec, after, name), *_left_behind(spec, after)]
    mentions = [] if kind == "outcome" else list(_mentions(after, name))
    return Plan(after, consequences, mentions, digest(parts[kind][name].as_meant(), consequences))


def remove(fleet: Fleet, kind: str, name: str, *, seen: str, actor: Actor) -> Applied:
    def change(definition: Definition) -> None:
        newest = plan(definition, kind, name)
        if newest.digest != seen:
            raise Conflict(_("Nothing was removed: the fleet was changed meanwhile. Check what would go now."))
        definition.clear()
        definition.update(newest.after)

    return definitions.edit(fleet, change, actor=actor)


def under_way(fleet: Fleet, kind: str, name: str) -> Iterator[str]:
    """What it means for work that has begun."""
    if kind == "role" and (count := fleet.runs.filter(role__name=name, started_at=None, ended_at=None).count()):
        said = ngettext(
            "{count} run of it waits, and will not start.", "{count} runs of it wait, and will not start.", count
        )
        yield said.format(count=count)
    held = fleet.handoffs.filter(contract__name=name, status=Handoff.Status.HELD)
    if kind == "handoff" and (count := held.count()):
        said = ngettext(
            "{count} held payload will not be delivered.", "{count} held payloads will not be delivered.", count
        )
        yield said.format(count=count)


def drop_idle_joins(definition: Definition) -> list[str]:
    """Returns the roles that were left with nothing to wait for."""
    consumers = {name for _, name in texts(definition, "handoffs.*.consumer.*")}
    return [name for name, role in definition["roles"].items() if name not in consumers and role.pop("join", None)]


def _role(spec: FleetSpec, after: Definition, name: str) -> Iterator[str]:
    role = spec.roles[name]
    del after["roles"][name]
    if role.triggers:
        yield _("Its schedules, webhooks and Slack mentions start nothing any more.")
    if role.deliver:
        yield _("Its answers are no longer delivered.")
    for handoff in spec.handoffs:
        if handoff.producer == name or handoff.consumer == [name]:
            yield _("The hand-off {handoff} is removed too.").format(handoff=handoff.handoff)
            _drop(after, "handoffs", lambda each, gone=handoff.handoff: each["handoff"] == gone)
        elif name in handoff.consumer:
            yield _("The hand-off {handoff} goes on to its other roles.").format(handoff=handoff.handoff)
            next(each for each in after["handoffs"] if each["handoff"] == handoff.handoff)["consumer"].remove(name)
    for outcome in (outcome for outcome, each in spec.outcomes.items() if each.role == name):
        yield _("The outcome {outcome} is removed too.").format(outcome=outcome)
        yield from _outcome(spec, after, outcome)
    for caller, each in after["roles"].items():
        if _drop(each, "delegates", lambda delegate: delegate == name):
            yield _("{role} can no longer delegate to it.").format(role=caller)
    if _drop(after, "budgets", lambda budget: budget.get("role") == name):
        yield _("Its own budget is removed too.")


def _handoff(spec: FleetSpec, after: Definition, name: str) -> Iterator[str]:
    handoff = spec.handoff(name)
    assert handoff
    _drop(after, "handoffs", lambda each: each["handoff"] == name)
    for consumer in handoff.consumer:
        yield _("{consumer} no longer gets it from {producer}.").format(consumer=consumer, producer=handoff.producer)


def _tool(spec: FleetSpec, after: Definition, name: str) -> Iterator[str]:
    _delete(after, "tools", name)
    for role, each in after["roles"].items():
        if _drop(each, "tools", lambda tool: belongs_to(tool, name, listing=spec.tools[name].lists_its_tools)):
            yield _("{role} can no longer use it.").format(role=role)


def _outcome(spec: FleetSpec, after: Definition, name: str) -> Iterator[str]:
    _delete(after, "outcomes", name)
    yield _("Nobody is told any more when {outcome} is missing or empty.").format(outcome=name)
    if spec.outcomes[name].hold:
        yield _("A bad answer of {role} is no longer held for a person.").format(role=spec.outcomes[name].role)


_REMOVERS = {"role": _role, "handoff": _handoff, "tool": _tool, "outcome": _outcome}


def _left_behind(before: FleetSpec, after: Definition) -> Iterator[str]:
    drop_idle_joins(after)
    started = {name for _, name in texts(after, "handoffs.*.consumer.*", "roles.*.delegates.*")}
    for name in sorted((_started_by_others(before) - started) & after["roles"].keys()):
        if not after["roles"][name].get("triggers") and not before.is_observed(name):
            yield _("Nothing starts {role} any more, except a person.").format(role=name)
    yield from _hooks(after)


def _started_by_others(spec: FleetSpec) -> set[str]:
    consumers = {name for handoff in spec.handoffs for name in handoff.consumer}
    return consumers | {name for role in spec.roles.values() for name in role.delegates}


def _hooks(after: Definition) -> Iterator[str]:
    """A hook that names no tool applies to all, so one that has lost its last has to go."""
    idle = {problem.path for problem in references.problems(after)}
    for number, hook in reversed(list(enumerate(after.get("hooks", [])))):
        patterns = hook.get("tool", [])
        left = [pattern for place, pattern in enumerate(patterns) if ("hooks", number, "tool", place) not in idle]
        if patterns and not left:
            del after["hooks"][number]
            yield _("The hook {hook} is removed too, as it applies to nothing else.").format(hook=hook["name"])
        elif left != patterns:
            hook["tool"] = left
            yield _("The hook {hook} stays for its other tools.").format(hook=hook["name"])


def _mentions(after: Definition, name: str) -> Iterator[str]:
    named = re.compile(rf"(?<![\w-])({re.escape(name)}(__\w+)?|{handoff_tool_name(name)})(?![\w-])")
    for path, text in texts(after, "roles.*.prompt"):
        if named.search(text):
            yield _("The prompt of {role}").format(role=path[1])
    for path, text in texts(after, *EXPRESSIONS):
        if named.search(text):
            yield _("The rule {place}: {rule}").format(place=field_name(path), rule=text)


def _drop(holder: Definition, key: str, goes: Callable[..., bool]) -> bool:
    """Takes items out of a list, and says whether there were any."""
    listed = holder.get(key)
    if not isinstance(listed, list) or not any(map(goes, listed)):
        return False
    holder[key] = [item for item in listed if not goes(item)]
    if not holder[key]:
        del holder[key]
    return True


def _delete(definition: Definition, key: str, name: str) -> None:
    del definition[key][name]
    if not definition[key]:
        del definition[key]
