"""Which runs a trace holds, and which spans are whose. It goes by the spans' rows, and reads no payload."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple
from uuid import UUID, uuid5

from django.db.models import F, Q, QuerySet

from apps.traces.models import Span, Trace
from apps.traces.records import Kind, Status
from apps.traces.shape import depth_first

MAX_SPANS = 50_000
MAX_RUNS_OF_A_ROLE = 500
MAX_NESTED_RUNS = 20
MAX_LINKING_ANCESTORS = 5

_RUN_IDS = UUID("6f1d0c0e-4c59-4b0b-9d0a-0b5e7fd3a2c1")
_TICK = timedelta(microseconds=1)


class Row(NamedTuple):
    """As much of a span as the outline takes."""

    pk: int
    span_id: str
    parent_span_id: str
    name: str
    kind: str
    status: str
    started_at: datetime
    ended_at: datetime
    role: str
    counted: bool
    input_tokens: int
    output: int
    cost: Decimal | None

    @property
    def failed(self) -> bool:
        return self.status == Status.ERROR


@dataclass(eq=False)
class Call:
    """A tool call, a sub-agent, or a tool call that ran a sub-agent."""

    span: Row
    child: "Invocation | None" = None

    @property
    def failed(self) -> bool:
        return self.span.failed or bool(self.child and self.child.failed)


@dataclass(eq=False)
class Invocation:
    """The spans of one run."""

    run_id: UUID
    role: str
    spans: list[Row]  # its own, then any of the same agent inside it, as when a graph's node wraps an agent
    parent: "Invocation | None"
    above: list[Row]  # the nearest spans around it, where a sender may have put its links
    created_at: datetime  # its start, moved by microseconds so that no two of a trace have the same
    asked_in: Row | None = None  # the tool call that ran it, and no other sub-agent
    model_calls: list[list[Row]] = field(default_factory=list)  # each with the spans that report it again
    calls: list[Call] = field(default_factory=list)
    members: list[Row] = field(default_factory=list)  # every span that is its own and no sub-agent's

    @property
    def span(self) -> Row:
        return self.spans[0]

    @property
    def failed(self) -> bool:
        return self.span.failed or self.spans[-1].failed

    @property
    def ancestors(self) -> list["Invocation"]:
        """The outermost first."""
        return [*self.parent.ancestors, self.parent] if self.parent else []


@dataclass(frozen=True)
class Outline:
    invocations: list[Invocation]  # in the order of their start, so each after its parent
    is_partial: bool

    @cached_property
    def reports_models(self) -> bool:
        """Where no span tells of a model, nothing can be said about one: not that it worked, nor that it was free."""
        return any(each.model_calls or any(row.counted for row in each.members) for each in self.invocations)


class _Place(NamedTuple):
    """What a span lies inside."""

    invocation: Invocation | None = None
    call: Call | None = None
    model_call: list[Row] | None = None
    above: tuple[Row, ...] = ()
    is_left_out: bool = False


def run_id_of(fleet_id: int, trace_id: str, span_id: str) -> UUID:
    """The same span always gives the same run."""
    return uuid5(_RUN_IDS, f"{fleet_id} {trace_id} {span_id}")


def of_these_agents(agents: Collection[str]) -> Q:
    """A node of an inner graph, or a span made by hand, has nothing but its name to say whose it is."""
    return Q(kind=Kind.AGENT, role__in=agents) | Q(kind=Kind.OTHER, name__in=_by_span_name(agents))


def read(trace: Trace, roles_by_agent: Mapping[str, str]) -> Outline:
    rows, is_partial = _rows(trace, roles_by_agent)
    builder = _Builder(trace, roles_by_agent)
    by_id = {row.span_id: row for row in sorted(rows, key=lambda row: (row.started_at, row.ended_at, row.span_id))}
    path: list[_Place] = [_Place()]
    for span_id, depth in depth_first({span_id: row.parent_span_id for span_id, row in by_id.items()}):
        path[depth + 1 :] = [builder.place(by_id[span_id], path[depth])]
    return Outline(_in_order(builder.invocations), is_partial or builder.left_runs_out)


def _by_span_name(agents: Collection[str]) -> dict[str, str]:
    return {form.format(agent): agent for form in ("{}.task", "invoke_agent {}", "{}") for agent in agents}


def _rows(trace: Trace, agents: Collection[str]) -> tuple[list[Row], bool]:
    """Of a trace that is too long, the first spans to arrive, so that what was made of them stays as it is."""
    spans = Span.objects.filter(fleet_id=trace.fleet_id, trace_id=trace.trace_id, run_id=None)
    rows = _first(spans, MAX_SPANS)
    if len(rows) < MAX_SPANS:
        return rows, False
    # A span is sent when it ends, so the agents' own come after all that they did.
    rest = spans.filter(of_these_agents(agents) | Q(parent_span_id=""), pk__gt=rows[-1].pk)
    return rows + _first(rest, MAX_RUNS_OF_A_ROLE * len(agents)), trace.span_count > MAX_SPANS


def _first(spans: QuerySet[Span], limit: int) -> list[Row]:
    # By way of the keys, or SQLite would walk the whole table in their order.
    pks = spans.order_by(F("pk") + 0).values("pk")[:limit]
    tokens = F("fresh_input") + F("cache_read") + F("cache_write_5m") + F("cache_write_1h")
    found = Span.objects.filter(pk__in=pks).annotate(input_tokens=tokens).order_by("pk")
    return [Row(*values) for values in found.values_list(*Row._fields).iterator()]


class _Builder:
    """Takes the spans depth first."""

    def __init__(self, trace: Trace, roles_by_agent: Mapping[str, str]) -> None:
        self.trace, self.roles_by_agent = trace, roles_by_agent
        self.agents_by_name = _by_span_name(roles_by_agent)
        self.invocations: list[Invocation] = []
        self.counts: Counter[str] = Counter()
        self.left_runs_out = False

    def place(self, row: Row, outer: _Place) -> _Place:
        """Gives the span to its run, and returns what the spans below it lie inside."""
        above = (*outer.above, row)[-MAX_LINKING_ANCESTORS:]
        invocation, role = outer.invocation, self._role_of(row)
        if role and invocation and invocation.role == role and outer.call is None:
            invocation.spans.append(row)
        elif role:
            return self._begin(row, role, outer)._replace(above=above)
        if invocation is None:
            return outer._replace(above=above)

        invocation.members.append(row)
        call, model_call = outer.call, outer.model_call
        if row.kind == Kind.TOOL and not (call and _reports_again(row, call.span)):
            invocation.calls.append(call := Call(row))
        elif row.kind == Kind.MODEL and call is None and model_call is None:
            invocation.model_calls.append(model_call := [row])
        elif row.kind == Kind.MODEL and call is None and model_call is not None:
            model_call.append(row)
        return _Place(invocation, call, model_call, above)

    def _role_of(self, row: Row) -> str | None:
        if row.kind == Kind.AGENT:
            return self.roles_by_agent.get(row.role)
        if row.kind == Kind.OTHER and row.name in self.agents_by_name:
            return self.roles_by_agent[self.agents_by_name[row.name]]
        return None

    def _begin(self, row: Row, role: str, outer: _Place) -> _Place:
        parent = outer.invocation
        too_deep = parent is not None and len(parent.ancestors) + 1 >= MAX_NESTED_RUNS
        if outer.is_left_out or too_deep or self.counts[role] >= MAX_RUNS_OF_A_ROLE:
            self.left_runs_out = True
            return _Place(is_left_out=True)
        self.counts[role] += 1
        run_id = run_id_of(self.trace.fleet_id, self.trace.trace_id, row.span_id)
        began = max(row.started_at, parent.created_at + _TICK) if parent else row.started_at  # clocks differ
        invocation = Invocation(run_id, role, [row], parent, list(outer.above), began, members=[row])
        self.invocations.append(invocation)
        if outer.call and outer.call.child is None:
            outer.call.child, invocation.asked_in = invocation, outer.call.span
        elif parent:
            if outer.call and outer.call.child:
                outer.call.child.asked_in = None
            parent.calls.append(Call(row, invocation))
        return _Place(invocation)


def _reports_again(row: Row, outer: Row) -> bool:
    """Two instrumentations may each have a span for one call, as `execute_tool search` around `search`."""
    return row.parent_span_id == outer.span_id and (row.name in outer.name or outer.name in row.name)


def _in_order(invocations: list[Invocation]) -> list[Invocation]:
    ordered = sorted(invocations, key=lambda invocation: invocation.created_at)
    for earlier, later in pairwise(ordered):
        later.created_at = max(later.created_at, earlier.created_at + _TICK)
    for invocation in ordered:
        invocation.calls.sort(key=lambda call: call.span.started_at)
        invocation.model_calls.sort(key=lambda spans: spans[0].started_at)
    return ordered
