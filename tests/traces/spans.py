"""Small traces for tests. A span is known by a number, and starts that many seconds after START."""

from datetime import UTC, datetime, timedelta

from apps.llm.usage import Usage
from apps.traces.models import Trace
from apps.traces.records import SpanRecord

TRACE = "ab" * 16
START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def sid(number):
    return f"{number:016x}" if number else ""


def record(number, parent=0, tokens=0, **fields):
    defaults = {
        "trace_id": TRACE,
        "span_id": sid(number),
        "parent_span_id": sid(parent),
        "name": f"span {number}",
        "kind": "model" if tokens else "other",
        "status": "ok",
        "started_at": START + timedelta(seconds=number),
        "ended_at": START + timedelta(seconds=number + 1),
        "usage": Usage(fresh_input=tokens) if tokens else None,
    }
    return SpanRecord(**defaults | fields)


def agent(number, role, parent=0, **fields):
    return record(number, parent, kind="agent", role=role, **fields)


def summary(fleet_id, trace_id=TRACE):
    return Trace.objects.get(fleet_id=fleet_id, trace_id=trace_id)
