"""What differs between a chain and the last good one: versions, sites reached, payloads, tokens and time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from apps.core.text import counted
from apps.diagnosis.causes import Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import how_long, when
from apps.fleets.models import Version
from apps.handoffs.models import Handoff
from apps.runs.vocabulary import Fault

# Tokens and time differ a little in every run. They are shown from this ratio on, and time from this difference.
NOTABLE_RATIO = 1.5
NOTABLE_TIME = timedelta(seconds=5)


@dataclass(frozen=True)
class Change:
    what: str
    before: str
    now: str
    link: Link | None = None


def since_last_good(lineage: Lineage) -> list[Change]:
    if (good := lineage.last_good) is None:
        return []
    then, now = _by_role(good), _by_role(lineage)
    changes = [change for role in now if role in then for change in _of_role(lineage, role, then[role], now[role])]
    earlier = {handoff.contract_id: handoff for _, handoff in good.handoffs}
    for contract_id, handoff in {handoff.contract_id: handoff for _, handoff in lineage.handoffs}.items():
        if contract_id in earlier:
            changes += _of_handoff(lineage, earlier[contract_id], handoff)
    if not lineage.is_under_way:
        # A role that only wrote what the good chain read was not due to run in this one.
        chain = {run.trace_id for run in good.results}
        absent = [role for role in then if role not in now and any(it.run.trace_id in chain for it in then[role])]
        changes += [Change(f"Runs of {role}", f"{len(then[role]):,}", "none") for role in absent]
    return [change for change in changes if change.before != change.now]


def _by_role(lineage: Lineage) -> dict[str, list[Node]]:
    found: dict[str, list[Node]] = {}
    for node in lineage.nodes:
        found.setdefault(node.role, []).append(node)
    return found


def _of_role(lineage: Lineage, role: str, then: list[Node], now: list[Node]) -> Iterator[Change]:
    old, new = then[-1].run.role_version, now[-1].run.role_version
    if old != new:
        yield Change(f"Version of {role}", str(old.number), _edit(lineage, new), Link(role, Page.ROLE, (role,)))
    if not all(node.run.is_finished and node.run.started_at for node in now):
        return
    yield Change(f"Sites that {role} reached", _reached(then), _reached(now))
    tokens = [sum(node.run.input_tokens + node.run.output_tokens for node in side) for side in (then, now)]
    if max(tokens) >= NOTABLE_RATIO * min(tokens):
        yield Change(f"Tokens that {role} used", f"{tokens[0]:,}", f"{tokens[1]:,}")
    times = [sum((node.run.duration or timedelta() for node in side), timedelta()) for side in (then, now)]
    if max(times) >= max(NOTABLE_RATIO * min(times), min(times) + NOTABLE_TIME):
        yield Change(f"Time that {role} took", how_long(times[0]), how_long(times[1]))


def _of_handoff(lineage: Lineage, old: Handoff, new: Handoff) -> Iterator[Change]:
    name = new.contract.name
    if old.contract_version != new.contract_version:
        before, after = str(old.contract_version.number), _edit(lineage, new.contract_version)
        yield Change(f"Version of the contract {name}", before, after, Link(name, Page.CONTRACT, (name,)))
    if old.item_count != new.item_count or max(old.size, new.size) >= NOTABLE_RATIO * min(old.size, new.size):
        yield Change(f"Payload of {name}", _size(old), _size(new), Link(name, Page.HANDOFF, (new.id,)))


def _edit(lineage: Lineage, version: Version) -> str:
    return f"{version.number or 'a draft'}, by {version.author} {when(version.created_at, lineage.fleet)}"


def _reached(nodes: list[Node]) -> str:
    tried = sum(len(node.pages) for node in nodes)
    return f"{tried - sum(len(node.failed(Fault.SOURCE_UNREACHABLE)) for node in nodes):,} of {tried:,}"


def _size(handoff: Handoff) -> str:
    items = "" if handoff.item_count is None else f"{counted(handoff.item_count, 'item')}, "
    return items + counted(handoff.size, "character")
