"""The scheduler's tick. Any number of schedulers may run: each job looks again under a lock before it acts."""

import logging
import threading
import time
from collections.abc import Callable

from django.conf import settings

from apps.alerts import monitoring, notifications
from apps.alerts.sources import approvals, budgets
from apps.background.batches import each
from apps.core.db import OUTAGE, checkpoint, release_connection
from apps.diagnosis import verdicts
from apps.engine import presence, sweeps
from apps.engine.models import Process
from apps.erasure import backlog as erasing
from apps.evals import judging
from apps.followup import ended_runs, holding, reviews, span_export
from apps.observed import backlog
from apps.outbox import claims, sender
from apps.worker import indexing, model_list, purging

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.25

Job = Callable[[], object]


def _send_due_messages() -> None:
    # With no worker to answer, the broker would only fill up.
    if claims.due().exists() and Process.objects.has_worker():
        sender.enqueue_due()


# Each with the seconds between its turns.
PERIODIC_JOBS: dict[Job, float] = {
    sweeps.expire_leases: 0.5,
    sweeps.time_out_runs: 0.5,
    sweeps.expire_queued_runs: 0.5,
    sweeps.wake_waiting_runs: 0,
    sweeps.fire_schedules: 1,
    sweeps.expire_approvals: 1,
    sweeps.release_handoffs: 1,
    sweeps.dispatch_queues: 0,
    sweeps.evict_expired_memory: 10,
    ended_runs.catch_up: 1,
    indexing.Debouncer(): 0.5,
    backlog.catch_up: 0.5,
    _send_due_messages: 0.5,
    judging.catch_up: 2,
    reviews.catch_up: 1,
    holding.catch_up: 1,
    approvals.update_incidents: 1,
    monitoring.update_due_fleets: 1,
    budgets.close_resolved: 60,
    notifications.escalate_overdue: 10,
    purging.enqueue: 60,
    erasing.catch_up: 1,
    model_list.enqueue: 5,
    span_export.catch_up: 1,
    verdicts.store_changed: 1,
    checkpoint: 1,
}


class Scheduler:
    def __init__(self) -> None:
        self.name = presence.new_name()
        self._intervals = {self._report: settings.FLEETDASH_LEASE_SECONDS / 4, **PERIODIC_JOBS}
        self._next_turn = dict.fromkeys(self._intervals, 0.0)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._tick()
            except OUTAGE as error:
                logger.warning("The scheduler waits for the database: %s", error)
                # Workers could not renew their leases either. Give them the chance before presuming them dead.
                self._next_turn[sweeps.expire_leases] = time.monotonic() + settings.FLEETDASH_LEASE_SECONDS
            release_connection()
            stop.wait(TICK_SECONDS)

    def _tick(self) -> None:
        now = time.monotonic()
        each([job for job, turn in self._next_turn.items() if turn <= now], self._do)

    def _do(self, job: Job) -> None:
        self._next_turn[job] = time.monotonic() + self._intervals[job]
        job()

    def _report(self) -> None:
        presence.report(self.name, Process.Kind.SCHEDULER)
