"""Fills an installation with a past: `python -m benchmarks.speed.history DAYS`.

Each day has 2,500 spans: 50 runs of the fleet's own with their calls and spend, and 200 ingested traces. Running
that many through the engine would take hours, so their rows are written directly, and their spans by the one writer.
"""

import random
import sys
import uuid
from datetime import datetime, timedelta

import django

django.setup()

from apps.budgets.models import Spend  # noqa: E402
from apps.core import clock  # noqa: E402
from apps.core.db import write_transaction  # noqa: E402
from apps.fleets.models import Fleet, Role  # noqa: E402
from apps.runs.models import Run, ToolCall  # noqa: E402
from apps.traces import indexing  # noqa: E402
from apps.traces.otlp.receive import PROTOBUF, ingest  # noqa: E402
from apps.traces.records import SpanRecord, new_span_id, new_trace_id  # noqa: E402
from apps.traces.writer import write_spans  # noqa: E402
from benchmarks.speed import spans  # noqa: E402

OWN_RUNS, INGESTED_TRACES = 50, 200
USED = {"fresh_input": 1000, "cache_read": 0, "cache_write_5m": 0, "cache_write_1h": 0, "output": 100, "cost": "0.003"}


def add_day(fleet: Fleet, roles: list[Role], day: datetime, dice: random.Random) -> None:
    moments = [day + timedelta(days=n / INGESTED_TRACES) for n in range(INGESTED_TRACES)]
    made = [span for at in moments for span in spans.trace(dice, words=8, at_ns=int(at.timestamp() * 10**9))]
    for body in spans.batches(made, 2000):
        assert ingest(fleet.pk, body, PROTOBUF).status == 200
    runs = [_run(dice.choice(roles), at, dice) for at in moments[:: INGESTED_TRACES // OWN_RUNS]]
    with write_transaction():
        Run.objects.bulk_create(runs)
        Spend.objects.bulk_create(
            Spend(fleet=fleet, role=run.role, run=run, model="claude-sonnet-5-5", at=run.created_at, **USED)
            for run in runs
            for _ in range(5)
        )
        ToolCall.objects.bulk_create(_call(run, turn) for run in runs for turn in range(4))
        write_spans(fleet.pk, [_span(run, number) for run in runs for number in range(10)])
    indexing.index_backlog()


def _run(role: Role, at: datetime, dice: random.Random) -> Run:
    run_id, text = uuid.uuid4(), " ".join(dice.choices(spans.WORDS, k=8))
    ids = {"id": run_id, "root_id": run_id, "trace_id": new_trace_id(), "span_id": new_span_id()}
    times = {"triggered_at": at, "created_at": at, "started_at": at, "ended_at": at + timedelta(seconds=20)}
    result = {"status": "succeeded", "input": text, "output": text, "followed_up": True}
    return Run(fleet_id=role.fleet_id, role=role, role_version=role.current, trigger="api", **ids, **times, **result)


def _call(run: Run, turn: int) -> ToolCall:
    times = {"started_at": run.created_at, "ended_at": run.ended_at}
    return ToolCall(
        run=run, turn=turn, position=1, name="fetch_page", subject=f"https://{turn}.example/", state="ok", **times
    )


def _span(run: Run, number: int) -> SpanRecord:
    return SpanRecord(
        trace_id=run.trace_id,
        span_id=new_span_id() if number else run.span_id,
        parent_span_id=run.span_id if number else "",
        name=f"step {number}",
        kind=("tool", "model")[number % 2] if number else "agent",
        status="ok",
        started_at=run.created_at,
        ended_at=run.ended_at,
        run_id=run.id,
        role=run.role.name,
        attributes={} if number else {"fleetdash.run.input": run.input},
    )


if __name__ == "__main__":
    bench_fleet, today = Fleet.objects.get(slug="bench"), clock.now()
    bench_roles, seeded = list(bench_fleet.roles.select_related("current")), random.Random(1)
    for days_ago in range(int(sys.argv[1]), 0, -1):
        add_day(bench_fleet, bench_roles, today - timedelta(days=days_ago, hours=1), seeded)
