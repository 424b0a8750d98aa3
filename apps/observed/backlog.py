"""The traces that wait for their runs. Each is claimed under a lease, so one whose worker dies is taken up again."""

import json
import logging
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db.models import F, QuerySet

from apps.background import heartbeat, tasks
from apps.background.threads import at_most
from apps.core import clock
from apps.core.db import OUTAGE, write_transaction
from apps.engine.models import Process
from apps.fleets.models import Fleet
from apps.observed import backfill, making, outline
from apps.observed.models import PendingTrace
from apps.privacy import logs
from apps.runs.locking import locked_fleet
from apps.traces.models import ChangedTraces, Span
from apps.traces.store.sql import chunks

logger = logging.getLogger(__name__)

MAKE_RUNS_TASK = "fleetdash.make_observed_runs"
MAX_ATTEMPTS = 8  # in a row; a new span starts them afresh
BATCHES_AT_ONCE = 20
SETTLING_TIME = timedelta(seconds=0.5)  # a trace's spans often come in several requests at once
LONGEST_REST = timedelta(seconds=4)


class _Superseded(Exception):
    """Another worker has taken the trace over, or the fleet has been edited."""


def catch_up() -> None:
    """The scheduler's job. It only reads."""
    waiting = (ChangedTraces.objects.all(), _due(), backfill.due())
    if any(rows.exists() for rows in waiting) and Process.objects.has_worker():
        tasks.enqueue(MAKE_RUNS_TASK, "")


@at_most(threads=2)  # so that one huge trace holds up no other
def work_off() -> None:
    """Until nothing is due. Stored traces are gone through only while no new one waits."""
    while True:
        took = _take_changes()
        if pending := _due().select_related("fleet").order_by("due_at").first():
            _attempt(pending)
        elif not (took or backfill.advance(add)):
            return


def add(fleet: Fleet, trace_ids: Collection[str], *, after: timedelta = timedelta()) -> None:
    """Those that hold a span of one of the fleet's observed roles."""
    due_at, agents = clock.now() + after, fleet.spec.observed_agents
    for ids in chunks(sorted(trace_ids)) if agents else ():
        known = PendingTrace.objects.filter(fleet=fleet, trace_id__in=ids)
        fresh = set(ids) - set(known.select_for_update().order_by("trace_id").values_list("trace_id", flat=True))
        known.filter(claim=None, changed=False, due_at__gt=due_at).update(due_at=due_at)
        known.update(changed=True, failures=0)
        theirs = Span.objects.filter(outline.of_these_agents(agents), fleet=fleet, trace_id__in=fresh)
        found = theirs.values_list("trace_id", flat=True).distinct().order_by("trace_id")
        rows = [PendingTrace(fleet=fleet, trace_id=trace_id, due_at=due_at) for trace_id in found]
        PendingTrace.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["fleet", "trace_id"], update_fields=["changed"]
        )


def _due() -> QuerySet[PendingTrace]:
    return PendingTrace.objects.filter(due_at__lte=clock.now())


def _take_changes() -> bool:
    if not ChangedTraces.objects.exists():
        return False
    with write_transaction("observed"):
        batches = list(ChangedTraces.objects.select_for_update(skip_locked=True).order_by("pk")[:BATCHES_AT_ONCE])
        for fleet in Fleet.objects.filter(pk__in={batch.fleet_id for batch in batches}).order_by("pk"):
            own = (json.loads(batch.trace_ids) for batch in batches if batch.fleet_id == fleet.pk)
            add(fleet, set().union(*own), after=SETTLING_TIME)
        ChangedTraces.objects.filter(pk__in=[batch.pk for batch in batches]).delete()
    return bool(batches)


def _attempt(pending: PendingTrace) -> None:
    fleet, claim, began = pending.fleet, uuid.uuid4(), time.monotonic()
    with write_transaction():
        lease = {"claim": claim, "due_at": _lease_expiry(pending.failures)}
        if not _due().filter(pk=pending.pk).update(changed=False, failures=F("failures") + 1, **lease):
            return
    mine = PendingTrace.objects.filter(pk=pending.pk, claim=claim)

    @contextmanager
    def lock() -> Iterator[None]:
        with locked_fleet(fleet) as now:
            if now.revision != fleet.revision or not mine.update(due_at=_lease_expiry(pending.failures)):
                raise _Superseded
            yield

    result = making.Result()
    with logs.about(fleet=fleet, trace_id=pending.trace_id):
        try:
            if pending.failures < MAX_ATTEMPTS:
                result = making.make_runs(fleet, pending.trace_id, lock)
            else:
                logger.error("No runs could be made of this trace in %d attempts. It is given up.", MAX_ATTEMPTS)
        except _Superseded:
            result.again_at = clock.now()
        except OUTAGE:
            raise
        except Exception:  # it is tried again when the lease has run out
            logger.exception("The runs of a trace could not be made")
            return
    # An endless trace gets at most half of a thread.
    rest = min(timedelta(seconds=time.monotonic() - began), LONGEST_REST)
    with write_transaction("observed"):
        _release(mine, again_at=result.again_at, if_changed=clock.now() + rest)
        add(fleet, result.other_traces)


def _lease_expiry(failures: int) -> datetime:
    """Longer each time, in case the last attempt was only slow."""
    return heartbeat.lease_expiry() + timedelta(seconds=4**failures - 1)


def _release(mine: QuerySet[PendingTrace], *, again_at: datetime | None, if_changed: datetime) -> None:
    unchanged = mine.filter(changed=False)
    if again_at:
        unchanged.update(claim=None, failures=0, due_at=again_at)
    else:
        unchanged.delete()
    mine.update(claim=None, failures=0, due_at=if_changed)
