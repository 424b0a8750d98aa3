"""Fills an empty database, of either kind, from a backup."""

from collections.abc import Iterator
from typing import IO

from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, transaction
from django.db.models import Model

from apps.core.errors import Refused
from apps.engine.models import Process
from apps.operations import archive, tables
from apps.operations.archive import Header, Row, Table
from apps.startup import migrating

ROWS_IN_MEMORY = 200

# Migrating, or starting once, fills these. Nobody's work is in them.
_BOOKKEEPING = {
    *("django_content_type", "auth_permission", "django_session"),
    *("accounts_onetimelink", "accounts_attempt", "accounts_cacheentry", "engine_process", "llm_modellist"),
}


def restore(file: IO[bytes]) -> tuple[Header, int]:
    """Loads the rows into tables of the backup's own time, then migrates. Also returns the number of rows."""
    header = archive.verify(file)
    tables.require_known(header.migrations, f"The backup, from fleetdash {header.version},")
    with migrating.exclusively():
        _require_empty()
        tables.migrate_to(header.migrations)
        try:
            count = _load(file, tables.models_after(header.migrations))
        except (DataError, IntegrityError) as error:
            raise Refused(f"The database refused a row, so none was restored: {error}") from error
        finally:
            tables.migrate_to(None)
    return header, count


def _require_empty() -> None:
    migrations = tables.applied()
    tables.require_known(migrations, "The database")
    if migrations:
        models = tables.models_after(migrations)
        in_use = [name for name, model in models.items() if name not in _BOOKKEEPING and model._base_manager.exists()]
    else:
        in_use = [name for name in connection.introspection.table_names() if name != "django_migrations"]
    if in_use:
        raise Refused(
            f"The database {connection.settings_dict['NAME']} is not empty (see its table {in_use[0]}). "
            "Point FLEETDASH_HOME or DATABASE_URL at a new one."
        )
    if not migrating.pending_migrations() and any(Process.objects.alive(kind).exists() for kind in Process.Kind):
        raise Refused("fleetdash is running on this database. Stop it, then restore.")


@transaction.atomic  # foreign keys are checked at its end, so tables may point at each other
def _load(file: IO[bytes], models: dict[str, type[Model]]) -> int:
    quote, count = connection.ops.quote_name, 0
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        for name in _BOOKKEEPING & models.keys():
            cursor.execute(f"DELETE FROM {quote(name)}")
        for table, rows in _batches(file):
            known = {field.attname: field for field in models[table.name]._meta.concrete_fields}
            fields = [known[column] for column in table.columns]
            names, marks = ", ".join(quote(str(f.column)) for f in fields), ", ".join(["%s"] * len(fields))
            values = [
                [
                    f.get_db_prep_save(archive.as_python(f, value), cursor.db)
                    for f, value in zip(fields, row, strict=True)
                ]
                for row in rows
            ]
            cursor.executemany(f"INSERT INTO {quote(table.name)} ({names}) VALUES ({marks})", values)
            count += len(rows)
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)
    return count


def _batches(file: IO[bytes]) -> Iterator[tuple[Table, list[Row]]]:
    table = None
    rows: list[Row] = []
    for entry in archive.read(file):
        if table and rows and (isinstance(entry, Table) or len(rows) == ROWS_IN_MEMORY):
            yield table, rows
            rows = []
        if isinstance(entry, Table):
            table = entry
        elif isinstance(entry, list):
            rows.append(entry)
    if table and rows:
        yield table, rows
