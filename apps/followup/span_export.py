"""Sends each finished run's spans to the OTLP endpoint, and keeps trying while the collector is away."""

import logging
from datetime import timedelta

from django.db.models import QuerySet

from apps.background import tasks
from apps.background.threads import at_most
from apps.confidential import readers
from apps.core import clock
from apps.core.db import write_transaction
from apps.engine.models import Process
from apps.runs.models import Run
from apps.traces.models import PendingExport, Span
from apps.traces.otlp import endpoint
from apps.traces.records import Status

logger = logging.getLogger(__name__)

EXPORT_TASK = "fleetdash.export_spans"
RUNS_IN_A_REQUEST = 20
LEASE = timedelta(minutes=2)
TRY_AGAIN_AFTER = timedelta(seconds=10)
GIVE_UP_AFTER = timedelta(days=1)


def note(run: Run) -> None:
    if endpoint.url() and not run.is_observed:
        PendingExport.objects.create(run_id=run.id, due_at=clock.now(), created_at=clock.now())


def catch_up() -> None:
    if endpoint.url() and _due().exists() and Process.objects.has_worker():
        tasks.enqueue(EXPORT_TASK, "")


@at_most(threads=1)
def export_due() -> None:
    while _export_some():
        pass


def _due() -> QuerySet[PendingExport]:
    return PendingExport.objects.filter(due_at__lte=clock.now())


def _export_some() -> bool:
    with write_transaction():
        free = _due().select_for_update(skip_locked=True).order_by("due_at")
        run_ids = list(free.values_list("run_id", flat=True)[:RUNS_IN_A_REQUEST])
        claimed = PendingExport.objects.filter(run_id__in=run_ids)
        if not claimed.update(due_at=clock.now() + LEASE):
            return False
    spans = Span.objects.filter(run_id__in=run_ids).exclude(status=Status.RUNNING).order_by("started_at")
    try:
        with readers.for_outsiders():
            endpoint.send(spans)
    except endpoint.NotExported as error:
        logger.warning("The spans of %d runs were not exported: %s", len(run_ids), error)
        if error.retryable:
            claimed.update(due_at=clock.now() + TRY_AGAIN_AFTER)
            PendingExport.objects.filter(created_at__lt=clock.now() - GIVE_UP_AFTER).delete()
            return False
    claimed.delete()
    return True
