"""What is due once a run has ended. The steps share one transaction with the mark that they were taken."""

from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

from django.db import transaction

from apps.alerts import watching
from apps.core import clock, logs
from apps.core.sweeping import each
from apps.evals import grading
from apps.runs.locking import locked_run
from apps.runs.models import Run
from apps.worker import deliveries, exporting

# Each step only reads and writes rows. Whatever needs the network is a row for another task to act on.
STEPS: list[Callable[[Run], None]] = [
    deliveries.reply,
    deliveries.deliver,
    grading.grade,
    exporting.note,
    *watching.AFTER_RUN,
]

OVERDUE_AFTER = timedelta(seconds=2)
BATCH = 100


def follow_up(run_id: UUID) -> None:
    found = Run.objects.select_related("fleet").filter(id=run_id, followed_up=False, ended_at__isnull=False).first()
    if found is None:
        return
    with logs.about(fleet=found.fleet, run_id=found.id, trace_id=found.trace_id), locked_run(found) as run:
        if not run.followed_up:
            each(STEPS, lambda step: transaction.atomic()(step)(run))
            run.change(followed_up=True)


def catch_up(older_than: timedelta = OVERDUE_AFTER) -> None:
    """For runs whose message was lost."""
    overdue = Run.objects.filter(followed_up=False, ended_at__lte=clock.now() - older_than).order_by("ended_at")
    each(overdue.values_list("id", flat=True)[:BATCH], follow_up)
