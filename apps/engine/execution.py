"""Drives a claimed run until it ends or waits, whatever goes wrong on the way."""

import logging
from collections.abc import Callable
from contextlib import suppress

from apps.agents.loop import Agent
from apps.core.db import OUTAGE, release_connection
from apps.engine import endings, suspension
from apps.engine.dispatch import dispatch
from apps.privacy import logs
from apps.runs.lease import Lease, LeaseLost, OutOfTime
from apps.runs.states import Ending, Fault, Suspension

logger = logging.getLogger(__name__)

OUTAGE_POLL_SECONDS = 0.5


def execute(lease: Lease) -> None:
    run = lease.run
    labelled = logs.about(fleet=run.fleet, role=run.role, run_id=run.id, trace_id=run.trace_id)
    with labelled, lease.secrets.masked(), suppress(LeaseLost):
        logger.info("Attempt %d of the run began", lease.attempt)
        try:
            _work_and_commit(lease, lambda: _advance(lease), reload=False)
        except LeaseLost:
            raise
        except Exception as error:
            logger.exception("Run %s failed inside fleetdash", run.id)
            message = f"An error inside fleetdash ended the run ({type(error).__name__}). The worker's log has more."
            _work_and_commit(lease, lambda: Ending.failure(Fault.INTERNAL_ERROR, message), reload=True)
        logger.info("The run's status is %s", run.status)
    lease.abandon()


def _advance(lease: Lease) -> Ending | Suspension:
    try:
        return Agent(lease).advance()
    except OutOfTime:
        return endings.out_of_time(lease.run)


def _work_and_commit(lease: Lease, work: Callable[[], Ending | Suspension], *, reload: bool) -> None:
    """Waits out a database outage, and then goes on from what was committed."""
    run = lease.run
    while True:
        try:
            with lease.transaction():
                if reload:
                    run.refresh_from_db()
                stop = work()
                if isinstance(stop, Ending):
                    endings.end(run, stop)
                else:
                    suspension.suspend(run, stop)
                    if not lease.draining:  # or all its runs would each look at the whole queue; the scheduler will
                        dispatch(run.fleet)
            return
        except OUTAGE as error:
            logger.warning("Run %s waits for the database: %s", run.id, error)
            release_connection()
            reload = True
            if lease.abandoned.wait(OUTAGE_POLL_SECONDS):
                return
