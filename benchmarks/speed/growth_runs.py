"""Runs in this process, each from its trigger through its follow-up. A cost is [statements, processor seconds]."""

import sys
from collections.abc import Callable
from typing import Any

from django.db import connection

from apps.budgets import caps
from apps.budgets.models import Spend
from apps.core import clock
from apps.engine import claims
from apps.engine.execution import execute
from apps.followup import ended_runs
from apps.memory.models import Entry, Version
from apps.runs.models import Run
from apps.runs.states import Status, Trigger
from benchmarks.speed.growth import TURNS_SAMPLED
from benchmarks.speed.orm_turns import processor_seconds
from tests.support.crew import Crew

Cost = list[float]

WARM_UP_RUNS = 15  # a run is compared with its role's last ones, so the first cost less
_MOMENT = {"sqlite": "datetime(%s + n * %s, 'unixepoch')", "postgresql": "to_timestamp(%s + n * %s)"}


def with_a_ledger(rows: int) -> None:
    for plan in range(WARM_UP_RUNS):
        one_run(plan)
    _fill_ledger(rows - Spend.objects.count())
    _run_for_each_line(first_plan=WARM_UP_RUNS)


def in_a_conversation(turn: int) -> None:
    chat = {"trigger": Trigger.CHAT, "conversation": "Prices"}
    earlier = turn - TURNS_SAMPLED // 2 - 2  # and one that is asked for, but not counted
    for plan in range(earlier):
        one_run(plan, **chat)
    _run_for_each_line(first_plan=earlier, **chat)


def _run_for_each_line(*, first_plan: int, **options: Any) -> None:
    for plan, _line in enumerate(sys.stdin, first_plan):
        print(one_run(plan, **options), flush=True)


def one_run(plan: int, **options: Any) -> Cost:
    _publish(f"prices/plan-{plan}", {"price": 1000 + 7 * plan, "seats": 300 + plan})
    statements = 0

    def count(run_it: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal statements
        statements += 1
        return run_it(*arguments)

    began = processor_seconds()
    with connection.execute_wrapper(count):
        run = Crew("bench").start("desk", f"Tell me about plan-{plan}", **options)
        lease = claims.claim(run.id, "bench")
        assert lease
        execute(lease)
        ended_runs.follow_up(run.id)
    seconds = processor_seconds() - began
    assert Run.objects.filter(id=run.id, status=Status.SUCCEEDED, followed_up=True, follow_up_errors={}).exists()
    return [statements, seconds]


def _publish(key: str, value: Any) -> None:
    place = {"fleet": Crew("bench").fleet, "key": key}
    version, _ = Version.objects.get_or_create(**place, number=1, defaults={"value": value, "state": "published"})
    Entry.objects.get_or_create(**place, version=version, defaults={"published_at": clock.now()})


def _fill_ledger(count: int) -> None:
    """Copies of the first row without its run, spread evenly over the month so far."""
    since = caps.period_start("month", Crew("bench").fleet.zone).timestamp()
    copied = [field.column for field in Spend._meta.concrete_fields if field.name not in ("id", "run", "at")]
    columns = ", ".join(f'"{column}"' for column in copied)
    with connection.cursor() as cursor:
        cursor.execute(
            f"""
            INSERT INTO budgets_spend ({columns}, at)
            WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %s)
            SELECT {columns}, {_MOMENT[connection.vendor]}
            FROM numbers, (SELECT * FROM budgets_spend ORDER BY id LIMIT 1) AS first
            """,
            [count, since, (clock.now().timestamp() - since) / count],
        )
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE")  # as autovacuum would have by then
