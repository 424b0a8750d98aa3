"""Runs the counter in this process, in turn as it is and with the ORM in place of each shortcut. Prints JSON."""

import gc
import json
import random
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest.mock import patch

from django.db import connection
from django.db.models import Func, Q

from apps.budgets import caps
from apps.budgets.models import Spend, Total
from apps.core import rows
from apps.engine.execution import execute
from apps.fleets.models import Fleet
from apps.runs.models import Run
from apps.traces.models import USAGE_COLUMNS, SearchBacklog, Span, SpanPayload, Trace
from apps.traces.store import own, summaries
from apps.traces.store.rows import SPAN_KEY, SPAN_VALUES, Prepared
from tests.support.crew import Crew, claim_next

ROUNDS = 20
_by_hand = rows.first


def first(sql: Any, *parameters: Any) -> tuple[Any, ...] | None:
    """The three questions that each turn asks."""
    if not isinstance(sql, str):
        return sql.get()
    if "FROM fleets_fleet" in sql:
        return Fleet.objects.select_for_update(no_key=True).values_list("revision", "paused").get(pk=parameters[0])
    if "attempt" in sql:
        return (1,) if Run.objects.filter(pk=parameters[0], attempt=parameters[1], status="running").exists() else None
    return _by_hand(sql, *parameters)


def sum_of(spend: Q, since: datetime | None, in_dollars: bool) -> tuple[Any, tuple[()]]:
    counted = Total.since(since, spend) if since else Spend.objects.filter(spend)
    return counted.values_list(Func("cost", function="SUM")), ()


def insert(row: Any) -> Any:
    row.save(force_insert=True)
    return row


def write_spans(_: object, fleet_id: int, trace_id: str, spans: Sequence[Prepared]) -> None:
    key, began = {"fleet_id": fleet_id, "trace_id": trace_id}, spans[0].record.started_at
    new = {"ingested": False, "status": "ok", "started_at": began, "ended_at": began}
    trace, _ = Trace.objects.select_for_update().get_or_create(**key, defaults=new)
    head = (trace.started_at, trace.ended_at, False, trace.root_span_id, trace.name, trace.status)
    change = summaries.TraceChange(trace_id, *head)
    earlier = Span.objects.filter(**key, span_id__in=[span.record.span_id for span in spans])
    for status, counted, cost, *counts in earlier.values_list("status", "counted", "cost", *USAGE_COLUMNS):
        change.count(status, -1)
        if counted:
            change.usage.add(counts, cost, -1)
    for span in spans:
        own._add(change, span)
    columns = (*SPAN_KEY, *SPAN_VALUES)
    stored = [Span(**dict(zip(columns, span.row(fleet_id, lambda at: at), strict=True))) for span in spans]
    Span.objects.bulk_create(stored, update_conflicts=True, unique_fields=SPAN_KEY, update_fields=SPAN_VALUES)
    payloads = [SpanPayload(span_id=row.pk, body=span.body) for row, span in zip(stored, spans, strict=True)]
    SpanPayload.objects.bulk_create(payloads, update_conflicts=True, unique_fields=["span"], update_fields=["body"])
    added = (change.spans, change.errors, change.running, 1, *change.usage.row())
    totals = {name: getattr(trace, name) + more for name, more in zip(summaries._ADDED, added, strict=True)}
    replaced = {name: getattr(change, name) for name in ("started_at", "ended_at", "root_span_id", "name", "status")}
    Trace.objects.filter(pk=trace.pk).update(**totals, **replaced)
    SearchBacklog.objects.create(span_pks=json.dumps([row.pk for row in stored]))


ROWS = [
    patch.multiple(rows, first=first, insert=insert, update=lambda row, *fields: row.save(update_fields=fields)),
    patch.object(caps, "_sum_of", sum_of),
]
SPANS = [patch.object(own, "write", write_spans)]
VARIANTS = {"as it is": [], "core/rows.py": ROWS, "traces/store/own.py": SPANS, "nothing, as a control": []}


def processor_seconds() -> float:
    """Of this process, and of the PostgreSQL process that serves it."""
    if connection.vendor == "sqlite":
        return time.process_time()
    connection.ensure_connection()
    nanoseconds = Path(f"/proc/{connection.connection.info.backend_pid}/schedstat").read_text().split()[0]
    return time.process_time() + int(nanoseconds) / 1e9


def one_run(patches: list[Any]) -> float:
    run = Crew("bench").start("counter")
    lease = claim_next()
    with ExitStack() as stack:
        for change in patches:
            stack.enter_context(change)
        gc.collect()
        began = processor_seconds()
        execute(lease)
        used = processor_seconds() - began
    trace = Trace.objects.get(trace_id=run.trace_id)
    assert (trace.status, trace.span_count) == ("ok", Span.objects.filter(run_id=run.id).count())
    return used


def one_round() -> dict[str, float]:
    return {name: one_run(VARIANTS[name]) for name in random.sample(list(VARIANTS), len(VARIANTS))}


def main() -> None:
    one_round()  # to warm up
    gc.freeze()
    rounds = [one_round() for _ in range(ROUNDS)]
    print(json.dumps({name: statistics.median(each[name] for each in rounds) for name in VARIANTS}))
