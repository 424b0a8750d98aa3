"""Spans from elsewhere, which arrive in any order and any number of times.

The first copy of a span is kept. Which spans' usage counts, and whose role each has, is worked out again from the
whole trace whenever it grows, so the totals depend only on the set of spans that has arrived.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.backends.utils import CursorWrapper

from apps.traces.models import USAGE_COLUMNS
from apps.traces.records import Kind
from apps.traces.shape import depth_first
from apps.traces.store import sql, summaries
from apps.traces.store.rollups import Rollups
from apps.traces.store.rows import SPAN_KEY, SPAN_VALUES, Prepared, queue_for_runs, queue_for_search
from apps.traces.store.summaries import TraceChange


@dataclass(slots=True)
class Node:
    """As much of a span as deciding takes. It is either stored (`pk`) or `new`."""

    parent: str
    is_agent: bool
    has_usage: bool
    role: str
    counted: bool
    ours: bool = False
    pk: int = 0
    new: Prepared | None = None


Revisions = dict[int, tuple[str, str, bool]]  # a stored span's key: its trace, new role, and whether it now counts


def write(
    cursor: CursorWrapper, fleet_id: int, changes: dict[str, TraceChange], spans: dict[str, list[Prepared]]
) -> None:
    stored = _stored_nodes(cursor, fleet_id, list(summaries.lock(cursor, fleet_id, changes)))
    rollups = Rollups()
    revisions: Revisions = {}
    fresh: list[Prepared] = []
    for trace_id, change in changes.items():
        nodes = stored[trace_id]
        new = [span for span in spans[trace_id] if span.record.span_id not in nodes]
        if not new:
            continue
        for span in sorted(new, key=lambda span: span.record.started_at):
            record = span.record
            nodes[record.span_id] = Node(
                record.parent_span_id, record.kind == Kind.AGENT, span.counted, span.role, False, new=span
            )
        top = _decide(trace_id, nodes, revisions)
        if change.ingested:
            _name_after(cursor, change, top, nodes[top])
        for span in new:
            _add(change, rollups, span)
        fresh += new
    if fresh:
        _revise(cursor, revisions, changes, rollups)
        _store(cursor, fleet_id, fresh)
        summaries.save(cursor, fleet_id, [change for change in changes.values() if change.spans])
        queue_for_runs(cursor, fleet_id, [trace_id for trace_id, change in changes.items() if change.spans])
        rollups.save(cursor, fleet_id)


def _stored_nodes(cursor: CursorWrapper, fleet_id: int, trace_ids: list[str]) -> defaultdict[str, dict[str, Node]]:
    nodes: defaultdict[str, dict[str, Node]] = defaultdict(dict)
    for ids in sql.chunks(trace_ids):
        cursor.execute(
            f"SELECT trace_id, span_id, parent_span_id, kind = 'agent', {'+'.join(USAGE_COLUMNS)} > 0, role, counted,"
            " run_id IS NOT NULL, id FROM traces_span"
            f" WHERE fleet_id = %s AND trace_id IN ({sql.marks(len(ids))}) ORDER BY started_at, id",
            [fleet_id, *ids],
        )
        for row in cursor.fetchall():
            nodes[row[0]][row[1]] = Node(*row[2:])
    return nodes


def _decide(trace_id: str, nodes: dict[str, Node], revisions: Revisions) -> str:
    """Gives each span its role and says whether its usage counts. Returns the span at the top."""
    order = depth_first({span_id: node.parent for span_id, node in nodes.items()})
    covered = set()  # spans with usage somewhere below them
    for span_id, depth in reversed(order):
        node = nodes[span_id]
        if depth and (node.has_usage or span_id in covered):
            covered.add(node.parent)

    roles: dict[str, str] = {}
    for span_id, depth in order:
        node = nodes[span_id]
        inherited = roles[node.parent] if depth else ""
        role = roles[span_id] = node.role if node.is_agent or node.ours else inherited
        counted = bool(node.has_usage) and span_id not in covered
        if node.new:
            node.new.role, node.new.counted = role, counted
        elif not node.ours and (role != node.role or counted != node.counted):
            revisions[node.pk] = trace_id, role, counted
    return order[0][0]


def _name_after(cursor: CursorWrapper, change: TraceChange, span_id: str, top: Node) -> None:
    if top.new:
        change.name, change.status = top.new.name, top.new.record.status
    elif span_id != change.root_span_id:
        cursor.execute("SELECT name, status FROM traces_span WHERE id = %s", [top.pk])
        change.name, change.status = cursor.fetchone()
    change.root_span_id = "" if top.parent else span_id


def _add(change: TraceChange, rollups: Rollups, span: Prepared) -> None:
    record = span.record
    change.count(record.status)
    change.widen(record.started_at, record.ended_at)
    if span.counted:
        change.usage.add(span.counts, record.cost)
        rollups.usage(record.started_at, span.role, span.model).add(span.counts, record.cost)
    if record.kind == Kind.AGENT and span.role:
        rollups.saw_agent(span.role, record)


def _revise(cursor: CursorWrapper, revisions: Revisions, changes: dict[str, TraceChange], rollups: Rollups) -> None:
    """Moves the usage of stored spans out of the totals, or over to another role."""
    alike: defaultdict[tuple[str, bool], list[int]] = defaultdict(list)
    for pks in sql.chunks(list(revisions)):
        cursor.execute(
            f"SELECT id, role, counted, started_at, model, cost, {','.join(USAGE_COLUMNS)} FROM traces_span"
            f" WHERE id IN ({sql.marks(len(pks))})",
            pks,
        )
        for pk, old_role, old_counted, started_at, model, cost, *counts in cursor.fetchall():
            trace_id, new_role, new_counted = revisions[pk]
            alike[new_role, new_counted].append(pk)
            for sign, role, counted in ((-1, old_role, old_counted), (1, new_role, new_counted)):
                if counted:
                    changes[trace_id].usage.add(counts, cost, sign)
                    rollups.usage(sql.aware(started_at), role, model).add(counts, cost, sign)
    for values, all_pks in alike.items():
        for pks in sql.chunks(all_pks):
            cursor.execute(
                f"UPDATE traces_span SET role = %s, counted = %s WHERE id IN ({sql.marks(len(pks))})", [*values, *pks]
            )


def _store(cursor: CursorWrapper, fleet_id: int, spans: Sequence[Prepared]) -> None:
    pks = sql.reserve_ids(cursor, "traces_span", len(spans))
    time = sql.time_adapter(cursor)
    keyed = list(zip(pks, spans, strict=True))
    rows = [(pk, *span.row(fleet_id, time)) for pk, span in keyed]
    sql.load(cursor, "traces_span", ("id", *SPAN_KEY, *SPAN_VALUES), rows)
    sql.load(cursor, "traces_spanpayload", ("span_id", "body"), [(pk, span.body) for pk, span in keyed])
    queue_for_search(cursor, pks)
