"""A role with `join` runs once for a chain, when nothing that could still reach it is under way.

There are no counters. Each time something on the way ends, the chain's rows are looked at under the fleet's lock.
"""

import json
from collections.abc import Collection
from typing import Any

from django.db.models import Q

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.errors import Conflict
from apps.engine.dispatch import dispatch
from apps.fleets import feeders
from apps.fleets.spec import FleetSpec
from apps.handoffs import items, missing
from apps.handoffs.contracts import labels_with
from apps.handoffs.models import Handoff, Join
from apps.runs import labels
from apps.runs.creation import branch_below, create_join, role_for
from apps.runs.labels import Sources
from apps.runs.locking import assert_locked, locked_run
from apps.runs.models import Run

Status = Join.Status


def may_concern(run: Run) -> bool:
    """Spares the other fleets a query. A run with a key may be on its way to a join that has been edited out."""
    return bool(run.once_key or run.branch) or any(role.join for role in run.fleet_spec.roles.values())


def of_chain(run: Run) -> dict[str, Join]:
    return {join.role.name: join for join in Join.objects.filter(trace_id=run.trace_id).select_related("role")}


def open_ahead_of(run: Run) -> dict[str, Join]:
    """The chain's joins by role, among them from now on those that this run leads to."""
    assert_locked(run.fleet_id)
    spec, joins = run.fleet_spec, of_chain(run)
    unopened = {name: role.join for name, role in spec.roles.items() if role.join and name not in joins}
    ways = feeders.of_fleet(spec) if unopened else {}
    for name, mode in unopened.items():
        before = feeders.upstream(ways, name)
        if run.role.name in before:
            own_ways = {role: ways[role] for role in ways if role in before or role == name}
            role = role_for(run, name)
            joins[name] = role.joins.create(trace_id=run.trace_id, opened_by=run, mode=mode, feeders=own_ways)
    return joins


def involve(run: Run) -> bool:
    """Whether the run is a join of its chain, or on the way to one."""
    joins = of_chain(run)
    return run.role.name in joins or any(run.role.name in _upstream(run, join) for join in joins.values())


def review(run: Run) -> None:
    """Call it when the run has ended or been retried, or a hand-off of it is no longer held. Dispatch afterwards."""
    assert_locked(run.fleet_id)
    spec, joins = run.fleet_spec, of_chain(run)
    # Earlier joins first, since a later one waits for their runs.
    for join in sorted(joins.values(), key=lambda join: len(_upstream(run, join))):
        if join.status == Status.STARTED or join.role.name not in spec.roles:
            continue
        started = {name for name, other in joins.items() if other.status == Status.STARTED}
        roles = _upstream(run, join, not_through=started)
        if join.status == Status.WAITING or run.role.name in roles:
            contracts = _contracts_into(spec, (roles - started) | {join.role.name})
            _advance(run, join, roles, contracts)


def start_without_missing(run: Run, role_name: str, *, actor: Actor) -> Run:
    """Starts the join of the run's chain that is withheld for failed branches."""
    with locked_run(run) as run:
        run.fleet.require_not_archived()
        if run.replay_id:
            raise Conflict("This chain is a replay, which nobody steps into.")
        join = of_chain(run).get(role_name)
        if join is None or join.status != Status.WITHHELD:
            raise Conflict(f"{role_name} is not withheld in this chain: it has started, or waits for runs under way.")
        if join.opened_by.payloads_expired:
            raise Conflict("The payloads of this chain have expired. Start a new run.")
        started = _start(run, join)
        audit.record(actor, "join.start", fleet=run.fleet.slug, subject=str(started.id))
        review(started)
        dispatch(run.fleet)
    return started


def _upstream(run: Run, join: Join, *, not_through: Collection[str] = ()) -> set[str]:
    ways = feeders.merged(join.feeders, feeders.of_fleet(run.fleet_spec))
    return feeders.upstream(ways, join.role.name, not_through=not_through)


def _contracts_into(spec: FleetSpec, roles: set[str]) -> list[str]:
    return [handoff.handoff for handoff in spec.handoffs if roles.intersection(handoff.consumer)]


def _advance(run: Run, join: Join, roles: set[str], contracts: list[str]) -> None:
    if _is_under_way(run, roles, contracts):
        if join.status != Status.WAITING:
            _save(join, Status.WAITING, missing=[])
        return
    join.missing = missing.find(run.fleet, join.trace_id, roles, contracts)
    mode = run.fleet_spec.roles[join.role.name].join or join.mode
    if run.fleet.archived_at or (join.missing and mode == "all" and not _was_started_anyway(run, join)):
        _save(join, Status.WITHHELD)
    else:
        _start(run, join)


def _was_started_anyway(run: Run, join: Join) -> bool:
    """In a replay: whether a person started the original's join without the same runs."""
    if run.replay is None:
        return False
    recorded = Join.objects.filter(trace_id=run.replay.original.trace_id, role=join.role, status=Status.STARTED).first()
    return recorded is not None and recorded.missing == _as_told(run, join) and recorded.mode == "all"


def _as_told(run: Run, join: Join) -> list[missing.Missing]:
    """A replay names the original runs, or its join would never get the input that is on record."""
    if run.replay is None:
        return join.missing
    ids = run.replay.runs.exclude(original=None).values_list("id", "original")
    originals = {str(own): str(original) for own, original in ids}
    return [entry | {"run_id": originals.get(entry["run_id"], entry["run_id"])} for entry in join.missing]


def _is_under_way(run: Run, roles: set[str], contracts: list[str]) -> bool:
    on_the_way = run.fleet.roles.filter(name__in=roles)
    if Run.objects.filter(trace_id=run.trace_id, role__in=on_the_way, ended_at=None).exists():
        return True
    held = run.fleet.handoffs.filter(status=Handoff.Status.HELD, contract__name__in=contracts)
    return held.filter(producer_run__trace_id=run.trace_id).exists()


def _start(run: Run, join: Join) -> Run:
    # Also what was delivered before an edit made the role a join, or a consumer of that contract.
    contracts = _contracts_into(run.fleet_spec, {join.role.name})
    its_own = Q(contract__name__in=contracts) | Q(id__in=join.handoffs.values("id"))
    chain = run.fleet.runs.filter(trace_id=join.trace_id, replaced=False)
    arrived = Handoff.objects.filter(its_own, producer_run__in=chain, delivered_at__isnull=False, left_out=False)
    arrived = arrived.select_related("contract", "contract_version", "producer_run__role")
    handoffs = list(arrived.defer("producer_run__input", "producer_run__output"))
    payloads, sources = _payloads(run.fleet_spec, join.role.name, handoffs)
    given = {"handoffs": payloads, "missing": _as_told(run, join)}
    started = create_join(
        join.opened_by,
        role_for(run, join.role.name),
        json.dumps(given, ensure_ascii=False),
        labels.merged(*sources, *_labels_with_errors(join)),
        producers=[handoff.producer_run for handoff in handoffs],
        is_complete=not join.missing,
    )
    started.received_handoffs.add(*handoffs)
    _save(join, Status.STARTED, run=started)
    return started


def _payloads(spec: FleetSpec, role: str, handoffs: list[Handoff]) -> tuple[dict[str, list[Any]], list[Sources]]:
    """By contract, and the labels that travel with them."""
    placed = []
    for handoff in sorted(handoffs, key=lambda it: (it.producer_run.original or it.producer_run).created_at):
        branch = handoff.producer_run.branch
        if handoff.chosen is None:
            placed.append((branch, handoff, handoff.payload))
        for position in handoff.chosen or []:
            payload = items.cut_down(handoff.contract_version.spec, handoff.payload, position)
            placed.append((branch_below(branch, position), handoff, payload))
    payloads: dict[str, list[Any]] = {contract: [] for contract in _contracts_into(spec, {role})}
    for _branch, handoff, payload in sorted(placed, key=lambda entry: entry[0]):
        payloads.setdefault(handoff.contract.name, []).append(payload)
    return payloads, [labels_with(handoff, payload) for _branch, handoff, payload in placed]


def _labels_with_errors(join: Join) -> list[Sources]:
    """An error is free text, and may quote what its run read."""
    failed = Run.objects.filter(id__in=[entry["run_id"] for entry in join.missing]).select_related("role")
    return [labels.passed_on(run) for run in failed.only("role__name", "label_sources").order_by("branch")]


def _save(join: Join, status: Status, **fields: object) -> None:
    for name, value in {"status": status, **fields}.items():
        setattr(join, name, value)
    join.save(update_fields=["status", "missing", "run"])
