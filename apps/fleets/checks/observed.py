"""Rules about roles that run elsewhere, which fleetdash can neither start nor steer."""

from collections.abc import Iterator
from typing import Any

from apps.fleets.checks.select import sections, texts
from apps.fleets.problems import Path, Problem
from apps.fleets.spec import HandoffSpec, RoleSpec
from apps.validation.schemas import show

MAX_AGENT_NAME = 128  # what is kept of the name in a span

_ROLE_KEYS = {"observed", "description", "owner", "evals", "model", "timeout"}
_HANDOFF_KEYS = {"handoff", "producer", "consumer", "description", "optional", "schema", "json_schema"}


def names(data: dict[str, Any]) -> set[str]:
    roles = sections(data, "roles.*")
    return {str(path[1]) for path, role in roles if role.get("observed") not in (None, False, "false")}


def problems(data: dict[str, Any]) -> Iterator[Problem]:
    observed = names(data)
    for path, role in sections(data, "roles.*"):
        if path[1] in observed:
            yield from _without_effect(path, role, RoleSpec().as_meant(), _ROLE_KEYS)
        else:
            yield from _prompt((*path, "prompt"), role.get("prompt"))
    yield from _agents(data, observed)
    yield from _handoffs(data, observed)
    for path, name in texts(data, "roles.*.delegates.*"):
        if name in observed:
            yield Problem(path, f"{show(name)} runs elsewhere, so no role can delegate to it.")


def _prompt(path: Path, prompt: Any) -> Iterator[Problem]:
    if prompt is None:
        yield Problem(path, "is required, but missing.")
    elif isinstance(prompt, str) and not prompt.strip():
        yield Problem(path, f"{show(prompt)} is blank.")


def _without_effect(path: Path, section: dict[str, Any], defaults: dict[str, Any], kept: set[str]) -> Iterator[Problem]:
    """A default may stand, since a restored version spells them all out. A file gives every value as text."""
    for key, value in section.items():
        if key not in kept and value and str(value).lower() != str(defaults.get(key)).lower():
            yield Problem((*path, key), "has no effect on agents that run elsewhere. Leave it out.")


def _agents(data: dict[str, Any], observed: set[str]) -> Iterator[Problem]:
    named = {path[1]: agent.strip() for path, agent in texts(data, "roles.*.observed.agent")}
    roles_by_agent: dict[str, str] = {}
    for role in sorted(observed):
        path, agent = ("roles", role, "observed"), named.get(role, role)
        if len(agent) > MAX_AGENT_NAME:
            yield Problem((*path, "agent"), f"{show(agent)} is longer than {MAX_AGENT_NAME} characters.")
        elif (other := roles_by_agent.setdefault(agent, role)) != role:
            yield Problem(path, f"the agent {show(agent)} is the role {other} already, and can be only one.")


def _handoffs(data: dict[str, Any], observed: set[str]) -> Iterator[Problem]:
    defaults = HandoffSpec(handoff="", producer="", consumer=[]).as_meant()
    for path, handoff in sections(data, "handoffs.*"):
        parties = {name for _, name in texts(handoff, "producer", "consumer.*")}
        if parties.isdisjoint(observed):
            continue
        if own := sorted(parties - observed):
            message = f"joins {show(own[0])} to a role that runs elsewhere. Either all its roles do, or none."
            yield Problem(path, message)
        yield from _without_effect(path, handoff, defaults, _HANDOFF_KEYS)
