"""Purging, in transactions short enough that no writer waits. Hourly usage and observed roles stay."""

from collections.abc import Collection, Iterable
from datetime import datetime

from django.db import connection
from django.db.models import QuerySet

from apps.core.db import write_transaction
from apps.traces.models import Span, SpanLog, Trace, TraceSession
from apps.traces.store import sql

BATCH = 500
_PAYLOADS = {"traces_spanwords": "span_id", "traces_spanpayload": "span_id"}


def traces_ended_before(fleet_id: int, moment: datetime, *, ingested: bool) -> QuerySet[Trace]:
    old = Trace.objects.filter(fleet_id=fleet_id, ingested__in=[ingested], started_at__lt=moment, ended_at__lt=moment)
    return old.order_by("started_at")


def expire_payloads(fleet_id: int, before: datetime, *, keep: Iterable[str] = (), limit: int = 200) -> int:
    """Drops the attributes and search words of up to `limit` finished traces, and says of how many."""
    due = Trace.objects.filter(
        fleet_id=fleet_id, payloads_expired=False, started_at__lt=before, ended_at__lt=before, running_count=0
    )
    traces = list(due.exclude(trace_id__in=keep).order_by("started_at").values_list("pk", "trace_id")[:limit])
    _delete_in_batches(_span_pks(fleet_id, [trace_id for _, trace_id in traces]), _PAYLOADS)
    if traces:
        with write_transaction():
            due.filter(pk__in=[pk for pk, _ in traces]).update(payloads_expired=True)
    # By their own age, since the spans of some never come.
    _delete_logs(SpanLog.objects.filter(fleet_id=fleet_id, at__lt=before).exclude(trace_id__in=keep))
    return len(traces)


def delete_traces(fleet_id: int, trace_ids: Iterable[str]) -> None:
    """A summary goes after its spans, so that a deletion that was cut short is found again."""
    tables = _PAYLOADS | {"traces_span": "id"}
    for ids in sql.chunks(sorted(trace_ids), BATCH):
        _delete_logs(SpanLog.objects.filter(fleet_id=fleet_id, trace_id__in=ids))
        _delete_in_batches(_span_pks(fleet_id, ids), tables)
        with write_transaction():
            traces = Trace.objects.filter(fleet_id=fleet_id, trace_id__in=ids)
            list(traces.select_for_update().order_by("trace_id").values_list("pk"))
            _delete_in_batches(_span_pks(fleet_id, ids), tables)  # those that arrived meanwhile
            TraceSession.objects.filter(fleet_id=fleet_id, trace_id__in=ids).delete()
            traces.delete()


def _delete_logs(logs: QuerySet[SpanLog]) -> None:
    while pks := list(logs.values_list("pk", flat=True)[:BATCH]):
        _delete_in_batches(pks, {"traces_spanlog": "id"})


def _span_pks(fleet_id: int, trace_ids: Collection[str]) -> list[int]:
    return list(Span.objects.filter(fleet_id=fleet_id, trace_id__in=trace_ids).values_list("pk", flat=True))


def _delete_in_batches(span_pks: list[int], tables: dict[str, str]) -> None:
    for pks in sql.chunks(span_pks, BATCH):
        with write_transaction(), connection.cursor() as cursor:
            for table, key in tables.items():
                cursor.execute(f"DELETE FROM {table} WHERE {key} IN ({sql.marks(len(pks))})", pks)
