"""Content that is sent as log records, apart from the spans. It is joined to them when they are read.

A record is stored under each address that it gives: its span's ids, and for Claude Code, whose records name the
enclosing agent's span or none, the id of its request or tool call.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import F, Q, Window
from django.db.models.functions import RowNumber

from apps.core import clock
from apps.core.db import write_transaction
from apps.core.text import digest
from apps.traces.models import Span, SpanLog, Trace, TraceSession
from apps.traces.otlp import conventions
from apps.traces.otlp.wire import MAX_EVENTS
from apps.traces.records import EPOCH
from apps.traces.store import sql
from apps.traces.store.rows import queue_for_runs, queue_for_search, safe

Event = dict[str, Any]  # with name, time_ns and attributes, as on a span

_SLACK = timedelta(minutes=1)  # a record may be written a little after its span has ended


@dataclass(frozen=True, slots=True)
class LogRecord:
    trace_id: str  # both are blank if it names no span
    span_id: str
    event: Event

    @property
    def at(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.event["time_ns"] // 1000)

    @property
    def addresses(self) -> list[str]:
        attributes = self.event["attributes"]
        name = conventions.CLAUDE_LOGS.get(self.event["name"], "")
        own = _address(name, attributes.get(name))
        if own and name == conventions.REQUEST_BODY_ID:  # large, and of no use to the agent's span
            return own
        return own + _address_of_span(self.trace_id, self.span_id)


def write(fleet_id: int, records: Sequence[LogRecord]) -> None:
    """A record that is sent again is kept once."""
    rows = []
    seen: Counter[str] = Counter()  # a conversation may hold the same message twice
    for record, event in zip(records, safe([record.event for record in records]), strict=True):
        body = json.dumps(event, ensure_ascii=False)
        for address in record.addresses:
            seen[same := digest(address, body)] += 1
            place = {"address": address, "trace_id": record.trace_id, "at": record.at}
            rows.append(SpanLog(fleet_id=fleet_id, digest=digest(same, seen[same]), body=body, **place))
    if rows:
        with write_transaction():
            trace_ids = _lock_traces(fleet_id, records)
            SpanLog.objects.bulk_create(rows, batch_size=sql.ROWS_IN_A_STATEMENT, ignore_conflicts=True)
            _mark_as_changed(fleet_id, trace_ids, min(record.at for record in records) - _SLACK)


def _lock_traces(fleet_id: int, records: Sequence[LogRecord]) -> list[str]:
    """Those that have arrived, of the traces that the records may belong to."""
    trace_ids = {record.trace_id for record in records if record.trace_id}
    traces = Trace.objects.filter(fleet_id=fleet_id, ingested=True)
    sessions = {str(record.event["attributes"].get("session.id")) for record in records if not record.trace_id}
    recent = traces.filter(ended_at__gte=min(record.at for record in records) - _SLACK)
    for some in sql.chunks(safe(sorted(sessions))):
        of_session = TraceSession.objects.filter(fleet_id=fleet_id, session__in=some).values("trace_id")
        trace_ids.update(recent.filter(trace_id__in=of_session).values_list("trace_id", flat=True))
    locked = traces.select_for_update().order_by("trace_id").values_list("trace_id", flat=True)
    return [trace_id for some in sql.chunks(sorted(trace_ids)) for trace_id in locked.filter(trace_id__in=some)]


def _mark_as_changed(fleet_id: int, trace_ids: list[str], since: datetime) -> None:
    for some in sql.chunks(trace_ids):
        of_traces = Q(fleet_id=fleet_id, trace_id__in=some)
        Trace.objects.filter(of_traces).update(revision=F("revision") + 1, logs_arrived_at=clock.now())
        spans = Span.objects.filter(of_traces, ended_at__gte=since, payload__isnull=False)
        with connection.cursor() as cursor:
            queue_for_search(cursor, list(spans.values_list("pk", flat=True)))
            queue_for_runs(cursor, fleet_id, some)


def addresses_of(trace_id: str, span_id: str, name: str, attributes: dict[str, Any]) -> list[str]:
    """Where a span's records are."""
    call_id = conventions.CLAUDE_CALL_IDS.get(name, "")
    return _address(call_id, attributes.get(call_id)) + _address_of_span(trace_id, span_id)


def events_of(fleet_id: int, addresses: dict[int, list[str]]) -> dict[int, list[Event]]:
    """For each span's key, the events at its addresses, oldest first."""
    found = _read(fleet_id, {address for some in addresses.values() for address in some})
    if not found:
        return {}
    # A request's body knows no request id yet. The response's record knows both.
    requests = {pk: _request_bodies(found[some[0]]) for pk, some in addresses.items() if len(some) > 1}
    found |= _read(fleet_id, {address for some in requests.values() for address in some})
    events = {}
    for pk, some in addresses.items():
        by_body = {body: event for address in [*requests.get(pk, []), *some[:-1]] for body, event in found[address]}
        at_span = [event for body, event in found[some[-1]] if body not in by_body]
        events[pk] = sorted([*by_body.values(), *at_span], key=lambda event: event["time_ns"])
    return events


def _read(fleet_id: int, addresses: Collection[str]) -> defaultdict[str, list[tuple[str, Event]]]:
    found = defaultdict(list)
    from_newest = Window(RowNumber(), partition_by="address", order_by=["-at", "-pk"])
    for some in sql.chunks(list(addresses), 2 * sql.ROWS_IN_A_STATEMENT):
        rows = SpanLog.objects.filter(fleet_id=fleet_id, address__in=some)
        newest = rows.annotate(place=from_newest).filter(place__lte=MAX_EVENTS).values("pk")
        for address, body in SpanLog.objects.filter(pk__in=newest).order_by("pk").values_list("address", "body"):
            found[address].append((body, json.loads(body)))
    return found


def _request_bodies(events: list[tuple[str, Event]]) -> list[str]:
    name = conventions.REQUEST_BODY_ID
    return [address for _, event in events for address in _address(name, event["attributes"].get(name))]


def _address_of_span(trace_id: str, span_id: str) -> list[str]:
    return [f"{trace_id}/{span_id}"] if span_id else []


def _address(name: str, value: Any) -> list[str]:
    return [f"{name}/{digest(value)}"] if name and value and isinstance(value, str) else []
