"""What is due once a run has ended. The steps share one transaction with the mark that they were taken."""

from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

from django.db import transaction

from apps.alerts import monitoring
from apps.background.batches import each
from apps.core import clock
from apps.core.db import thread_lock
from apps.evals import grading
from apps.fleets.models import Fleet
from apps.followup import answers, span_export
from apps.privacy import logs
from apps.runs.locking import locked_fleet, run_of
from apps.runs.models import Run

# Each step only reads and writes rows. Whatever needs the network is a row for another task to act on.
STEPS: list[Callable[[Run], None]] = [
    answers.reply,
    answers.deliver,
    grading.grade,
    span_export.note,
    *monitoring.AFTER_RUN,
]

OVERDUE_AFTER = timedelta(seconds=2)
BATCH = 100


def follow_up(run_id: UUID) -> None:
    found = Fleet.objects.filter(runs__id=run_id, runs__followed_up=False, runs__ended_at__isnull=False).first()
    if found is None:
        return
    # Only one waits for the fleet's lock at a time, so that a crowd of them does not hold up the runs.
    with thread_lock(("follow-up", found.pk)), locked_fleet(found) as fleet:
        run = run_of(fleet, run_id)
        if not run.followed_up:
            with logs.about(fleet=fleet, run_id=run.id, trace_id=run.trace_id):
                each(STEPS, lambda step: transaction.atomic()(step)(run))
            run.change(followed_up=True)


def catch_up(older_than: timedelta = OVERDUE_AFTER) -> None:
    """For runs whose message was lost."""
    overdue = Run.objects.filter(followed_up=False, ended_at__lte=clock.now() - older_than).order_by("ended_at")
    each(overdue.values_list("id", flat=True)[:BATCH], follow_up)
