"""The roles and hand-offs that a fleet's newest traces suggest, and adding those that an owner chooses."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import Any

from apps.accounts.audit import Actor
from apps.fleets import definitions
from apps.fleets.checks.values import MAX_HANDOFF_NAME, MAX_NAME
from apps.fleets.models import Fleet
from apps.fleets.spec import FleetSpec
from apps.observed import handoffs, journals, order, outline, payloads
from apps.observed.journals import Journal
from apps.observed.outline import Invocation
from apps.traces import reading
from apps.traces.models import Trace

AGENTS_LOOKED_AT = 30
TRACES_LOOKED_AT = 40
LARGEST_TRACE = 5000  # spans; a page waits for this

Pair = tuple[str, str]  # two agents, the earlier first


@dataclass(frozen=True)
class Agent:
    name: str  # in the spans
    role: str
    runs: int
    is_declared: bool


@dataclass(frozen=True)
class Proposal:
    agents: list[Agent]  # in the order in which they ran
    handoffs: list[Pair] = field(default_factory=list)  # without those that are declared
    optional: set[Pair] = field(default_factory=set)  # those that a trace which went well did without
    last: str = ""  # the agent that most likely yields the outcome


def agents_seen(fleet: Fleet) -> list[Agent]:
    declared, taken, agents = fleet.spec.observed_agents, set(fleet.spec.roles), []
    for seen in sorted(reading.observed_roles(fleet.pk, limit=AGENTS_LOOKED_AT), key=lambda seen: seen.last_seen_at):
        role = declared.get(seen.name) or _unused(_as_a_name(seen.name), taken, MAX_NAME)
        taken.add(role)
        agents.append(Agent(seen.name, role, seen.invocations, seen.name in declared))
    return agents


def propose(fleet: Fleet) -> Proposal:
    agents = agents_seen(fleet)
    names = {agent.name: agent.name for agent in agents}
    newest = reading.ingested_traces(fleet.pk)[:TRACES_LOOKED_AT]
    traces = {trace: outline.read(trace, names).invocations for trace in newest if trace.span_count <= LARGEST_TRACE}
    traces = {trace: found for trace, found in reversed(traces.items()) if found}

    pairs, optional = [pair for found in traces.values() for pair in _pairs_in(found)], set()
    for trace, found in traces.items():
        if trace.root_span_id and not trace.error_count:
            ran = {each.role for each in found}
            optional |= {
                (producer, consumer) for producer, consumer in pairs if producer in ran and consumer not in ran
            }
    pairs = _without_cycles(fleet.spec, agents, [*pairs, *_pairs_across(traces)])

    top_level = [each for found in traces.values() for each in found if each.parent is None]
    producers = {producer for producer, _ in pairs}
    last = max(top_level, key=lambda each: (each.role not in producers, each.span.ended_at), default=None)
    first_seen = list(dict.fromkeys([*(each.role for found in traces.values() for each in found), *names]))
    agents.sort(key=lambda agent: first_seen.index(agent.name))
    return Proposal(agents, pairs, optional, last.role if last else "")


def _pairs_in(invocations: list[Invocation]) -> Iterator[Pair]:
    for later, before in order.predecessors(invocations, set()).items():
        yield from ((earlier.role, later.role) for earlier in before)


def _pairs_across(traces: dict[Trace, list[Invocation]]) -> Iterator[Pair]:
    """Agents that nothing wraps have a trace each, so only an input or a link tells of the one before."""
    earlier: list[tuple[str, str, Journal]] = []
    for trace, found in traces.items():
        top_level = [each for each in found if each.parent is None]
        first = _journal(trace, top_level[0])
        linked = {trace_id for trace_id, _ in first.links}
        for trace_id, agent, journal in reversed(earlier):
            if trace_id in linked or handoffs.is_in(journal.output, first.input):
                yield agent, top_level[0].role
                break
        last = _journal(trace, top_level[-1]) if len(top_level) > 1 else first
        earlier.append((trace.trace_id, top_level[-1].role, Journal(output=last.output)))


def _journal(trace: Trace, invocation: Invocation) -> Journal:
    selection = payloads.Selection(invocation, [], invocation.above)
    payloads.measure([selection])
    return journals.read(selection, selection.read(trace))


def _without_cycles(spec: FleetSpec, agents: list[Agent], pairs: list[Pair]) -> list[Pair]:
    """Agents may go back and forth, and hand-offs may not. The way that was taken first stays."""
    role = {agent.name: agent.role for agent in agents}
    edges = {(each.producer, consumer) for each in spec.handoffs for consumer in each.consumer}
    kept = []
    for producer, consumer in dict.fromkeys(pairs):
        edge = role[producer], role[consumer]
        if edge not in edges and not _has_a_cycle(edges | {edge}):
            edges.add(edge)
            kept.append((producer, consumer))
    return kept


def _has_a_cycle(edges: set[Pair]) -> bool:
    sorter = TopologicalSorter[str]()
    for earlier, later in edges:
        sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:
        return True
    return False


@dataclass(frozen=True)
class Outcome:
    name: str
    agent: str
    due: str


def accept(
    fleet: Fleet,
    agents: Collection[str],
    pairs: Collection[Pair],
    *,
    optional: Collection[Pair],
    outcome: Outcome | None,
    actor: Actor,
) -> definitions.Applied:
    """It only adds, so an old page undoes nothing that was changed since."""

    def change(definition: dict[str, Any]) -> None:
        spec = FleetSpec.model_validate(definition)
        roles = dict(spec.observed_agents)
        for agent in (agent for agent in agents if agent not in roles):
            role = roles[agent] = _unused(_as_a_name(agent), definition["roles"], MAX_NAME)
            definition["roles"][role] = {"observed": True if role == agent else {"agent": agent}}
        declared = {(each.producer, consumer) for each in spec.handoffs for consumer in each.consumer}
        for pair in (pair for pair in pairs if roles.keys() >= set(pair)):
            if (edge := (roles[pair[0]], roles[pair[1]])) not in declared:
                _add_handoff(definition.setdefault("handoffs", []), *edge, optional=pair in optional)
        if outcome and outcome.agent in roles and outcome.name not in spec.outcomes:
            due = {"due": outcome.due} if outcome.due else {}
            definition.setdefault("outcomes", {})[outcome.name] = {"role": roles[outcome.agent], **due}

    return definitions.edit(fleet, change, actor=actor, note="Taken from its traces")


def _add_handoff(declared: list[dict[str, Any]], producer: str, consumer: str, *, optional: bool) -> None:
    name = _unused(f"{producer}-to-{consumer}", {each["handoff"] for each in declared}, MAX_HANDOFF_NAME)
    declared.append({"handoff": name, "producer": producer, "consumer": [consumer]})
    if optional:
        declared[-1]["optional"] = True


def _as_a_name(agent: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", agent).strip("-") or "agent"


def _unused(name: str, taken: Collection[str], limit: int) -> str:
    endings = (f"-{number}" if number > 1 else "" for number in count(1))
    names = (name[: limit - len(ending)] + ending for ending in endings)
    return next(name for name in names if name not in taken)
