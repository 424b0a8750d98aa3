"""Runs in this process, each from its trigger through its follow-up. A cost is [statements, processor seconds]."""

from collections.abc import Callable
from statistics import median, median_low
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
from benchmarks.speed.orm_turns import processor_seconds
from tests.support.crew import Crew

Cost = list[float]

RUNS = 30
NEIGHBOURS = 5  # a turn's cost is the median of it and so many on each side
_MOMENT = {"sqlite": "datetime(%s + n * %s, 'unixepoch')", "postgresql": "to_timestamp(%s + n * %s)"}


def with_ledgers(*sizes: int) -> list[Cost]:
    costs = []
    for plan in range(RUNS):  # a run is compared with its role's last ones, so the first cost less
        one_run(plan)
    for size in sizes:
        _fill_ledger(size - Spend.objects.count())
        costs.append(_typical([one_run(plan) for plan in range(RUNS)]))
    return costs


def in_a_conversation(*turns: int) -> list[Cost]:
    costs = [one_run(plan, trigger=Trigger.CHAT, conversation="Prices") for plan in range(max(turns) + NEIGHBOURS)]
    return [_typical(costs[turn - 1 - NEIGHBOURS : turn + NEIGHBOURS]) for turn in turns]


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


def _typical(costs: list[Cost]) -> Cost:
    return [median_low(statements for statements, _ in costs), median(seconds for _, seconds in costs)]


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
