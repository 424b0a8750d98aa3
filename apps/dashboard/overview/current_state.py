"""How a fleet stands now, in a fixed number of queries that each read only the newest rows."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, F, Min, OuterRef, Q, Subquery

from apps.dashboard import statuses
from apps.dashboard.spend.reuse import FETCHING_TOOLS, source_of
from apps.diagnosis.topology import is_fed_by_handoffs
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.memory.models import Event
from apps.runs.models import Run, ToolCall
from apps.runs.states import SOMEONE_WAITS, UNFINISHED, Mode, Status, Trigger
from apps.traces.models import Trace

OBSERVED_ROLES = 30


@dataclass
class RoleState:
    last: Run | None = None  # its newest finished run, trials aside
    was_only_asked: bool = False  # it has run, but hand-offs feed it, and none has started it
    under_way: Counter[str] = field(default_factory=Counter)  # by status
    started_by: set[str] = field(default_factory=set)  # the triggers of the runs that are running
    waits_for: set[str] = field(default_factory=set)
    queued_since: datetime | None = None
    sources_tried: set[str] = field(default_factory=set)  # this and the rest are about `last`
    sources_read: set[str] = field(default_factory=set)
    misses: list[Event] = field(default_factory=list)


def roles(fleet: Fleet) -> dict[str, RoleState]:
    """Also a role that was removed while runs of it are under way."""
    states = defaultdict(RoleState, {name: RoleState() for name in fleet.spec.roles})
    under_way = fleet.runs.filter(status__in=UNFINISHED, replay=None)
    unfinished = under_way.values_list("status", "role__name", "trigger", "wait_reason")
    for status, name, trigger, reason, count, since in unfinished.annotate(Count("id"), Min("created_at")):
        state = states[name]
        state.under_way[status] += count
        if status == Status.RUNNING:
            state.started_by.add(trigger)
        elif status == Status.WAITING:
            state.waits_for.add(reason)
        else:
            state.queued_since = min(since, state.queued_since or since)

    finished = Run.objects.filter(role=OuterRef("pk"), mode=Mode.REAL, ended_at__isnull=False)
    finished = finished.exclude(_questions_to_outcome_roles(fleet)).order_by("-created_at")
    last_ids = fleet.roles.filter(archived=False).values(last=Subquery(finished.values("id")[:1]))
    columns = ("role__name", "trace_id", "branch", *statuses.RUN_COLUMNS)
    for run in Run.objects.filter(id__in=last_ids).select_related("role").only(*columns):
        states[run.role.name].last = run

    for name in _fed_outcome_roles(fleet):
        if states[name].last is None:
            states[name].was_only_asked = fleet.runs.filter(role__name=name, mode=Mode.REAL).exists()

    last: dict[UUID | None, RoleState] = {state.last.id: state for state in states.values() if state.last}
    fetches = ToolCall.objects.filter(run__in=list(last), name__in=FETCHING_TOOLS).exclude(subject="")
    for run_id, url, outcome in fetches.values_list("run", "subject", "state"):
        last[run_id].sources_tried.add(source_of(url))
        if outcome == ToolCall.State.OK:
            last[run_id].sources_read.add(source_of(url))

    for miss in Event.objects.filter(run__in=list(last), op=Event.Op.MISS) if fleet.spec.namespaces else []:
        last[miss.run_id].misses.append(miss)
    return dict(states)


def _fed_outcome_roles(fleet: Fleet) -> set[str]:
    return {outcome.role for outcome in fleet.spec.outcomes.values() if is_fed_by_handoffs(fleet.spec, outcome.role)}


def _questions_to_outcome_roles(fleet: Fleet) -> Q:
    """Where hand-offs feed such a role, an answer to someone's question must not turn its box green."""
    fed, received = _fed_outcome_roles(fleet), Handoff.objects.filter(consumer_runs=OuterRef("pk"))
    return Q(~Exists(received), role__name__in=fed, once_key="", trigger__in=(*SOMEONE_WAITS, Trigger.MANUAL))


def last_handoffs(fleet: Fleet) -> dict[str, Any]:
    """By contract, each with the `trace_id` of its chain."""
    newest = Handoff.objects.filter(contract=OuterRef("pk"), producer_run__mode=Mode.REAL).order_by("-created_at")
    ids = fleet.contracts.filter(archived=False).values(last=Subquery(newest.values("id")[:1]))
    handoffs = Handoff.objects.select_related("contract").defer("payload")
    handoffs = handoffs.annotate(trace_id=F("producer_run__trace_id"))
    last = {handoff.contract.name: handoff for handoff in handoffs.filter(id__in=ids)}
    # Of a run's attempts, the one that was delivered again counts. It need not be the last.
    producers = {name: it.producer_run_id for name, it in last.items() if it.status == Handoff.Status.REJECTED}
    for attempt in handoffs.filter(producer_run__in=list(producers.values())):
        passed = attempt.status in (Handoff.Status.DELIVERED, Handoff.Status.HELD)
        if passed and producers.get(attempt.contract.name) == attempt.producer_run_id:
            last[attempt.contract.name] = attempt
    return last


def observed_roles(fleet: Fleet) -> list[Any]:
    """The agents seen last that are no role of the fleet, each with `last_trace_failed`."""
    failed = Trace.objects.filter(fleet=fleet, trace_id=OuterRef("last_trace_id"), error_count__gt=0)
    newest = fleet.observed_roles.annotate(last_trace_failed=Exists(failed)).order_by("-last_seen_at", "name")
    newest = newest.exclude(name__in=fleet.spec.observed_agents)
    return sorted(newest[:OBSERVED_ROLES], key=lambda role: role.name)


def seen_order(fleet: Fleet) -> list[tuple[str, str, bool]]:
    """For each role that runs elsewhere, the roles just before its last run, and whether that one was its caller."""
    if not fleet.spec.observed_agents:
        return []
    newest = Run.objects.filter(role=OuterRef("pk")).order_by("-created_at").values("id")[:1]
    last_ids = fleet.roles.filter(name__in=fleet.spec.observed_agents.values()).values(last=Subquery(newest))
    runs = list(Run.objects.filter(id__in=last_ids).values_list("role__name", "parent", "predecessor_ids"))
    edges = [(UUID(earlier), name, False) for name, _, before in runs for earlier in before]
    edges += [(parent_id, name, True) for name, parent_id, _ in runs if parent_id]
    roles = dict(Run.objects.filter(id__in={edge[0] for edge in edges}).values_list("id", "role__name"))
    found = {(roles.get(run_id, name), name, is_caller) for run_id, name, is_caller in edges}
    return sorted(edge for edge in found if edge[0] != edge[1] and edge[0] in fleet.spec.roles)
