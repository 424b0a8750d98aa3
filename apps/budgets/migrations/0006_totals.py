"""The ledger's totals, filled from the rows that are there, and the triggers that keep them."""

from typing import Any

from django.db import migrations, models

KEY = "fleet_id, seconds, start, team_id, charged_roles"
COUNTS = ["fresh_input", "cache_read", "cache_write_5m", "cache_write_1h", "output"]
COLUMNS = ["fleet_id", "team_id", "charged_roles", "at", "cost", *COUNTS]

TABLE = f"""
    CREATE TABLE budgets_total (
        fleet_id bigint, seconds integer, start bigint, team_id bigint, charged_roles text,
        tokens numeric NOT NULL, cost numeric NOT NULL, PRIMARY KEY ({KEY})
    )
"""
# SQLite would round the last microseconds of a day up to the next.
UNIX_TIME = {"sqlite": "strftime('%s', substr(at, 1, 19))", "postgresql": "floor(extract(epoch FROM at))::bigint"}


def add_up(vendor: str, changes: str) -> str:
    """`changes` selects ledger rows, each with the `sign` 1 or -1. Rounding keeps SQLite's floats from drifting."""
    tokens, cost = f"sum(sign * ({' + '.join(COUNTS)}))", "round(sum(sign * coalesce(cost, 0)), 9)"
    return f"""
        INSERT INTO budgets_total ({KEY}, tokens, cost)
        SELECT coalesce(fleet_id, 0), seconds, {UNIX_TIME[vendor]} / seconds * seconds, coalesce(team_id, 0),
            charged_roles, {tokens}, {cost}
        FROM ({changes}) AS changes, (SELECT 900 AS seconds UNION ALL SELECT 86400) AS lengths
        GROUP BY 1, 2, 3, 4, 5 HAVING {tokens} <> 0 OR {cost} <> 0 ORDER BY 1, 2, 3, 4, 5
        ON CONFLICT ({KEY}) DO UPDATE
        SET tokens = budgets_total.tokens + excluded.tokens, cost = round(budgets_total.cost + excluded.cost, 9)
    """


def for_sqlite() -> list[str]:
    new, old = (
        f"SELECT {sign} AS sign, {', '.join(f'{row}.{column} AS {column}' for column in COLUMNS)}"
        for row, sign in (("new", 1), ("old", -1))
    )
    events = {
        "insert": ("INSERT", new),
        "update": (f"UPDATE OF {', '.join(COLUMNS)}", f"{new} UNION ALL {old}"),
        "delete": ("DELETE", old),
    }
    triggers = [
        f"CREATE TRIGGER budgets_total_{name} AFTER {event} ON budgets_spend BEGIN {add_up('sqlite', changes)}; END"
        for name, (event, changes) in events.items()
    ]
    return [f"{TABLE} WITHOUT ROWID", *triggers]


def for_postgresql() -> list[str]:
    new, old = "SELECT 1 AS sign, * FROM added", "SELECT -1 AS sign, * FROM removed"
    events = {
        "insert": ("REFERENCING NEW TABLE added", add_up("postgresql", new)),
        "update": ("REFERENCING NEW TABLE added OLD TABLE removed", add_up("postgresql", f"{new} UNION ALL {old}")),
        "delete": ("REFERENCING OLD TABLE removed", add_up("postgresql", old)),
        "truncate": ("", "DELETE FROM budgets_total"),
    }
    statements = [TABLE]
    for event, (rows, action) in events.items():
        name = f"budgets_total_{event}"
        statements += [
            f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action}; RETURN NULL; END $$",
            f"CREATE TRIGGER {name} AFTER {event} ON budgets_spend {rows} EXECUTE FUNCTION {name}()",
        ]
    return statements


def create(apps: Any, editor: Any) -> None:
    vendor = editor.connection.vendor
    for statement in (
        *(for_sqlite() if vendor == "sqlite" else for_postgresql()),
        "CREATE INDEX budgets_total_start ON budgets_total (seconds, start)",  # for the shared budgets
        add_up(vendor, "SELECT 1 AS sign, * FROM budgets_spend"),
    ):
        editor.execute(statement, params=None)


def drop(apps: Any, editor: Any) -> None:
    sqlite = editor.connection.vendor == "sqlite"
    for event in ("insert", "update", "delete", "truncate"):
        name = f"budgets_total_{event}"
        editor.execute(f"DROP TRIGGER IF EXISTS {name}" if sqlite else f"DROP FUNCTION {name} CASCADE")
    editor.execute("DROP TABLE budgets_total")


class Migration(migrations.Migration):
    dependencies = [("budgets", "0005_spend_outlives_its_fleet")]

    operations = [
        migrations.CreateModel(
            name="Total",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        *KEY.split(", "), blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("fleet_id", models.BigIntegerField()),
                ("team_id", models.BigIntegerField()),
                ("charged_roles", models.TextField()),
                ("seconds", models.IntegerField()),
                ("start", models.BigIntegerField()),
                ("tokens", models.BigIntegerField()),
                ("cost", models.DecimalField(decimal_places=9, max_digits=30)),
            ],
            options={"managed": False},
        ),
        migrations.RunPython(create, drop),
    ]
