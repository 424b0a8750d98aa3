"""Tells a worker that the database holds work. A message carries an id; losing or repeating one does no harm."""

import logging

from django.conf import settings
from django.db import transaction
from django.utils.module_loading import import_string

logger = logging.getLogger(__name__)

worker_in_this_process = False


def is_connected() -> bool:
    """The in-process broker reaches no other process. Work made there is found by the scheduler's tick."""
    return bool(settings.REDIS_URL) or worker_in_this_process


def enqueue(task: str, row_id: object) -> None:
    """Sends the task once the current transaction has committed."""
    if is_connected():
        transaction.on_commit(lambda: _send(task, str(row_id)))


def _send(task: str, row_id: str) -> None:
    try:
        import_string(settings.CELERY_APP).send_task(task, [row_id], retry=False)
    except Exception as error:
        logger.warning("The broker took no message, so the scheduler will enqueue it again: %s", error)
