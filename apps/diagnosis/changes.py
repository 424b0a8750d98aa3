"""What differs between a chain and the last good one: versions, sites reached, payloads, tokens and time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.causes import Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import how_long, when
from apps.fleets.models import Version
from apps.handoffs.models import Handoff
from apps.privacy import confidential
from apps.runs.states import Fault

# Tokens and time differ a little in every run. They are shown from this ratio on, and time from this difference.
NOTABLE_RATIO = 1.5
NOTABLE_TIME = timedelta(seconds=5)


@dataclass(frozen=True)
class Change:
    what: str
    before: str
    now: str
    link: Link | None = None


@confidential.unrestricted()
def since_last_good(lineage: Lineage) -> list[Change]:
    if (good := lineage.last_good) is None:
        return []
    then, now = _by_role(good), _by_role(lineage)
    changes = [change for role in now if role in then for change in _of_role(lineage, role, then[role], now[role])]
    earlier = {handoff.contract_id: handoff for handoff in good.handoffs}
    for contract_id, handoff in {handoff.contract_id: handoff for handoff in lineage.handoffs}.items():
        if contract_id in earlier:
            changes += _of_handoff(lineage, earlier[contract_id], handoff)
    if not lineage.is_under_way:
        # A role that only wrote what the good chain read was not due to run in this one.
        chain = {run.trace_id for run in good.results}
        for role, nodes in then.items():
            if role not in now and any(node.run.trace_id in chain for node in nodes):
                changes.append(Change(_("Runs of {role}").format(role=role), f"{len(nodes):,}", _("none")))
    return [change for change in changes if change.before != change.now]


def _by_role(lineage: Lineage) -> dict[str, list[Node]]:
    roles = dict.fromkeys(node.role for node in lineage.nodes)
    return {role: [node for node in lineage.nodes if node.role == role] for role in roles}


def _of_role(lineage: Lineage, role: str, then: list[Node], now: list[Node]) -> Iterator[Change]:
    old, new = then[-1].run.role_version, now[-1].run.role_version
    if old != new:
        what = _("Version of {role}").format(role=role)
        yield Change(what, str(old.number), _edit(lineage, new), Link(role, Page.ROLE, (role,)))
    if not all(node.run.is_finished and node.run.started_at for node in now):
        return
    yield Change(_("Sites that {role} reached").format(role=role), _reached(then), _reached(now))
    tokens = [sum(node.run.input_tokens + node.run.output_tokens for node in side) for side in (then, now)]
    if max(tokens) >= NOTABLE_RATIO * min(tokens):
        yield Change(_("Tokens that {role} used").format(role=role), f"{tokens[0]:,}", f"{tokens[1]:,}")
    times = [sum((node.run.duration or timedelta() for node in side), timedelta()) for side in (then, now)]
    if max(times) >= max(NOTABLE_RATIO * min(times), min(times) + NOTABLE_TIME):
        yield Change(_("Time that {role} took").format(role=role), how_long(times[0]), how_long(times[1]))


def _of_handoff(lineage: Lineage, old: Handoff, new: Handoff) -> Iterator[Change]:
    name = new.contract.name
    if old.contract_version != new.contract_version:
        before, after = str(old.contract_version.number), _edit(lineage, new.contract_version)
        what = _("Version of the contract {name}").format(name=name)
        yield Change(what, before, after, Link(name, Page.CONTRACT, (name,)))
    if old.item_count != new.item_count or max(old.size, new.size) >= NOTABLE_RATIO * min(old.size, new.size):
        what = _("Payload of {name}").format(name=name)
        yield Change(what, _size(old), _size(new), Link(name, Page.HANDOFF, (new.id,)))


def _edit(lineage: Lineage, version: Version) -> str:
    number, moment = version.number or _("a draft"), when(version.created_at, lineage.fleet)
    return _("{version}, by {author} {when}").format(version=number, author=version.author, when=moment)


def _reached(nodes: list[Node]) -> str:
    tried = sum(len(node.pages) for node in nodes)
    failed = sum(len(node.failed(Fault.SOURCE_UNREACHABLE)) for node in nodes)
    return _("{count:,} of {total:,}").format(count=tried - failed, total=tried)


def _size(handoff: Handoff) -> str:
    size = ngettext("{count:,} character", "{count:,} characters", handoff.size).format(count=handoff.size)
    if (count := handoff.item_count) is None:
        return size
    return ngettext("{count:,} item, {size}", "{count:,} items, {size}", count).format(count=count, size=size)
