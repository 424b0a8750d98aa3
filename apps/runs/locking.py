"""The fleet's lock. Every change of a run's status, and every write by a worker, is made while holding it."""

from collections.abc import Iterator
from contextlib import contextmanager

from apps.core.db import write_transaction
from apps.fleets.models import Fleet
from apps.runs import spans
from apps.runs.models import Run


@contextmanager
def locked_fleet(fleet: Fleet) -> Iterator[Fleet]:
    """Opens a transaction, takes the lock and gives the fleet as it is now."""
    with write_transaction(contending_for=fleet.pk), spans.collected():
        # no_key, so that rows which only point at the fleet can still be inserted meanwhile
        now = Fleet.objects.select_for_update(no_key=True).values_list("revision", "paused").get(pk=fleet.pk)
        yield fleet if now == (fleet.revision, fleet.paused) else Fleet.objects.get(pk=fleet.pk)


@contextmanager
def locked_run(run: Run) -> Iterator[Run]:
    """The same, giving the run as it is now."""
    with locked_fleet(run.fleet) as fleet:
        yield fleet.runs.select_related("role", "role_version").get(pk=run.pk)
