"""Celery tasks. Each gets an id and calls a service; one that is lost is enqueued again by the scheduler.

A task keeps its name, whatever its function is called: Redis may hold messages from before an upgrade.
"""

import functools
import logging
from collections.abc import Callable
from uuid import UUID

from celery import shared_task

from apps.core.db import OUTAGE, release_connection
from apps.engine.dispatch import EXECUTE_TASK
from apps.engine.endings import FOLLOW_UP_TASK
from apps.erasure import backlog as erasing
from apps.evals import judging
from apps.evals.grading import JUDGE_TASK
from apps.followup import ended_runs, span_export
from apps.observed import backlog
from apps.outbox import sender
from apps.outbox.queueing import SEND_TASK
from apps.worker import indexing, model_list, purging
from apps.worker.runner import runner

logger = logging.getLogger(__name__)

Handler = Callable[[str], None]


def task(name: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        @functools.wraps(handler)
        def guarded(row_id: str) -> None:
            try:
                handler(row_id)
            except OUTAGE as error:
                logger.warning("%s waits for the database: %s", name, error)
            finally:
                release_connection()

        return shared_task(name=name)(guarded)

    return register


@task(EXECUTE_TASK)
def execute_run(run_id: str) -> None:
    runner.execute(UUID(run_id))


@task(FOLLOW_UP_TASK)
def follow_up(run_id: str) -> None:
    ended_runs.follow_up(UUID(run_id))


@task(SEND_TASK)
def send_messages(carrier: str) -> None:
    sender.send_due(carrier)


@task(JUDGE_TASK)
def judge(_: str) -> None:
    judging.judge_due()


@task(span_export.EXPORT_TASK)
def export_spans(_: str) -> None:
    span_export.export_due()


@task(backlog.MAKE_RUNS_TASK)
def make_observed_runs(_: str) -> None:
    backlog.work_off()


@task(purging.PURGE_TASK)
def purge(_: str) -> None:
    purging.purge_if_due()


@task(erasing.ERASE_TASK)
def erase(_: str) -> None:
    erasing.work_off()


@task(model_list.REFRESH_TASK)
def refresh_model_list(_: str) -> None:
    model_list.refresh_if_due()


@task(indexing.INDEX_TASK)
def index_spans(_: str) -> None:
    indexing.catch_up()
