"""The fleet's lock. Every change of a run's status, and every write by a worker, is made while holding it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from uuid import UUID

from django.db import connection

from apps.core import rows
from apps.core.db import write_transaction
from apps.fleets.models import Fleet
from apps.runs import spans
from apps.runs.models import Run

_locked_ids: ContextVar[frozenset[int]] = ContextVar("locked_fleets", default=frozenset())


@contextmanager
def locked_fleet(fleet: Fleet, *, for_a_step: bool = False) -> Iterator[Fleet]:
    """Opens a transaction, takes the lock and gives the fleet as it is now. See `changes` for what it counts."""
    with write_transaction(contending_for=fleet.pk), spans.collected():
        stored = rows.first(_lock_statement(for_a_step), fleet.pk)
        if stored != (fleet.revision, fleet.paused, fleet.archived_at is None):
            fleet = Fleet.objects.get(pk=fleet.pk)
        token = _locked_ids.set(_locked_ids.get() | {fleet.pk})
        try:
            yield fleet
        finally:
            _locked_ids.reset(token)


def _lock_statement(for_a_step: bool) -> str:
    columns = "revision, paused, archived_at IS NULL"
    if not for_a_step:
        return f"UPDATE fleets_fleet SET changes = changes + 1 WHERE id = %s RETURNING {columns}"
    # NO KEY lets rows that only point at the fleet be inserted meanwhile. SQLite is locked already.
    lock = "" if connection.vendor == "sqlite" else " FOR NO KEY UPDATE"
    return f"SELECT {columns} FROM fleets_fleet WHERE id = %s{lock}"


def assert_locked(fleet_id: int) -> None:
    assert fleet_id in _locked_ids.get(), "This must be called inside locked_fleet() or locked_run()."


@contextmanager
def locked_run(run: Run) -> Iterator[Run]:
    """The same, giving the run as it is now."""
    with locked_fleet(run.fleet) as fleet:
        yield run_of(fleet, run.pk)


def run_of(fleet: Fleet, run_id: UUID) -> Run:
    return fleet.runs.select_related("role", "role_version").get(pk=run_id)
