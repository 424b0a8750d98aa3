"""The fleet's definition as nodes and edges, each with its live state and the page that it leads to."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.core import clock, cron
from apps.core.text import clip
from apps.dashboard import formats, memory_usage, statuses
from apps.dashboard.overview import current_state, layout, shapes, text_width
from apps.dashboard.overview.current_state import RoleState
from apps.dashboard.overview.flows import Flows
from apps.dashboard.statuses import Look
from apps.diagnosis.verdicts import OutcomeVerdict
from apps.evals.scores import RoleScores
from apps.fleets import feeders
from apps.fleets.models import Fleet
from apps.fleets.spec import TriggerSpec
from apps.memory import keys
from apps.privacy import confidential
from apps.runs.states import Reason, Status, Trigger

DESK_WIDTH, PHONE_WIDTH = 1240, 400
SMALLEST_SCALE = 0.7  # below this the text is too small, and the map scrolls instead
_LONGEST_NAME = 30
_NAME_SIZE, _TEXT_SIZE = 13, 12  # as in overview.css
_BESIDE_ICON, _WITHOUT_ICON = 39, 18  # what a line of a box cannot use for text
_NARROWEST = {"role": 222, "observed": 212, "contract": 160, "outcome": 152, "trigger": 124}
_MARK_SPACING = 22


class Mark(NamedTuple):
    """A sign on a box's upper edge."""

    kind: str
    icon: str
    words: str


@dataclass(frozen=True)
class Node:
    """Its size depends on the definition alone, so that the map stands still while its state changes."""

    kind: str
    key: str
    icon: str
    name: str
    url: str
    look: Look | None = None
    detail: str = ""
    lets_through: str = ""  # of a contract whose producer can read untrusted text
    marks: tuple[Mark, ...] = ()

    @property
    def label(self) -> str:
        return clip(self.name, _LONGEST_NAME)

    @property
    def box(self) -> layout.Box:
        width = max(_NARROWEST.get(self.kind, 116), _BESIDE_ICON + text_width.width(self.label, _NAME_SIZE, bold=True))
        is_tall = self.kind in ("role", "observed") or self.lets_through
        return layout.Box(self.key, width, 76 if is_tall else 56, self.kind == "outcome")

    @property
    def placed_marks(self) -> list[tuple[Mark, int]]:
        """Each with the middle of its place, from the box's right edge."""
        first = 4 - _MARK_SPACING * len(self.marks)
        return [(mark, first + _MARK_SPACING * index) for index, mark in enumerate(self.marks)]

    @property
    def state_in_words(self) -> str:
        return ", ".join(filter(None, (self.look and str(self.look.word), self.detail)))

    @property
    def short_detail(self) -> str:
        return text_width.fitted(
            self.detail, self.box.width - (_BESIDE_ICON if self.look else _WITHOUT_ICON), _TEXT_SIZE
        )

    @property
    def short_lets_through(self) -> str:
        return text_width.fitted(self.lets_through, self.box.width - _BESIDE_ICON, _TEXT_SIZE)

    @property
    def short_state(self) -> str:
        return text_width.fitted(str(self.look.word), self.box.width - _BESIDE_ICON, _TEXT_SIZE) if self.look else ""


@dataclass(frozen=True)
class Edge:
    kind: str  # flow, delegation or memory
    arrow: layout.Arrow
    title: str
    url: str
    tone: str


class FleetMap:
    def __init__(
        self,
        fleet: Fleet,
        states: dict[str, RoleState],
        outcomes: Iterable[OutcomeVerdict],
        scores: dict[str, RoleScores],
    ) -> None:
        self.fleet, self.spec, self.states = fleet, fleet.spec, states
        self.nodes = [self._role(name, scores.get(name)) for name in self.spec.roles]
        self.edges: list[Edge] = []
        # In the order of their claim to point forward.
        self._add_handoffs()
        self._add_outcomes(outcomes)
        self._add_delegation()
        self._add_seen_order()
        self._add_memory()
        self._add_triggers()
        self._add_observed_roles()
        self.flows = Flows(self.spec)
        self._add_flows()

    def drawings(self) -> list[dict[str, Any]]:
        return [self._drawing("desk", DESK_WIDTH), self._drawing("phone", PHONE_WIDTH)]

    def _drawing(self, screen: str, width: int) -> dict[str, Any]:
        drawn = layout.draw(tuple(node.box for node in self.nodes), tuple(edge.arrow for edge in self.edges), width)
        nodes = [(node, drawn.frames[node.key]) for node in self.nodes]
        edges = sorted(self.edges, key=lambda edge: edge.tone != "idle")  # what matters is drawn on top
        return {
            "screen": screen,
            "width": round(drawn.width),
            "least_width": round(drawn.width * SMALLEST_SCALE),
            "height": round(drawn.height),
            "nodes": sorted(nodes, key=lambda placed: placed[1]),
            "tones": sorted({edge.tone for edge in edges}),
            "marks": [mark for mark in self._marks if any(mark in node.marks for node in self.nodes)],
            "kinds": {edge.kind for edge in edges},
            "edges": [(edge, drawn.path(edge.arrow)) for edge in edges],
        }

    def _url(self, page: str, *args: str, **query: str) -> str:
        return reverse(f"dashboard:{page}", args=[self.fleet.slug, *args], query=query)

    def _add_edge(self, kind: str, source: str, target: str, title: str, url: str, tone: str, bundle: str = "") -> None:
        self.edges.append(Edge(kind, layout.Arrow(source, target, bundle or f"{kind} {source}"), title, url, tone))

    def _add_start(self, source: str, name: str, role: str, url: str, tone: str) -> None:
        title = _("{name} starts {role}").format(name=name, role=role)
        self._add_edge("flow", source, f"role {role}", title, url, tone)

    def _busy_by(self, role: str, *triggers: str) -> str:
        return "busy" if self.states[role].started_by & set(triggers) else "idle"

    def _role(self, name: str, scores: RoleScores | None) -> Node:
        state, facts = self.states[name], []
        progress, settled = shapes.progress_of(self.fleet, name, state.last) or (None, None)
        if progress:
            facts.append(progress.tally)
        elif state.sources_tried:
            sources = max(len(self.spec.roles[name].sources), len(state.sources_tried))
            text = ngettext("{read} of {count:,} source", "{read} of {count:,} sources", sources)
            facts.append(text.format(read=len(state.sources_read), count=sources))
        if scores and scores.latest.percent is not None:
            text = _("judged {percent}%") if scores.latest.headline.model_judged else _("score {percent}%")
            facts.append(text.format(percent=scores.latest.percent))
        if len(facts) < 2 and state.last and state.last.ended_at:
            ago = formats.relative(timezone.localtime(state.last.ended_at))
            facts.append(ago if facts else _("last run {when}").format(when=ago))
        look = self._role_look(name, settled)
        icon, otherwise = "role", self.spec.roles[name].model
        if self.spec.is_observed(name):
            icon, otherwise = "globe", _("runs elsewhere")
        detail = " · ".join(facts) or otherwise
        return Node("role", f"role {name}", icon, name, self._url("role", name), look, detail)

    def _role_look(self, name: str, settled: Look | None) -> Look:
        state = self.states[name]
        running, waiting, queued = (state.under_way[it] for it in (Status.RUNNING, Status.WAITING, Status.QUEUED))
        in_queue = _("{count:,} queued").format(count=queued)
        behind = f" · {in_queue}" if queued else ""
        if self.fleet.is_paused(name):
            return statuses.of_state("paused")._replace(word=_("Paused") + behind)
        if running:
            return statuses.of_state("running")._replace(word=_("{count:,} running").format(count=running) + behind)
        if waiting:
            look = statuses.of_waiting(Reason.PERSON if Reason.PERSON in state.waits_for else min(state.waits_for))
            return look._replace(word=_("{count:,} waiting").format(count=waiting) + behind) if queued else look
        if queued:
            return statuses.of_state("queued")._replace(word=in_queue)
        if join := shapes.look_of_join(self.fleet, name):
            return join
        if last := state.last:
            return self._as_of(settled or statuses.of_run(last), last.created_at, last.trace_id, self._upstream(name))
        return Look("idle", "circle", _("Only asked directly")) if state.was_only_asked else statuses.of_state("none")

    def _upstream(self, role: str) -> set[str]:
        return feeders.upstream(feeders.of_fleet(self.spec), role)

    def _as_of(self, look: Look, at: datetime, trace_id: str, upstream: set[str]) -> Look:
        """Where a newer chain has not got this far, what an older one did must not pass for its work."""
        newest = filter(None, (self.states[name].last for name in upstream))
        if not any(run.created_at > at and run.trace_id != trace_id for run in newest):
            return look
        tone = "idle" if look.tone == "good" else look.tone
        return Look(tone, look.icon, _("{state} earlier").format(state=look.word))

    def _add_handoffs(self) -> None:
        newest = current_state.last_handoffs(self.fleet)
        for spec in self.spec.handoffs:
            name, last = spec.handoff, newest.get(spec.handoff)
            look = Look("idle", "circle", _("None yet"))
            if last:
                look = shapes.look_of_branches(self.fleet, last) or statuses.of_handoff(last)
                upstream = self._upstream(spec.producer) | {spec.producer}
                look = self._as_of(look, last.created_at, last.trace_id, upstream)
            key, contract_url = f"contract {name}", self._url("contract", name)
            self.nodes.append(Node("contract", key, shapes.icon_of(spec), name, contract_url, look))
            url = self._url("handoff", str(last.id)) if last else contract_url
            tone = look.tone if look.tone in ("warn", "bad") else ""
            title = _("{role} hands over {name}: {state}").format(role=spec.producer, name=name, state=look.word)
            self._add_edge("flow", f"role {spec.producer}", key, title, url, tone or "idle")
            for consumer in dict.fromkeys(spec.consumer):
                self._add_start(key, name, consumer, url, tone or self._busy_by(consumer, Trigger.HANDOFF))

    def _add_outcomes(self, outcomes: Iterable[OutcomeVerdict]) -> None:
        for outcome in outcomes:
            key, url = f"outcome {outcome.name}", self._url("outcome", outcome.name)
            look = statuses.of_outcome(outcome)
            self.nodes.append(Node("outcome", key, "outcome", outcome.name, url, look))
            tone = look.tone if look.tone in ("warn", "bad") else "idle"
            title = _("{role} makes {outcome}").format(role=outcome.role, outcome=outcome.name)
            self._add_edge("flow", f"role {outcome.role}", key, title, self._url("why", outcome=outcome.name), tone)

    def _add_delegation(self) -> None:
        for caller, role in self.spec.roles.items():
            for name in dict.fromkeys(name for name in role.delegates if name != caller):
                url = self._url("runs", role=name, trigger=Trigger.DELEGATE)
                tone = self._busy_by(name, Trigger.DELEGATE) if self.states[caller].under_way else "idle"
                title = _("{caller} delegates to {role}").format(caller=caller, role=name)
                self._add_edge("delegation", f"role {caller}", f"role {name}", title, url, tone)

    def _add_seen_order(self) -> None:
        declared = {(spec.producer, consumer) for spec in self.spec.handoffs for consumer in spec.consumer}
        for earlier, later, is_caller in current_state.seen_order(self.fleet):
            kind, title = "flow", _("{earlier} ran before {later}")
            if is_caller:
                kind, title = "delegation", _("{earlier} delegated to {later}")
            if is_caller or (earlier, later) not in declared:
                title, url = title.format(earlier=earlier, later=later), self._url("runs", role=later)
                self._add_edge(kind, f"role {earlier}", f"role {later}", title, url, "idle")

    def _add_memory(self) -> None:
        counts, complete = memory_usage.entry_counts(self.fleet)
        for namespace, count in counts.items():
            text = ngettext("{count:,} entry", "{count:,} entries", count) if complete else _("{count:,}+ entries")
            detail = text.format(count=count)
            url = self._url("memory", prefix=f"{namespace}/")
            self.nodes.append(Node("memory", f"memory {namespace}", "memory", namespace, url, detail=detail))
        for name, role in self.spec.roles.items():
            for namespace in dict.fromkeys(role.memory.write):
                self._add_grant(name, namespace, writes=True)
        for name, role in self.spec.roles.items():
            for namespace in dict.fromkeys(each for each in role.memory.read if each not in role.memory.write):
                self._add_grant(name, namespace, writes=False)

    def _add_grant(self, role: str, namespace: str, *, writes: bool) -> None:
        state, ends = self.states[role], (f"role {role}", f"memory {namespace}")
        title = _("{role} writes {namespace}") if writes else _("{role} reads {namespace}")
        title, tone = title.format(role=role, namespace=namespace), "busy" if state.started_by else "idle"
        with confidential.unrestricted():
            missed = [miss for miss in state.misses if keys.covers(namespace, miss.key)]
        if missed:
            title, tone = _("{access}, and did not find {key}").format(access=title, key=missed[0].key), "warn"
        source, target = ends if writes else ends[::-1]
        url = self._url("memory", prefix=f"{namespace}/")
        self._add_edge("memory", source, target, title, url, tone, bundle=f"{writes} {namespace}")

    def _add_triggers(self) -> None:
        fed = {edge.arrow.target for edge in self.edges if edge.kind != "memory"}
        for name, role in self.spec.roles.items():
            triggers = role.triggers or ([] if f"role {name}" in fed or role.observed else [TriggerSpec()])
            for index, trigger in enumerate(triggers):
                icon, label, detail, kinds = self._describe(trigger, name)
                key = f"trigger {name} {index}"
                url = self._url("runs", role=name, **({"trigger": kinds[0]} if role.triggers else {}))
                self.nodes.append(Node("trigger", key, icon, label, url, detail=detail))
                self._add_start(key, label, name, url, self._busy_by(name, *kinds))

    def _describe(self, trigger: TriggerSpec, role: str) -> tuple[str, str, str, list[str]]:
        if trigger.cron:
            due = timezone.localtime(cron.next_tick(trigger.cron, self.fleet.zone, clock.now()))
            detail = _("paused") if self.fleet.is_paused(role) else _("next {when}").format(when=formats.relative(due))
            return "calendar", cron.describe(trigger.cron), detail, [Trigger.CRON]
        if trigger.slack:
            return "slack", "Slack", trigger.slack, [Trigger.SLACK]
        if trigger.webhook:
            return "webhook", _("Webhook"), trigger.webhook, [Trigger.WEBHOOK]
        return "person", _("On request"), _("by hand or API"), [Trigger.MANUAL, Trigger.API, Trigger.CHAT]

    @cached_property
    def _marks(self) -> list[Mark]:
        guard = _("The guard would step in, but is off") if self.spec.guard == "off" else _("The guard steps in")
        return [
            Mark("untrusted", "untrusted", _("Untrusted text can get here")),
            Mark("confidential", "lock", _("Confidential data can get here")),
            Mark("guarded", "unguarded" if self.spec.guard == "off" else "hook", guard),
        ]

    def _add_flows(self) -> None:
        fields = {f"contract {name}": _let_through(free) for name, free in self.flows.contracts}
        self.nodes = [
            replace(
                node,
                marks=tuple(mark for mark in self._marks if getattr(self.flows.of(node.key), mark.kind)),
                lets_through=fields.get(node.key, ""),
            )
            for node in self.nodes
        ]

    def _add_observed_roles(self) -> None:
        for role in current_state.observed_roles(self.fleet):
            word = ngettext("{count:,} run", "{count:,} runs", role.invocations).format(count=role.invocations)
            if role.failures:
                word = _("{runs}, {count:,} failed").format(runs=word, count=role.failures)
            look = Look("good", "check-circle", word)
            if role.last_trace_failed:
                look = Look("warn", "warning", _("Errors in its last trace"))
            detail = _("runs elsewhere · {when}").format(when=formats.relative(timezone.localtime(role.last_seen_at)))
            url = self._url("trace", role.last_trace_id)
            self.nodes.append(Node("observed", f"observed {role.name}", "globe", role.name, url, look, detail))


def _let_through(fields: list[str]) -> str:
    """The last part of each name, as there is little room."""
    names = ", ".join(dict.fromkeys(name.rpartition(".")[2].removesuffix("[]") for name in fields))
    return _("free text: {fields}").format(fields=names) if fields else _("no free text")
