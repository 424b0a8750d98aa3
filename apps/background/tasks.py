"""Tells a worker that the database holds work. A message carries an id; losing or repeating one does no harm."""

import atexit
import logging
import threading
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.utils.module_loading import import_string

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 2

worker_in_this_process = False


class Message(NamedTuple):
    task: str
    row_id: str


class Publisher:
    """Talks to Redis in a thread of its own, so that no request and no holder of a lock waits for it."""

    def __init__(self) -> None:
        self._waiting: dict[Message, None] = {}
        self._sending = False
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def add(self, message: Message) -> None:
        with self._changed:
            self._waiting[message] = None
            self._changed.notify_all()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="publisher", daemon=True)
                self._thread.start()
                atexit.register(self.flush)

    def flush(self) -> None:
        """Gives the last messages a moment to leave, before the process ends."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting and not self._sending, FLUSH_SECONDS)

    def _run(self) -> None:
        while True:
            for message in self._next_batch():
                if not _send(message):
                    break  # each of the others would wait as long, while more pile up

    def _next_batch(self) -> list[Message]:
        with self._changed:
            self._sending = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._waiting)
            batch = list(self._waiting)
            self._waiting.clear()
            self._sending = True
            return batch


publisher = Publisher()


def is_connected() -> bool:
    """The in-process broker reaches no other process. Work made there is found by the scheduler's tick."""
    return bool(settings.REDIS_URL) or worker_in_this_process


def enqueue(task: str, row_id: object) -> None:
    """Sends the task once the current transaction has committed. It never waits for the broker."""
    message = Message(task, str(row_id))
    if settings.REDIS_URL:
        transaction.on_commit(lambda: publisher.add(message))
    elif worker_in_this_process:
        transaction.on_commit(lambda: _send(message))


def _send(message: Message) -> bool:
    try:
        import_string(settings.CELERY_APP).send_task(message.task, [message.row_id], retry=False)
    except Exception as error:
        logger.warning("The broker took no message, so the scheduler will enqueue it again: %s", error)
        return False
    return True
