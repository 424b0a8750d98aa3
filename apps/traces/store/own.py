"""Our own spans: a later record replaces an earlier one, at a cost that does not grow with the trace."""

from collections.abc import Sequence

from django.db.backends.utils import CursorWrapper

from apps.traces.models import USAGE_COLUMNS
from apps.traces.store import sql, summaries
from apps.traces.store.rows import SPAN_KEY, SPAN_VALUES, Prepared, queue_for_search
from apps.traces.store.summaries import TraceChange

_REPLACE_SPAN = f"ON CONFLICT ({','.join(SPAN_KEY)}) DO UPDATE SET {sql.replacing(SPAN_VALUES)} RETURNING span_id, id"
_EARLIER = (
    f"SELECT status, counted, cost, {','.join(USAGE_COLUMNS)} FROM traces_span"
    " WHERE fleet_id = %s AND trace_id = %s AND span_id"
)
_REPLACE_PAYLOAD = "ON CONFLICT (span_id) DO UPDATE SET body = excluded.body"


def write(cursor: CursorWrapper, fleet_id: int, change: TraceChange, spans: Sequence[Prepared]) -> None:
    if summaries.lock(cursor, fleet_id, {change.trace_id: change}):
        _take_back_earlier(cursor, fleet_id, change, [span.record.span_id for span in spans])
    change.ingested = False
    for span in spans:
        _add(change, span)

    time = sql.time_adapter(cursor)
    rows = [span.row(fleet_id, time) for span in spans]
    pks = {row[0]: row[1] for row in sql.insert(cursor, "traces_span", (*SPAN_KEY, *SPAN_VALUES), rows, _REPLACE_SPAN)}
    payloads = [(pks[span.record.span_id], span.body) for span in spans]
    sql.insert(cursor, "traces_spanpayload", ("span_id", "body"), payloads, _REPLACE_PAYLOAD)
    summaries.save(cursor, fleet_id, [change])
    queue_for_search(cursor, list(pks.values()))


def _take_back_earlier(cursor: CursorWrapper, fleet_id: int, change: TraceChange, span_ids: list[str]) -> None:
    for ids in sql.chunks(span_ids):
        if cursor.db.vendor == "sqlite":
            cursor.execute(f"{_EARLIER} IN ({sql.marks(len(ids))})", [fleet_id, change.trace_id, *ids])
        else:  # given a list, PostgreSQL expects a small trace and reads all of it
            cursor.execute(
                f"SELECT found.* FROM unnest(%s::text[]) AS wanted, LATERAL ({_EARLIER} = wanted LIMIT 1) AS found",
                [list(ids), fleet_id, change.trace_id],
            )
        for status, counted, cost, *counts in cursor.fetchall():
            change.count(status, -1)
            if counted:
                change.usage.add(counts, cost, -1)


def _add(change: TraceChange, span: Prepared) -> None:
    record = span.record
    change.count(record.status)
    if span.counted:
        change.usage.add(span.counts, record.cost)
    if not record.parent_span_id and change.root_span_id in ("", record.span_id):
        change.root_span_id, change.name, change.status = record.span_id, span.name, record.status
    elif not change.name:
        change.name = span.name
