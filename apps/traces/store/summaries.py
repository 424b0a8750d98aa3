"""Changes to the summary row of each trace. That row is also the lock on the trace's spans."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from django.db.backends.utils import CursorWrapper

from apps.traces.models import USAGE_COLUMNS
from apps.traces.records import Status
from apps.traces.store import sql

TABLE = "traces_trace"
TOTAL_COLUMNS = (*USAGE_COLUMNS, "known_cost", "calls", "unpriced_calls")
_ERROR, _RUNNING = Status.ERROR.value, Status.RUNNING.value
_ADDED = ("span_count", "error_count", "running_count", "revision", *TOTAL_COLUMNS)
_REPLACED = ("ingested", "root_span_id", "name", "status", "payloads_expired")
_COLUMNS = ("fleet_id", "trace_id", "started_at", "ended_at", *_REPLACED, *_ADDED)
_ON_CONFLICT = "ON CONFLICT (fleet_id, trace_id) DO UPDATE SET "
_MERGE = _ON_CONFLICT + ",".join(
    [
        sql.replacing(_REPLACED),
        sql.adding(TABLE, _ADDED),
        sql.keeping(TABLE, "started_at", when=f"{TABLE}.started_at < excluded.started_at"),
        sql.keeping(TABLE, "ended_at", when=f"{TABLE}.ended_at > excluded.ended_at"),
    ]
)


@dataclass(slots=True)
class UsageChange:
    counts: Sequence[int] = (0,) * len(USAGE_COLUMNS)
    known_cost: Decimal = Decimal(0)
    calls: int = 0
    unpriced_calls: int = 0

    def add(self, counts: Sequence[int], cost: Decimal | float | None, sign: int = 1) -> None:
        self.counts = tuple(map(operator.add if sign > 0 else operator.sub, self.counts, counts))
        self.calls += sign
        if cost is None:
            self.unpriced_calls += sign
        else:
            self.known_cost += sign * round(Decimal(cost), 10)

    def row(self) -> sql.Row:
        return *self.counts, self.known_cost, self.calls, self.unpriced_calls


@dataclass(slots=True)
class TraceChange:
    """Counts to add to a trace, times to widen it to, and the root that names it."""

    trace_id: str
    started_at: datetime
    ended_at: datetime
    ingested: bool = True
    root_span_id: str = ""
    name: str = ""
    status: str = "ok"
    spans: int = 0
    errors: int = 0
    running: int = 0
    usage: UsageChange = field(default_factory=UsageChange)

    def count(self, status: str, sign: int = 1) -> None:
        self.spans += sign
        if status == _ERROR:
            self.errors += sign
        elif status == _RUNNING:
            self.running += sign

    def widen(self, started_at: datetime, ended_at: datetime | None) -> None:
        if started_at < self.started_at:
            self.started_at = started_at
        if (ended_at := ended_at or started_at) > self.ended_at:
            self.ended_at = ended_at


def lock(cursor: CursorWrapper, fleet_id: int, changes: dict[str, TraceChange]) -> set[str]:
    """Locks the traces, in one order for all writers, and reads their roots into `changes`.

    Returns the ids of those that have spans already.
    """
    columns = "trace_id, span_count, ingested, root_span_id, name, status"
    found: list[sql.Row] = []
    if cursor.db.vendor == "sqlite":  # the transaction is the lock
        for ids in sql.chunks(list(changes)):
            cursor.execute(
                f"SELECT {columns} FROM {TABLE} WHERE fleet_id = %s AND trace_id IN ({sql.marks(len(ids))})",
                [fleet_id, *ids],
            )
            found += cursor.fetchall()
    else:
        rows = _rows(cursor, fleet_id, [changes[trace_id] for trace_id in sorted(changes)])
        found = sql.insert(cursor, TABLE, _COLUMNS, rows, f"{_ON_CONFLICT} name = {TABLE}.name RETURNING {columns}")
    known = set()
    for trace_id, span_count, *head in found:
        if span_count:
            change = changes[trace_id]
            change.ingested, change.root_span_id, change.name, change.status = head
            known.add(trace_id)
    return known


def save(cursor: CursorWrapper, fleet_id: int, changes: Sequence[TraceChange]) -> None:
    sql.insert(cursor, TABLE, _COLUMNS, _rows(cursor, fleet_id, changes), _MERGE)


def _rows(cursor: CursorWrapper, fleet_id: int, changes: Sequence[TraceChange]) -> list[sql.Row]:
    time = sql.time_adapter(cursor)
    return [
        (
            *(fleet_id, change.trace_id, time(change.started_at), time(change.ended_at)),
            *(change.ingested, change.root_span_id, change.name, str(change.status), False),
            *(change.spans, change.errors, change.running, 1, *change.usage.row()),
        )
        for change in changes
    ]
