"""The one entry point for every span, ours or ingested."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from uuid import UUID

from django.db import connection

from apps.core.db import write_transaction
from apps.core.rows import prepared_cursor
from apps.core.text import clip
from apps.traces.models import ERROR_LENGTH, Span
from apps.traces.records import SpanRecord, Status
from apps.traces.store import ingested, own, summaries
from apps.traces.store.rows import Prepared, prepare, queue_for_search, safe
from apps.traces.store.summaries import TraceChange


def write_spans(fleet_id: int, records: Iterable[SpanRecord]) -> None:
    """Stores spans and updates every total, in the caller's transaction if there is one.

    A span of ours (it has a `run_id`) replaces its earlier record. An ingested span never replaces anything.
    """
    our_records: dict[tuple[str, str], SpanRecord] = {}
    their_records: dict[tuple[str, str], SpanRecord] = {}
    for record in records:
        if record.run_id:
            our_records[record.trace_id, record.span_id] = record
        else:
            their_records.setdefault((record.trace_id, record.span_id), record)
    ours, theirs = _by_trace([*our_records.values()]), _by_trace([*their_records.values()])
    if not ours and not theirs:
        return
    with _transaction(), connection.cursor() if theirs else prepared_cursor() as cursor:
        for trace_id in sorted(ours):
            own.write(cursor, fleet_id, trace_id, ours[trace_id])
        if theirs:
            changes = {trace_id: _no_change(spans[0].record) for trace_id, spans in theirs.items()}
            ingested.write(cursor, fleet_id, changes, theirs)


def close_open_spans(fleet_id: int, run_id: UUID, *, at: datetime, error: str) -> None:
    """Ends, as errors, the spans that a run left running."""
    still_open = Span.objects.filter(run_id=run_id, status=Status.RUNNING)
    with _transaction(), connection.cursor() as cursor:
        changes = {
            trace_id: TraceChange(trace_id, at, at) for trace_id in still_open.values_list("trace_id", flat=True)
        }
        if not changes:
            return
        summaries.lock(cursor, fleet_id, changes)
        pks = []
        for pk, trace_id, span_id in still_open.values_list("pk", "trace_id", "span_id"):
            change = changes[trace_id]
            change.count(Status.RUNNING, -1)
            change.count(Status.ERROR)
            if span_id == change.root_span_id:
                change.status = Status.ERROR
            pks.append(pk)
        Span.objects.filter(pk__in=pks).update(status=Status.ERROR, ended_at=at, error=clip(safe(error), ERROR_LENGTH))
        summaries.save(cursor, fleet_id, list(changes.values()))
        queue_for_search(cursor, pks)


def _transaction() -> AbstractContextManager[None]:
    return nullcontext() if connection.in_atomic_block else write_transaction()  # a savepoint is two more queries


def _by_trace(records: list[SpanRecord]) -> dict[str, list[Prepared]]:
    traces = defaultdict(list)
    for span in prepare(records) if records else ():
        traces[span.record.trace_id].append(span)
    return traces


def _no_change(first: SpanRecord) -> TraceChange:
    return TraceChange(first.trace_id, first.started_at, first.started_at)
