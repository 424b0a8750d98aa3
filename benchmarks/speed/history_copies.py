"""Copies an installation's one day to the days before it: `python -m benchmarks.speed.history_copies DAYS`.

Keys, references, times and the search index are true of each copy. Ids inside JSON still name the first day's rows.
"""

import sys
from typing import Any

import django

django.setup()

from django.core.management.color import no_style  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.db.models import F, Max  # noqa: E402

from apps.budgets.models import Spend  # noqa: E402
from apps.core.db import write_transaction  # noqa: E402
from apps.handoffs.models import Handoff  # noqa: E402
from apps.runs.models import Run, Step, ToolCall, Wait  # noqa: E402
from apps.traces import indexing  # noqa: E402
from apps.traces.models import HourlyUsage, ObservedRole, Span, SpanPayload, SpanWords, Trace  # noqa: E402
from benchmarks.speed.history import CHAINS, RARE_EVERY, RARE_WORD  # noqa: E402
from tests.support.product import eventually  # noqa: E402

COPIED: list[type[models.Model]] = [
    *(Run, Step, ToolCall, Wait, Handoff, Handoff.consumer_runs.through, Spend),
    *(Trace, Span, SpanPayload, SpanWords, HourlyUsage),
]
SQLITE = connection.vendor == "sqlite"


def copy_days(days: int) -> None:
    """The oldest first, since a search takes the last stored for the newest."""
    with connection.cursor() as cursor:
        for table in (model._meta.db_table for model in COPIED):
            cursor.execute(f"CREATE TEMPORARY TABLE first_{table} AS SELECT * FROM {table}")
        numbered = [model for model in COPIED if isinstance(model._meta.pk, models.BigAutoField)]
        last_ids = {model: model._default_manager.aggregate(last=Max("pk"))["last"] or 0 for model in numbered}
        for first in range(1, days + 1, 20):
            with write_transaction():
                for copy in range(first, min(first + 20, days + 1)):
                    for model in COPIED:
                        table, fields = model._meta.db_table, model._meta.concrete_fields
                        columns = ", ".join(f'"{field.column}"' for field in fields)
                        values = ", ".join(_value(field, copy, days + 1 - copy, last_ids) for field in fields)
                        cursor.execute(f"INSERT INTO {table} ({columns}) SELECT {values} FROM first_{table}")
        ObservedRole.objects.update(invocations=F("invocations") * (days + 1))
        for statement in connection.ops.sequence_reset_sql(no_style(), numbered):
            cursor.execute(statement)
        if not SQLITE:  # as autovacuum would have by now. Nothing analyses an installation's SQLite file.
            cursor.execute("VACUUM ANALYZE")


def _value(field: Any, copy: int, days_ago: int, last_ids: dict[type[models.Model], int]) -> str:
    """The SQL for this column of a copy."""
    column, key, prefix = f'"{field.column}"', field.target_field if field.is_relation else field, f"'{copy:08x}'"
    if key.model not in COPIED:
        return column
    if isinstance(key, models.BigAutoField):
        return f"{column} + {copy * last_ids[key.model]}"
    if isinstance(key, models.UUIDField):
        return f"{prefix} || substr({column}, 9)" if SQLITE else f"({prefix} || substr({column}::text, 9))::uuid"
    if isinstance(key, models.DateTimeField):
        if SQLITE:
            return f"date(substr({column}, 1, 10), '-{days_ago} days') || substr({column}, 11)"
        return f"{column} - interval '{days_ago} days'"
    if field.name in ("trace_id", "once_key"):
        return f"CASE {column} WHEN '' THEN '' ELSE {prefix} || substr({column}, 9) END"
    if field.name in ("response_key", "usage_key"):
        return f"{column} / 2 + {copy}"
    if field.name == "words":  # the second is the trace's scope
        at = f"{'instr' if SQLITE else 'strpos'}({column}, ' _1_')"
        column = f"substr({column}, 1, {at} + 3) || {prefix} || substr({column}, {at} + 12)"
    if field.name in ("input", "body", "words") and days_ago % RARE_EVERY:
        return f"replace({column}, '{RARE_WORD}', 'usual')"
    return column


if __name__ == "__main__":
    done = Run.objects.filter(status="succeeded", followed_up=True)
    eventually(lambda: done.count() == 2 * CHAINS, "the first day's runs", 600)
    indexing.index_backlog()
    copy_days(int(sys.argv[1]))
