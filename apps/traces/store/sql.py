"""Bulk statements, and the few places where SQLite and PostgreSQL differ."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any, TypeVar

from django.db.backends.utils import CursorWrapper
from pydantic_core import to_json

from apps.traces.records import EPOCH

Row = Sequence[Any]
Statement = tuple[str, list[Any]]
T = TypeVar("T")

ROWS_IN_A_STATEMENT = 500  # keeps the widest table under SQLite's 32,766 parameters
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)


def chunks(items: Sequence[T], size: int = ROWS_IN_A_STATEMENT) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def marks(count: int) -> str:
    return ",".join(["%s"] * count)


def time_adapter(cursor: CursorWrapper) -> Callable[[datetime], Any]:
    """Gives times the form in which Django stores them."""
    if cursor.db.vendor == "sqlite":
        return lambda moment: str(_NAIVE_EPOCH + (moment - EPOCH))  # three times as fast as astimezone()
    return lambda moment: moment


def aware(moment: datetime) -> datetime:
    """SQLite hands times back without their zone."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _insertion(table: str, columns: Sequence[str], rows: Sequence[Row], then: str) -> Statement:
    values = ",".join([f"({marks(len(columns))})"] * len(rows))
    return f"INSERT INTO {table} ({','.join(columns)}) VALUES {values} {then}", [item for row in rows for item in row]


def _insertion_from_json(table: str, columns: Sequence[str], rows: Sequence[Row], then: str) -> Statement:
    """PostgreSQL and its driver take one large parameter several times as fast as a thousand small ones."""
    names, records = ",".join(columns), to_json([dict(zip(columns, row, strict=True)) for row in rows]).decode()
    source = f"SELECT {names} FROM json_populate_recordset(NULL::{table}, %s)"
    return f"INSERT INTO {table} ({names}) {source} {then}", [records]


def insert(cursor: CursorWrapper, table: str, columns: Sequence[str], rows: Sequence[Row], then: str = "") -> list[Row]:
    """INSERT with a tail such as ON CONFLICT or RETURNING. Rows are taken, and so locked, in the order given."""
    returned: list[Row] = []
    for chunk in chunks(rows):
        statement = _insertion if cursor.db.vendor == "sqlite" else _insertion_from_json
        cursor.execute(*statement(table, columns, chunk, then))
        if cursor.description:
            returned += cursor.fetchall()
    return returned


def load(cursor: CursorWrapper, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
    """The fastest way in for rows that are known to be new."""
    if cursor.db.vendor == "sqlite":
        if not rows:
            return
        # The driver looks for an adapter for each None, which takes longer than storing a value.
        filled = [at for at, values in enumerate(zip(*rows, strict=True)) if values.count(None) < len(rows)]
        columns, rows = [columns[at] for at in filled], list(map(itemgetter(*filled), rows))
        cursor.executemany(f"INSERT INTO {table} ({','.join(columns)}) VALUES ({marks(len(columns))})", rows)
        return
    with cursor.db.wrap_database_errors, cursor.copy(f"COPY {table} ({','.join(columns)}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def reserve_ids(cursor: CursorWrapper, table: str, count: int) -> Sequence[int]:
    if cursor.db.vendor == "sqlite":  # a write transaction has the database to itself
        cursor.execute("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = %s", [table])
        first = cursor.fetchone()[0]
        return range(first, first + count)
    cursor.execute(
        "SELECT nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass)) FROM generate_series(1, %s)",
        [table, count],
    )
    return [pk for (pk,) in cursor.fetchall()]


def replacing(columns: Sequence[str]) -> str:
    return ",".join(f"{column} = excluded.{column}" for column in columns)


def adding(table: str, columns: Sequence[str]) -> str:
    return ",".join(f"{column} = {table}.{column} + excluded.{column}" for column in columns)


def keeping(table: str, column: str, when: str) -> str:
    return f"{column} = CASE WHEN {when} THEN {table}.{column} ELSE excluded.{column} END"
