"""Our own spans: a later record replaces an earlier one, at a cost that does not grow with the trace.

It is SQL because that saves well over a fifth of a turn's processor time: see `make bench ARGS=shortcuts`.
"""

from collections.abc import Sequence
from typing import Any

from django.db.backends.utils import CursorWrapper

from apps.traces.models import USAGE_COLUMNS
from apps.traces.store import sql, summaries
from apps.traces.store.rows import SPAN_KEY, SPAN_VALUES, Prepared, queue_for_search
from apps.traces.store.summaries import TraceChange

_SPAN_COLUMNS = (*SPAN_KEY, *SPAN_VALUES)
_REPLACE_SPAN = f"ON CONFLICT ({','.join(SPAN_KEY)}) DO UPDATE SET {sql.replacing(SPAN_VALUES)} RETURNING span_id, id"
_REPLACE_PAYLOAD = "ON CONFLICT (span_id) DO UPDATE SET body = excluded.body"
_EARLIER = (
    f"SELECT status, counted, cost, {','.join(USAGE_COLUMNS)} FROM traces_span"
    " WHERE fleet_id = %s AND trace_id = %s AND span_id"
)


def write(cursor: CursorWrapper, fleet_id: int, trace_id: str, spans: Sequence[Prepared]) -> None:
    """Two writers never record the same span at once, since a run's spans are written under its fleet's lock."""
    for some in sql.chunks(spans):
        first = some[0].record.started_at
        change = TraceChange(trace_id, first, first, ingested=False)
        _subtract_earlier(cursor, fleet_id, change, [span.record.span_id for span in some])
        for span in some:
            _add(change, span)
        _store(cursor, fleet_id, change, some)


def _subtract_earlier(cursor: CursorWrapper, fleet_id: int, change: TraceChange, span_ids: list[str]) -> None:
    """Also locks the trace, and reads its root."""
    key: list[Any] = [fleet_id, change.trace_id]
    if cursor.db.vendor == "sqlite":
        earlier, parameters, lock = f"{_EARLIER} IN ({sql.marks(len(span_ids))})", [*key, *span_ids], ""
    else:  # given a list, PostgreSQL expects a small trace and reads all of it
        earlier = f"SELECT found.* FROM unnest(%s::text[]) AS wanted, LATERAL ({_EARLIER} = wanted LIMIT 1) AS found"
        parameters, lock = [span_ids, *key], "FOR UPDATE OF trace"
    cursor.execute(
        "SELECT ingested, root_span_id, name, trace.status, earlier.*"
        f" FROM traces_trace AS trace LEFT JOIN ({earlier}) AS earlier ON true"
        f" WHERE fleet_id = %s AND trace_id = %s {lock}",
        [*parameters, *key],
    )
    for ingested, root_span_id, name, root_status, status, counted, cost, *counts in cursor.fetchall():
        change.ingested = bool(ingested)  # a judge adds its span to a trace from elsewhere
        change.root_span_id, change.name, change.status = root_span_id, name, root_status
        if status:
            change.count(status, -1)
        if counted:
            change.usage.add(counts, cost, -1)


def _store(cursor: CursorWrapper, fleet_id: int, change: TraceChange, spans: Sequence[Prepared]) -> None:
    time = sql.time_adapter(cursor)
    rows = [span.row(fleet_id, time) for span in spans]
    pks = {row[0]: row[1] for row in sql.insert(cursor, "traces_span", _SPAN_COLUMNS, rows, _REPLACE_SPAN)}
    payloads = [(pks[span.record.span_id], span.body) for span in spans]
    sql.insert(cursor, "traces_spanpayload", ("span_id", "body"), payloads, _REPLACE_PAYLOAD)
    summaries.save(cursor, fleet_id, [change])
    queue_for_search(cursor, list(pks.values()))


def _add(change: TraceChange, span: Prepared) -> None:
    record = span.record
    change.count(record.status)
    change.widen(record.started_at, record.ended_at)
    if span.counted:
        change.usage.add(span.counts, record.cost)
    if not record.parent_span_id and change.root_span_id in ("", record.span_id):
        change.root_span_id, change.name, change.status = record.span_id, span.name, record.status
    elif not change.name:
        change.name = span.name
