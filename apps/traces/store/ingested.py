"""Spans from elsewhere, which arrive in any order and any number of times.

The first copy of a span is kept. Whenever a trace grows it is settled again as a whole, so the totals depend only on
the set of spans that has arrived.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from django.db.backends.utils import CursorWrapper

from apps.core.text import clip
from apps.traces.models import LABEL_LENGTH, USAGE_COLUMNS
from apps.traces.records import Kind, Status
from apps.traces.store import duplicates, sql, summaries
from apps.traces.store.duplicates import Report, Reports
from apps.traces.store.rollups import Rollups
from apps.traces.store.rows import SPAN_KEY, SPAN_VALUES, Prepared, queue_for_runs, queue_for_search, safe
from apps.traces.store.settling import Node, money, settle
from apps.traces.store.summaries import TraceChange

_STATED = ("stated_role", "stated_cost", "listed_cost", "same_as", "response_key", "usage_key")
# In the order of Node's fields. A span that was stored before there was a `stated_role` has only its role and cost.
_NODE = f"""parent_span_id, name, run_id IS NOT NULL, {"+".join(USAGE_COLUMNS)},
    coalesce(stated_role, CASE WHEN kind = 'agent' THEN role ELSE '' END), stated_cost,
    CASE WHEN stated_role IS NULL THEN coalesce(listed_cost, cost) ELSE listed_cost END, coalesce(same_as, ''),
    kind, role, CASE WHEN status = 'error' THEN error END, counted, cost"""

_AGENT, _OK, _ERROR = Kind.AGENT.value, Status.OK.value, Status.ERROR.value  # an enum is slow to look into

Stored = dict[str, tuple[int, Node]]  # by span id, each with its key


def write(
    cursor: CursorWrapper, fleet_id: int, changes: dict[str, TraceChange], spans: dict[str, list[Prepared]]
) -> None:
    reports = duplicates.find(cursor, fleet_id, [span for of_trace in spans.values() for span in of_trace])
    revised_traces = set()
    for report in reports.values():
        if report.pk:
            changes.setdefault(report.trace_id, TraceChange(report.trace_id, report.started_at, report.started_at))
            revised_traces.add(report.trace_id)
    known = summaries.lock(cursor, fleet_id, changes)
    duplicates.save(cursor, reports)
    stored = _stored_nodes(cursor, fleet_id, list(known))

    rollups = Rollups()
    changed, fresh = [], []
    revisions: dict[int, tuple[TraceChange, Node]] = {}
    for trace_id, change in changes.items():
        new = [span for span in spans.get(trace_id, ()) if span.record.span_id not in stored[trace_id]]
        if not new and trace_id not in revised_traces:
            continue
        nodes = {span_id: node for span_id, (_, node) in stored[trace_id].items()}
        before = [node.settled for node in nodes.values()]
        for span in sorted(new, key=lambda span: span.record.started_at):
            nodes[span.record.span_id] = _node(span, reports.get((trace_id, span.record.span_id)))

        top = settle(trace_id, nodes)
        if change.ingested:
            _name_after(change, top, nodes[top])
        for (pk, node), settled in zip(stored[trace_id].values(), before, strict=True):
            if node.settled != settled:
                revisions[pk] = change, node
        for span in new:
            node = nodes[span.record.span_id]
            _add(change, rollups, span, node)
            fresh.append((span, node))
        changed.append(change)
    if changed:
        _revise(cursor, revisions, rollups)
        _store(cursor, fleet_id, fresh, reports)
        _store_sessions(cursor, fleet_id, [span for span, _ in fresh])
        summaries.save(cursor, fleet_id, changed)
        queue_for_runs(cursor, fleet_id, [change.trace_id for change in changed])
        rollups.save(cursor, fleet_id)


def _stored_nodes(cursor: CursorWrapper, fleet_id: int, trace_ids: list[str]) -> defaultdict[str, Stored]:
    nodes: defaultdict[str, Stored] = defaultdict(dict)
    for ids in sql.chunks(trace_ids):
        cursor.execute(
            f"SELECT trace_id, span_id, id, {_NODE} FROM traces_span"
            f" WHERE fleet_id = %s AND trace_id IN ({sql.marks(len(ids))}) ORDER BY started_at, id",
            [fleet_id, *ids],
        )
        for row in cursor.fetchall():
            nodes[row[0]][row[1]] = row[2], Node(*row[3:])
    return nodes


def _node(span: Prepared, report: Report | None) -> Node:
    record = span.record
    delegate = record.delegate and clip(safe(record.delegate), LABEL_LENGTH)
    stated_role = span.role if record.kind == _AGENT else delegate
    stated_cost, same_as = (report.stated_cost, report.same_as) if report else (record.stated_cost, "")
    error = span.error if record.status == _ERROR else None
    stated = record.parent_span_id, span.name, False, sum(span.counts), stated_role, stated_cost, record.cost, same_as
    return Node(*stated, record.kind, "", error, False, None)


def _status(node: Node) -> str:
    return _OK if node.error is None else _ERROR


def _name_after(change: TraceChange, span_id: str, top: Node) -> None:
    change.name, change.status = top.name, _status(top)
    change.root_span_id = "" if top.parent else span_id


def _add(change: TraceChange, rollups: Rollups, span: Prepared, node: Node) -> None:
    record = span.record
    span.role, span.counted = node.role, node.counted
    if node.error is not None:
        span.error = node.error
        record = replace(record, status=Status.ERROR)
    if node.kind != record.kind or node.cost is not record.cost:
        record = replace(record, kind=node.kind, cost=None if node.cost is None else money(node.cost))
    span.record = record

    change.count(record.status)
    change.widen(record.started_at, record.ended_at)
    if span.counted:
        change.usage.add(span.counts, record.cost)
    if node.counted or node.kind == _AGENT:
        rollups.add(change.trace_id, record.started_at, span.model, span.counts, node)


def _revise(cursor: CursorWrapper, revisions: dict[int, tuple[TraceChange, Node]], rollups: Rollups) -> None:
    """Takes stored spans out of the totals as they were, and puts them back as they are now."""
    for pks in sql.chunks(list(revisions)):
        cursor.execute(
            f"SELECT id, started_at, model, {','.join(USAGE_COLUMNS)}, {_NODE} FROM traces_span"
            f" WHERE id IN ({sql.marks(len(pks))})",
            pks,
        )
        for pk, started_at, model, *rest in cursor.fetchall():
            counts, old = rest[: len(USAGE_COLUMNS)], Node(*rest[len(USAGE_COLUMNS) :])
            change, new = revisions[pk]
            for sign, node in ((-1, old), (1, new)):
                change.count(_status(node), sign)
                if node.counted:
                    change.usage.add(counts, node.cost, sign)
                rollups.add(change.trace_id, sql.aware(started_at), model, counts, node, sign)

    alike = defaultdict(list)
    for pk, (_, node) in revisions.items():
        alike[str(node.kind), node.role, _status(node), node.error or "", node.counted].append(pk)
    for values, all_pks in alike.items():
        for pks in sql.chunks(all_pks):
            cursor.execute(
                "UPDATE traces_span SET kind = %s, role = %s, status = %s, error = %s, counted = %s"
                f" WHERE id IN ({sql.marks(len(pks))})",
                [*values, *pks],
            )
    if costs := [(node.cost, node.listed_cost, pk) for pk, (_, node) in revisions.items() if node.cost is not None]:
        cursor.executemany("UPDATE traces_span SET cost = %s, listed_cost = %s WHERE id = %s", costs)


def _store(cursor: CursorWrapper, fleet_id: int, spans: Sequence[tuple[Prepared, Node]], reports: Reports) -> None:
    pks = sql.reserve_ids(cursor, "traces_span", len(spans))
    time = sql.time_adapter(cursor)
    rows, payloads = [], []
    for pk, (span, node) in zip(pks, spans, strict=True):
        report = reports.get((span.record.trace_id, span.record.span_id))
        keys = (report.response_key, report.usage_key) if report else (None, None)
        stated = node.stated_role, node.stated_cost, node.listed_cost, node.same_as or None
        rows.append((pk, *span.row(fleet_id, time), *stated, *keys))
        payloads.append((pk, span.body))
    sql.load(cursor, "traces_span", ("id", *SPAN_KEY, *SPAN_VALUES, *_STATED), rows)
    sql.load(cursor, "traces_spanpayload", ("span_id", "body"), payloads)
    queue_for_search(cursor, pks)


def _store_sessions(cursor: CursorWrapper, fleet_id: int, spans: Sequence[Prepared]) -> None:
    found = {(session, span.record.trace_id) for span in spans for session in span.record.sessions}
    rows = [(fleet_id, clip(session, LABEL_LENGTH), trace_id) for session, trace_id in safe(sorted(found))]
    sql.insert(cursor, "traces_tracesession", ("fleet_id", "session", "trace_id"), rows, "ON CONFLICT DO NOTHING")
