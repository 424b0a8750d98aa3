"""Finds an outcome's chains: the newest, the ones before, and the one that should exist and does not."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.utils.translation import gettext as _

from apps.accounts.models import AuditEntry
from apps.core import clock, cron
from apps.core.errors import NotFound
from apps.diagnosis import branches, skipped_starts, topology
from apps.diagnosis.assessment import Assessment
from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.expectations import Expectation
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.records import MAX_JOINED_TRACES, Records
from apps.diagnosis.rules import find_all
from apps.diagnosis.skipped_starts import SkippedStart
from apps.diagnosis.stored import whole_chain
from apps.engine.models import Tick
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.runs.models import Run
from apps.runs.states import Mode, Status, Trigger


def current(fleet: Fleet) -> list[Assessment]:
    records = Records(fleet)
    return [newest(fleet, expectation, records) for expectation in Expectation.of_fleet(fleet)]


def newest(fleet: Fleet, expectation: Expectation, records: Records | None = None) -> Assessment:
    records, roles = records or Records(fleet), expectation.starting_roles(fleet)
    start_id = _starts(fleet, expectation).values_list("id", flat=True).first()
    start = records.run(start_id) if start_id else None
    chain = beginning_with(records, expectation, start) if start else None
    due_at = _missed_due_time(fleet, expectation, chain)
    if skipped := skipped_starts.latest(fleet, roles, after=start.created_at if start else None):
        return Assessment(Lineage(records, expectation, skips=[skipped]), overdue_at=due_at)
    if chain and (due_at is None or chain.lineage.is_under_way):
        chain.overdue_at = due_at
        return chain
    paused = [name for name in topology.starters(fleet.spec, roles) if fleet.is_paused(name)]
    skips = [SkippedStart(name, Tick.Result.PAUSED, None) for name in paused[:1]]
    return Assessment(Lineage(records, expectation, skips=skips), overdue_at=due_at)


def of_chain(fleet: Fleet, expectation: Expectation, start_id: UUID, records: Records | None = None) -> Assessment:
    if not _starts(fleet, expectation).filter(id=start_id).exists():
        message = _("No chain that leads to {role} began with run {id}.")
        raise NotFound(message.format(role=expectation.role, id=start_id))
    records = records or Records(fleet)
    return beginning_with(records, expectation, records.run(start_id))


def repeating(start: Run, expectation: Expectation, records: Records, *, limit: int) -> Iterator[Assessment]:
    """The next chains that began with the same role and input, oldest first."""
    later = _starts(records.fleet, expectation).filter(role=start.role_id, created_at__gt=start.created_at)
    for run in later.only("input").reverse()[:limit]:
        if run.input == start.input:
            yield beginning_with(records, expectation, records.run(run.id))


def of_run(run: Run, records: Records | None = None) -> Assessment:
    records = records or Records(run.fleet)
    run = records.run(run.id)
    lineage = Lineage(records, Expectation.of_run(run), results=[run])
    return Assessment(lineage, start=run, of_one_run=True, seen_later=_seen_later(run, lineage))


def _seen_later(run: Run, lineage: Lineage) -> list[Cause]:
    """Its faults that only a later run showed: a misquote that reached the answer, or an entry left stale."""
    if run.cause not in (Code.UNSUPPORTED_FIGURE, Code.STALE_MEMORY):
        return []
    on_the_way = [node.run for node in lineage.nodes]
    causes = (cause for cause in find_all(whole_chain(run)) if cause.run in on_the_way and cause.shown_in)
    return [replace(cause, shown_in=None) for cause in causes if cause.shown_in not in on_the_way]


def of_trace(fleet: Fleet, any_run_id: UUID, records: Records | None = None) -> Assessment:
    """A trace is assessed by its newest run, or by the one that is worst off where it has several branches."""
    records = records or Records(fleet)

    def rank(run: Run) -> tuple[object, ...]:
        ended_badly = run.is_finished and run.status != Status.SUCCEEDED and not run.delivered_again
        stuck = any(it.status in (Handoff.Status.HELD, Handoff.Status.REJECTED) for it in records.payloads_of(run))
        had_errors = run.unrecovered > 0 or bool(run.cause) or run.broken_input or run.is_undelivered
        newest = run.ended_at if run.is_observed and run.ended_at else run.created_at  # it may span the others
        return ended_badly or run.has_lost_its_worker, not run.is_finished, stuck, had_errors, newest

    runs = records.chain(records.run(any_run_id).trace_id)
    runs = [run for run in branches.counted(records, runs) if not run.parent_id]
    worst = max(runs, key=rank)
    if not any(run.once_key for run in runs):
        return of_run(worst, records)
    lineage = Lineage(records, Expectation.of_run(worst), results=[worst], others=runs, towards=set(fleet.spec.roles))
    return Assessment(lineage, start=worst, of_one_run=True)


def archive(
    fleet: Fleet, expectation: Expectation, *, before: datetime | None, limit: int, records: Records | None = None
) -> tuple[list[Assessment], datetime | None]:
    """Chains and skipped starts, newest first, and the `before` of the next page if there is one."""
    records, roles = records or Records(fleet), expectation.starting_roles(fleet)
    before = before or clock.now()
    starts = _starts(fleet, expectation).filter(created_at__lt=before).values_list("created_at", "id")[: limit + 1]
    skipped = skipped_starts.recorded(fleet, roles, before=before, limit=limit + 1)
    entries: list[tuple[datetime, UUID | SkippedStart]] = [*starts, *((it.due_at, it) for it in skipped if it.due_at)]
    entries.sort(key=lambda entry: entry[0], reverse=True)
    page = [entry for _at, entry in entries[:limit]]
    records.load(entry for entry in page if isinstance(entry, UUID))
    found = []
    for entry in page:
        if isinstance(entry, UUID):
            found.append(beginning_with(records, expectation, records.run(entry)))
        else:
            found.append(Assessment(Lineage(records, expectation, skips=[entry])))
    return found, entries[limit - 1][0] if len(entries) > limit else None


def _starts(fleet: Fleet, expectation: Expectation) -> QuerySet[Run]:
    """The first run of each of its chains, newest first. A retry begins a chain of its own, unless it has a key."""
    roles = topology.on_the_way_to(fleet, expectation.role)
    runs = fleet.runs.filter(role__name__in=roles, mode=Mode.REAL, once_key="").exclude(trigger=Trigger.HANDOFF)
    if fleet.spec.is_observed(expectation.role):
        runs = _without_sequels(runs, fleet, roles)
    # With a join, PostgreSQL expects next to no rows, and sorts the whole history to find the newest.
    runs = runs.alias(caller=Subquery(Run.objects.filter(pk=OuterRef("parent")).values("role__name")))
    return expectation.without_questions(runs).filter(Q(parent=None) | ~Q(caller__in=roles)).order_by("-created_at")


def _without_sequels(runs: QuerySet[Run], fleet: Fleet, roles: set[str]) -> QuerySet[Run]:
    """Of the runs that ran elsewhere, only the first of a trace begins a chain, unless another trace leads to it."""
    beside = fleet.runs.filter(trace_id=OuterRef("trace_id"), role__name__in=roles, replaced=False)
    earlier = beside.filter(created_at__lt=OuterRef("created_at"))
    from_another_trace = ~Q(producer_trace=F("trace_id")) & Q(producer_trace__isnull=False)
    joined = beside.alias(producer_trace=F("received_handoffs__producer_run__trace_id")).filter(from_another_trace)
    return runs.filter(~Exists(earlier), ~Exists(joined), replaced=False)


def holding(run: Run, expectation: Expectation) -> Assessment | None:
    """The outcome's chain that a run from elsewhere belongs to. It may have begun in another trace."""
    records, traces = Records(run.fleet), set[str]()
    fresh = {records.run(run.id).trace_id}
    while fresh and len(traces) < MAX_JOINED_TRACES:
        traces |= fresh
        producers = [it for trace in fresh for each in records.chain(trace) for it in records.producer_ids[each.id]]
        records.load(producers)
        fresh = {records.runs[producer].trace_id for producer in producers} - traces
    # Each of several producers begins a chain that ends in the same answer, so the newest stands for them.
    start_id = _starts(run.fleet, expectation).filter(trace_id__in=traces).values_list("id", flat=True).first()
    return beginning_with(records, expectation, records.run(start_id)) if start_id else None


def beginning_with(records: Records, expectation: Expectation, start: Run) -> Assessment:
    roles = topology.on_the_way_to(records.fleet, expectation.role)
    runs = [run for run in branches.counted(records, records.joined_chain(start)) if run.role.name in roles]
    results = branches.deciding_last([run for run in runs if expectation.applies_to(run)])
    # Of several sub-agents in the role, the last decides; the others count if their caller needed them.
    results = [run for run in results if not run.parent_id] or results[-1:]
    others = [run for run in runs if run not in results and (run == start or not run.parent_id)]
    return Assessment(Lineage(records, expectation, results=results, others=others, towards=roles), start)


def _missed_due_time(fleet: Fleet, expectation: Expectation, chain: Assessment | None) -> datetime | None:
    """The last due time, if it passed while the chain was under way, or with no chain since the one before."""
    if not expectation.due:
        return None
    last = cron.previous_tick(expectation.due, fleet.zone, clock.now())
    if chain and chain.start and chain.lineage.is_under_way:
        return last if chain.start.created_at <= last else None
    runs = [node.run for node in chain.lineage.nodes] if chain else []
    if any(run.created_at > cron.previous_tick(expectation.due, fleet.zone, last) for run in runs):
        return None
    return None if _was_declared_after(fleet, expectation.outcome, last) else last


def _was_declared_after(fleet: Fleet, outcome: str, moment: datetime) -> bool:
    """An outcome that is added on Tuesday, or gets its due time then, was not missed on Monday."""
    field = f"outcomes.{outcome}"
    edits = AuditEntry.objects.filter(fleet=fleet.slug, at__gt=moment, subject__contains=field)
    lines = (line for subject in edits.values_list("subject", flat=True) for line in subject.splitlines())
    return fleet.created_at > moment or any(line == f"Added {field}" or f" {field}.due:" in line for line in lines)
