"""Finds the model calls that two instrumentations reported, which need not be in one trace.

Two reports are of one call if they overlap in time and have the same response id. LangChain loses that id when it
streams, so its span also matches a provider's span that lies within it and has the same token counts.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.backends.utils import CursorWrapper

from apps.traces.store import sql
from apps.traces.store.rows import Prepared
from apps.traces.store.settling import Money

NEIGHBOURS = 50  # that a report is compared with, so that a gateway which repeats one id costs no quadratic time


@dataclass(slots=True)
class Report:
    trace_id: str
    span_id: str
    has_parent: bool
    started_at: datetime
    ended_at: datetime
    cached: int
    output: int
    response_key: int | None
    usage_key: int | None
    stated_cost: Money | None
    same_as: str = ""  # "trace id/span id" of the report that counts in its place
    pk: int = 0  # if it is stored
    changed: bool = False

    @property
    def rank(self) -> tuple[object, ...]:
        """The lowest counts. That is usually the framework's, which begins first and knows its agent."""
        return not self.output, not self.has_parent, not self.cached, self.started_at, self.trace_id, self.span_id


Reports = dict[tuple[str, str], Report]  # by trace id and span id


def find(cursor: CursorWrapper, fleet_id: int, spans: Sequence[Prepared]) -> Reports:
    """The reports among these spans, and the stored ones that they change. Call it before any trace is locked."""
    new = [_report(fleet_id, span) for span in spans if span.record.response_id or span.record.matches_by_usage]
    if not new:
        return {}
    if cursor.db.vendor != "sqlite":  # or two batches would each miss the other's report
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('traces.duplicates'), %s::int)", [fleet_id])
    reports = {(report.trace_id, report.span_id): report for report in [*new, *_stored(cursor, fleet_id, new)]}

    alike = defaultdict(list)
    for report in reports.values():
        for key in (report.response_key, report.usage_key):
            if key is not None:
                alike[key].append(report)
    for group in alike.values():
        if len(group) > 1:
            _choose(group)
    return {ids: report for ids, report in reports.items() if report.changed or not report.pk}


def save(cursor: CursorWrapper, reports: Reports) -> None:
    """Once their traces are locked."""
    rows = [(report.same_as or None, report.stated_cost, report.pk) for report in reports.values() if report.pk]
    if rows:
        cursor.executemany("UPDATE traces_span SET same_as = %s, stated_cost = %s WHERE id = %s", rows)


def _report(fleet_id: int, span: Prepared) -> Report:
    record = span.record
    *inputs, output = span.counts
    return Report(
        trace_id=record.trace_id,
        span_id=record.span_id,
        has_parent=bool(record.parent_span_id),
        started_at=record.started_at,
        ended_at=record.ended_at or record.started_at,
        cached=sum(inputs[1:]),
        output=output,
        response_key=_key(f"{fleet_id} id {record.response_id}") if record.response_id else None,
        usage_key=_key(f"{fleet_id} usage {sum(inputs)} {output}") if record.matches_by_usage else None,
        stated_cost=record.stated_cost,
    )


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


def _stored(cursor: CursorWrapper, fleet_id: int, new: list[Report]) -> Iterator[Report]:
    time = sql.time_adapter(cursor)
    during = time(min(report.started_at for report in new)), time(max(report.ended_at for report in new))
    for column in ("response_key", "usage_key"):
        for keys in sql.chunks(list({getattr(report, column) for report in new} - {None})):
            cursor.execute(
                "SELECT fleet_id, trace_id, span_id, parent_span_id <> '', started_at, ended_at,"
                " cache_read + cache_write_5m + cache_write_1h, output, response_key, usage_key, stated_cost,"
                " coalesce(same_as, ''), id FROM traces_span"
                f" WHERE {column} IN ({sql.marks(len(keys))}) AND ended_at >= %s AND started_at <= %s",
                [*keys, *during],
            )
            for of_fleet, trace_id, span_id, has_parent, started_at, ended_at, *rest in cursor.fetchall():
                if of_fleet == fleet_id:  # asked for in the query, it would lure SQLite to the wrong index
                    yield Report(trace_id, span_id, has_parent, sql.aware(started_at), sql.aware(ended_at), *rest)


def _choose(group: list[Report]) -> None:
    group.sort(key=lambda report: (report.started_at, -report.ended_at.timestamp()))
    for index, earlier in enumerate(group):
        for later in group[index + 1 : index + 1 + NEIGHBOURS]:
            if later.started_at > earlier.ended_at:
                break
            if _are_one_call(earlier, later):
                _yield_to(*sorted((earlier, later), key=lambda report: report.rank))


def _are_one_call(earlier: Report, later: Report) -> bool:
    if earlier.response_key is None:
        return later.response_key is not None and later.ended_at <= earlier.ended_at
    counts_agree = earlier.output == later.output or not (earlier.output and later.output)
    return earlier.response_key == later.response_key and counts_agree


def _yield_to(counted: Report, duplicate: Report) -> None:
    if not duplicate.same_as:
        duplicate.same_as, duplicate.changed = f"{counted.trace_id}/{counted.span_id}", True
    if counted.stated_cost is None and duplicate.stated_cost is not None:
        counted.stated_cost, counted.changed = duplicate.stated_cost, True
