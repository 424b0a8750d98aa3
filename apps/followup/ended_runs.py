"""What is due once a run has ended. The steps share one transaction with the mark that they were taken."""

import logging
from collections.abc import Callable, Container
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db import transaction

from apps.alerts import monitoring
from apps.background.batches import each
from apps.core import clock
from apps.core.db import OUTAGE, thread_lock
from apps.diagnosis import stored
from apps.evidence import gathering
from apps.fleets.models import Fleet
from apps.followup import answers, scoring, span_export
from apps.privacy import logs
from apps.runs.locking import locked_fleet, locked_run, run_of
from apps.runs.models import Run
from apps.runs.states import FollowUp

logger = logging.getLogger(__name__)

# Each step only reads and writes rows. Whatever needs the network is a row for another task to act on.
STEPS: dict[str, Callable[[Run], None]] = {
    FollowUp.REPLY: answers.queue_reply,
    FollowUp.GRADING: scoring.grade,  # first, since a delivery says whether a required eval failed
    FollowUp.VERDICT: stored.store_if_in_doubt,
    FollowUp.DELIVERY: answers.queue_deliveries,
    FollowUp.EXPORT: span_export.note,
    **monitoring.AFTER_RUN,
}
IN_A_REPLAY = [FollowUp.GRADING, FollowUp.VERDICT]  # which tell nobody

OVERDUE_AFTER = timedelta(seconds=2)
BACK_OFF = [timedelta(seconds=seconds) for seconds in (5, 30, 120, 600, 3600, 4 * 3600, 18 * 3600)]
BATCH = 100


def follow_up(run_id: UUID) -> None:
    due = Run.objects.filter(id=run_id, followed_up=False, ended_at__isnull=False)
    found = due.select_related("fleet").only("fleet", "trace_id").first()
    if found is None:
        return
    # Only one waits for the fleet's lock at a time, so that a crowd of them does not hold up the runs.
    with thread_lock(("follow-up", found.fleet_id)), suppress(Run.DoesNotExist, Fleet.DoesNotExist):  # deleted
        gathering.record_chain(found)
        with locked_fleet(found.fleet) as fleet:
            run = run_of(fleet, run_id)
            if not run.followed_up:
                _take_steps(run, IN_A_REPLAY if run.replay_id else STEPS)


def catch_up(older_than: timedelta = OVERDUE_AFTER) -> None:
    """For runs whose message was lost, and for steps that raised."""
    overdue = Run.objects.filter(followed_up=False, ended_at__lte=clock.now() - older_than).order_by("ended_at")
    each(overdue.values_list("id", flat=True)[:BATCH], follow_up)
    due = Run.objects.filter(follow_up_again_at__lte=clock.now()).order_by("follow_up_again_at")
    each(due.defer("input", "output")[:BATCH], _try_again)


def _try_again(run: Run) -> None:
    with locked_run(run) as run:
        if run.follow_up_again_at and run.follow_up_again_at <= clock.now():
            _take_steps(run, run.follow_up_errors)


def _take_steps(run: Run, names: Container[str]) -> None:
    """One that raises holds up no other, and it alone is tried again."""
    with logs.about(fleet=run.fleet, run_id=run.id, trace_id=run.trace_id):
        errors = {name: error for name in STEPS if name in names and (error := _take_step(run, name))}
    tries, again_at = run.follow_up_tries, None
    if errors and tries < len(BACK_OFF):
        again_at = clock.now() + BACK_OFF[tries]
    run.change(followed_up=True, follow_up_errors=errors, follow_up_tries=tries + 1, follow_up_again_at=again_at)


def _take_step(run: Run, name: str) -> str:
    """Gives the kind of error, if there was one. Its message may hold anything, and stays in the log."""
    try:
        with transaction.atomic():
            STEPS[name](run)
    except OUTAGE:
        raise
    except Exception as error:
        logger.exception("The follow-up step %s failed", name)
        return type(error).__name__
    return ""
