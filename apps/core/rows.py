"""One-row statements for every step of a run, where building them with the ORM costs more than running them.

That saves over a fifth of a turn's processor time: see `make bench ARGS=shortcuts`. Use the ORM anywhere else.
Values pass through their fields as in `save()`. Signals and `save()` itself are not called.
"""

import functools
from typing import Any, TypeVar

from django.core.exceptions import ObjectDoesNotExist
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.backends.utils import CursorWrapper

Row = TypeVar("Row", bound=models.Model)
Statement = tuple[str, list[Any]]  # its text, and the fields that fill it


def prepared_cursor() -> CursorWrapper:
    """For statements that recur with one best plan: PostgreSQL parses and plans them once, as SQLite does anyway."""
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor == "sqlite":
        return database.cursor()
    from psycopg import Cursor

    database.ensure_connection()
    usual, database.connection.cursor_factory = database.connection.cursor_factory, Cursor
    try:
        return database.cursor()
    finally:
        database.connection.cursor_factory = usual


def first(sql: str, *parameters: Any) -> tuple[Any, ...] | None:
    with prepared_cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchone()


def insert(row: Row) -> Row:
    """As `row.save(force_insert=True)`."""
    (key,) = _execute(row, *_insert(type(row)))
    row.pk = row.pk or key
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


def update(row: models.Model, *fields: str) -> None:
    """As `row.save(update_fields=fields)`."""
    _execute(row, *_update(type(row), fields))


def _execute(row: models.Model, sql: str, fields: list[Any]) -> tuple[Any, ...]:
    database = connections[DEFAULT_DB_ALIAS]  # once, since the proxy looks it up at each use
    if found := first(sql, *(field.get_db_prep_save(getattr(row, field.attname), database) for field in fields)):
        return found
    raise ObjectDoesNotExist(f"{row._meta.label} {row.pk} is gone.")


@functools.cache
def _insert(model: type[models.Model]) -> Statement:
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    columns, marks = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({marks}) RETURNING id', fields


@functools.cache
def _update(model: type[models.Model], names: tuple[str, ...]) -> Statement:
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    return f'UPDATE "{model._meta.db_table}" SET {changes} WHERE id = %s RETURNING id', [*fields, model._meta.pk]
