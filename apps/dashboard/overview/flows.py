"""Where untrusted and confidential data can get to, and where the guard meets it, by the fleet's definition alone."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from django.utils.translation import gettext as _

from apps.core.graphs import reachable
from apps.dashboard.edits import host_of
from apps.diagnosis.wording import listing
from apps.fleets import feeders
from apps.fleets.spec import FleetSpec, HandoffSpec, RoleSpec, ToolSpec
from apps.fleets.tool_names import belongs_to
from apps.handoffs import free_text
from apps.memory import keys
from apps.runs.labels import Label

_PAGE_TOOLS = ("fetch_page", "watch_page")
_SEARCH = "web_search"


class Way(NamedTuple):
    """From one part of the map to another, by their keys."""

    to: str
    how: str
    stops_untrusted: bool = False


@dataclass
class Exposure:
    """What can reach one part of the map."""

    untrusted: list[str] = field(default_factory=list)  # each way in, in words
    confidential: list[str] = field(default_factory=list)
    guarded: list[str] = field(default_factory=list)  # what the guard steps in for

    def __bool__(self) -> bool:
        return bool(self.untrusted or self.confidential)

    def ways_of(self, label: Label) -> list[str]:
        return self.untrusted if label == Label.UNTRUSTED else self.confidential


class Flows:
    def __init__(self, spec: FleetSpec) -> None:
        self.spec = spec
        self._roles = {name: role for name, role in spec.roles.items() if not role.observed}  # those get no labels
        self._contracts = [it for it in spec.handoffs if it.producer in self._roles]
        self._free_fields = {it.handoff: _free_fields(it) for it in self._contracts}
        self._tools = {name: self._tools_of(name) for name in self._roles}
        self._exposures: defaultdict[str, Exposure] = defaultdict(Exposure)
        self._ways: defaultdict[str, list[Way]] = defaultdict(list)
        for source, way in self._all_ways():
            self._ways[source].append(way)
        for label in Label:
            self._spread(label)
        for name, role in self._roles.items():
            self.of(f"role {name}").guarded += self._guarded(name, role)

    def of(self, key: str) -> Exposure:
        return self._exposures[key]

    @property
    def roles(self) -> list[tuple[str, Exposure]]:
        return [(name, exposure) for name in self._roles if (exposure := self.of(f"role {name}"))]

    @property
    def contracts(self) -> list[tuple[str, list[str]]]:
        """Those whose producer can have read untrusted text, each with the fields that let it through."""
        return [(it.handoff, self._free_fields[it.handoff]) for it in self._contracts if self._is_fed_untrusted(it)]

    @property
    def guard_points(self) -> int:
        return sum(len(exposure.guarded) for _name, exposure in self.roles)

    def _is_fed_untrusted(self, contract: HandoffSpec) -> bool:
        return bool(self.of(f"role {contract.producer}").untrusted)

    def _spread(self, label: Label) -> None:
        arrivals = deque(self._sources(label))
        while arrivals:
            way = arrivals.popleft()
            known = self.of(way.to).ways_of(label)
            if not known:
                arrivals += (it for it in self._ways[way.to] if not (it.stops_untrusted and label == Label.UNTRUSTED))
            if way.how not in known:
                known.append(way.how)

    def _sources(self, label: Label) -> Iterator[Way]:
        for name, role in self._roles.items():
            key, tools = f"role {name}", self._tools[name]
            marked = [tool for tool, spec in self._defined(tools) if getattr(spec, label)]
            yield from (Way(key, _("the tool {name}").format(name=tool)) for tool in marked)
            if label == Label.CONFIDENTIAL:
                collections = [it for it in role.knowledge if it in self.spec.knowledge]
                marked = [it for it in collections if self.spec.knowledge[it].confidential]
                yield from (Way(key, _("the collection {name}").format(name=it)) for it in marked)
                continue
            if set(_PAGE_TOOLS).intersection(tools):
                yield Way(key, _("the pages that it reads"))
            if _SEARCH in tools:
                yield Way(key, _("its web searches"))
            hooked = [index for index, trigger in enumerate(role.triggers) if trigger.webhook]
            yield from (Way(f"trigger {name} {index}", _("whoever sends it")) for index in hooked)
        if label == Label.CONFIDENTIAL:
            marked = [name for name, namespace in self.spec.memory.items() if namespace.confidential]
            yield from (Way(f"memory {name}", _("its mark")) for name in self.spec.namespaces if _overlap(marked, name))

    def _all_ways(self) -> Iterator[tuple[str, Way]]:
        for contract in self._contracts:
            key, is_closed = f"contract {contract.handoff}", not self._free_fields[contract.handoff]
            yield f"role {contract.producer}", Way(key, _("the {role}").format(role=contract.producer), is_closed)
            how = _("the {role}, in {contract}").format(role=contract.producer, contract=contract.handoff)
            yield from ((key, Way(f"role {consumer}", how)) for consumer in contract.consumer)
        for name, outcome in self.spec.outcomes.items():
            yield f"role {outcome.role}", Way(f"outcome {name}", _("the {role}").format(role=outcome.role))
        for name, role in self._roles.items():
            yield from self._ways_at(name, role)

    def _ways_at(self, name: str, role: RoleSpec) -> Iterator[tuple[str, Way]]:
        key = f"role {name}"
        for index, trigger in enumerate(role.triggers):
            if trigger.webhook:
                yield f"trigger {name} {index}", Way(key, _("the webhook {name}").format(name=trigger.webhook))
        for other in role.delegates:
            if other != name:
                yield key, Way(f"role {other}", _("a task of the {role}").format(role=name))
                yield f"role {other}", Way(key, _("an answer of the {role}").format(role=other))
        # Not from one namespace to the next: what is written in notes/a cannot be read in notes/b.
        for namespace in self.spec.namespaces:
            if _overlap(role.memory.write, namespace):
                yield key, Way(f"memory {namespace}", _("the {role}").format(role=name))
        for namespace in dict.fromkeys([*role.memory.read, *role.memory.write]):
            yield f"memory {namespace}", Way(key, _("{namespace} in memory").format(namespace=namespace))
        if role.join:  # it is told the errors of the runs that it starts without
            for other in sorted(feeders.upstream(feeders.of_fleet(self.spec), name)):
                yield f"role {other}", Way(key, _("the error of a failed run of the {role}").format(role=other))

    def _guarded(self, name: str, role: RoleSpec) -> Iterator[str]:
        exposure, tools = self.of(f"role {name}"), self._tools[name]
        if exposure.untrusted:
            for tool, spec in self._defined(tools):
                if exposure.confidential and not spec.confidential:
                    yield _("any call of {tool} that could send confidential data out").format(tool=tool)
                if not _only_reads(spec):
                    yield from self._change(tool, spec)
        if exposure.untrusted and exposure.confidential:
            if set(_PAGE_TOOLS).intersection(tools):
                yield _("a fetch of an address that is not one of its sources")
            if _SEARCH in tools:
                yield _("a web search")
        if exposure.confidential:
            places = [to.slack or to.email or host_of(to.webhook or "") for to in role.deliver if not to.confidential]
            places += [trigger.slack for trigger in role.triggers if trigger.slack and not trigger.confidential]
            yield from (_("an answer to {place}").format(place=place) for place in dict.fromkeys(places))

    def _change(self, tool: str, spec: ToolSpec) -> Iterator[str]:
        is_listing = spec.lists_its_tools and tool in self.spec.tools
        name = f"{tool}__*" if is_listing else tool
        trusting = [hook for hook in self.spec.hooks if hook.trust and hook.covers(name)]
        if any(not hook.when and not hook.python for hook in trusting):
            return
        call = _("a call of {tool}").format(tool=name)
        if spec.lists_its_tools and spec.read_only is None:  # only the server knows
            call = _("a call of {tool} that is not read-only").format(tool=name)
        if is_listing:
            trusting += [it for it in self.spec.hooks if it.trust and any(t.startswith(f"{tool}__") for t in it.tool)]
        hooks = listing(hook.name for hook in trusting)
        yield _("{call}, unless {hooks} allows it").format(call=call, hooks=hooks) if hooks else call

    def _tools_of(self, name: str) -> list[str]:
        """With `inherit`, those of whoever may delegate to it."""

        def lenders(role: str) -> list[str]:
            inherits = self._roles[role].tools == "inherit"
            return [caller for caller, it in self._roles.items() if inherits and role in it.delegates]

        lists = (self._roles[role].tools for role in sorted(reachable(name, lenders)))
        return list(dict.fromkeys(tool for tools in lists if tools != "inherit" for tool in tools))

    def _defined(self, tools: list[str]) -> Iterator[tuple[str, ToolSpec]]:
        for tool in tools:
            for key, spec in self.spec.tools.items():
                if belongs_to(tool, key, listing=spec.lists_its_tools):
                    yield tool, spec


def _free_fields(contract: HandoffSpec) -> list[str]:
    return [name or "*" for name in free_text.fields(contract.compiled_schema or {"type": "object"})]


def _overlap(namespaces: list[str], other: str) -> bool:
    return any(keys.covers(name, other) or keys.covers(other, name) for name in namespaces)


def _only_reads(spec: ToolSpec) -> bool:
    return bool(spec.http and spec.http.method == "GET") if spec.read_only is None else spec.read_only
