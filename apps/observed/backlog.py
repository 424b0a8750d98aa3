"""The traces that wait for their runs. Each is claimed under a lease, so one whose worker dies is taken up again."""

import json
import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

from django.db.models import F, Min, QuerySet

from apps.background import heartbeat, tasks
from apps.background.threads import at_most
from apps.core import clock
from apps.core.db import OUTAGE, write_transaction
from apps.engine.models import Process
from apps.fleets.models import Fleet
from apps.observed import backfill, making, outline
from apps.observed.models import PendingTrace
from apps.privacy import logs
from apps.runs.locking import assert_locked, locked_fleet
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


@at_most(threads=2)  # so that one fleet's huge trace holds up no other fleet
def work_off() -> None:
    """Until nothing is due. Stored traces are gone through only while no new one waits."""
    while True:
        took = _take_changes()
        if pending := _due().select_related("fleet").order_by("due_at", "pk").first():
            _attempt(pending)
        elif not (took or backfill.advance(add)):
            return


def add(fleet: Fleet, trace_ids: Collection[str], *, after: timedelta = timedelta()) -> None:
    """Those that hold a span of one of the fleet's observed roles, the oldest first."""
    assert_locked(fleet.pk)
    due_at, agents = clock.now() + after, fleet.spec.observed_agents
    for ids in chunks(sorted(trace_ids)) if agents else ():
        known = PendingTrace.objects.filter(fleet=fleet, trace_id__in=ids)
        fresh = set(ids) - set(known.values_list("trace_id", flat=True))
        known.filter(claim=None, changed=False, due_at__gt=due_at).update(due_at=due_at)
        known.update(changed=True, failures=0)
        theirs = Span.objects.filter(outline.of_these_agents(agents), fleet=fleet, trace_id__in=fresh)
        found = theirs.values_list("trace_id").annotate(began=Min("started_at")).order_by("began")
        rows = [PendingTrace(fleet=fleet, trace_id=trace_id, due_at=due_at) for trace_id, _ in found]
        PendingTrace.objects.bulk_create(rows)


def _due() -> QuerySet[PendingTrace]:
    """A fleet's traces take turns, since what is made of one depends on those before it."""
    now = clock.now()
    busy = PendingTrace.objects.filter(claim__isnull=False, due_at__gt=now).values("fleet")
    return PendingTrace.objects.filter(due_at__lte=now).exclude(fleet__in=busy)


def _take_changes() -> bool:
    oldest = ChangedTraces.objects.order_by("pk")[:BATCHES_AT_ONCE].values_list("pk", "fleet")
    by_fleet = defaultdict(list)
    for pk, fleet_id in oldest:
        by_fleet[fleet_id].append(pk)
    for fleet in Fleet.objects.filter(pk__in=by_fleet):
        with locked_fleet(fleet) as fleet:
            batches = ChangedTraces.objects.filter(pk__in=by_fleet.pop(fleet.pk))
            add(fleet, {trace for batch in batches for trace in json.loads(batch.trace_ids)}, after=SETTLING_TIME)
            batches.delete()
    if by_fleet:  # they were deleted while a batch was being stored
        with write_transaction():
            ChangedTraces.objects.filter(fleet__in=by_fleet).delete()
    return bool(oldest)


def _attempt(pending: PendingTrace) -> None:
    fleet, claim, began = pending.fleet, uuid.uuid4(), time.monotonic()
    with locked_fleet(fleet) as fleet:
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

    again_at = None
    with logs.about(fleet=fleet, trace_id=pending.trace_id):
        try:
            if pending.failures < MAX_ATTEMPTS:
                again_at = making.make_runs(fleet, pending.trace_id, lock, partial(add, fleet))
            else:
                logger.error("No runs could be made of this trace in %d attempts. It is given up.", MAX_ATTEMPTS)
        except _Superseded:
            again_at = clock.now()
        except OUTAGE:
            raise
        except Exception:
            logger.exception("The runs of a trace could not be made")
            with locked_fleet(fleet):
                mine.update(claim=None, due_at=clock.now() + timedelta(seconds=4**pending.failures))
            return
    # An endless trace leaves time for the others.
    rest = min(timedelta(seconds=time.monotonic() - began), LONGEST_REST)
    with locked_fleet(fleet):
        _release(mine, again_at=again_at, if_changed=clock.now() + rest)


def _lease_expiry(failures: int) -> datetime:
    """Longer each time, in case the last attempt was only slow."""
    return heartbeat.lease_expiry() + failures * timedelta(seconds=15)


def _release(mine: QuerySet[PendingTrace], *, again_at: datetime | None, if_changed: datetime) -> None:
    unchanged = mine.filter(changed=False)
    if again_at:
        unchanged.update(claim=None, failures=0, due_at=again_at)
    else:
        unchanged.delete()
    mine.update(claim=None, failures=0, due_at=if_changed)
