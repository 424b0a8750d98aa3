"""Every table as it stood at one moment, while runs go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import IO, Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Model

from apps.core import clock
from apps.core.errors import Refused
from apps.operations import archive, tables

ROWS_IN_MEMORY = 200


def back_up(file: IO[bytes]) -> int:
    """Returns the number of rows. It does not migrate, so a new release can save an old one's database."""
    with _snapshot():
        if not (migrations := tables.applied()):
            raise Refused(f"The database {connection.settings_dict['NAME']} is empty, so there is nothing to save.")
        tables.require_known(migrations, "The database")
        header = archive.Header(
            version=version("fleetdash"),
            made_at=clock.now().isoformat(timespec="seconds"),
            migrations=sorted(migrations),
            secret_key=settings.SECRET_KEY,
            simulated=settings.FLEETDASH_SIMULATED_MODEL,
        )
        return archive.write(file, header, map(_contents, tables.models_after(migrations).values()))


def _contents(model: type[Model]) -> tuple[archive.Table, Iterator[tuple[Any, ...]]]:
    columns = [field.attname for field in model._meta.concrete_fields if not field.generated]
    rows = model._base_manager.order_by("pk").values_list(*columns).iterator(ROWS_IN_MEMORY)
    return archive.Table(model._meta.db_table, columns), rows


@contextmanager
def _snapshot() -> Iterator[None]:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("BEGIN DEFERRED")  # atomic() would take the write lock
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
        else:
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")  # the file may be a slow pipe
                yield
