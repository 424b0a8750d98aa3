"""A sender's right to one message. Each write depends on the claim's number, so one presumed dead changes nothing."""

from datetime import timedelta

from django.db.models import QuerySet

from apps.background import heartbeat
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.text import clip, storable
from apps.outbox import answers
from apps.outbox.carriers.base import Undelivered
from apps.outbox.models import Message
from apps.privacy.secrets import mask

BACK_OFF_SECONDS = (1, 5, 30, 120, 600, 1800, 3600)
MAX_TRIES = len(BACK_OFF_SECONDS) + 1
MAX_WAIT_SECONDS = 24 * 3600  # whatever Retry-After asks for
MAX_ERROR_LENGTH = 500  # what is kept of an attempt's error
INTERRUPTED = "The worker stopped before it had an answer, so the message may have arrived."


def due() -> QuerySet[Message]:
    """Messages that wait for a first or another attempt, and those whose sender fell silent."""
    return Message.objects.filter(status=Message.Status.PENDING, due_at__lte=clock.now())


def claim(message: Message) -> bool:
    """Begins an attempt, unless another sender got there since the message was read."""
    with answers.changing(message):
        if not _change(message, due(), due_at=heartbeat.lease_expiry()):
            return False
        message.refresh_from_db(fields=["tries", "parts_sent"])
        message.attempts.filter(ended_at=None).update(ended_at=clock.now(), error=INTERRUPTED)
        if message.tries >= MAX_TRIES:  # it may be what kills its workers
            _change(message, status=Message.Status.FAILED, error=INTERRUPTED, ended_at=clock.now())
            answers.update_run(message)
            return False
        _change(message, attempt=message.attempt + 1, tries=message.tries + 1)
        message.attempts.create(number=message.attempt)
    return True


def renew(message: Message) -> bool:
    with write_transaction():
        return _change(message, due_at=heartbeat.lease_expiry())


def record_part(message: Message, post: dict[str, str] | None = None) -> bool:
    place = {"post": post} if post else {}
    with write_transaction():
        return _change(message, parts_sent=message.parts_sent + 1, tries=1, due_at=heartbeat.lease_expiry(), **place)


def record_sent(message: Message) -> None:
    erased = {"text": "", "link": ""} if message.purpose == Message.Purpose.INVITATION else {}
    _end_attempt(message, "", status=Message.Status.SENT, ended_at=clock.now(), **erased)


def record_failure(message: Message, failure: Undelivered) -> None:
    error = clip(storable(mask(str(failure))), MAX_ERROR_LENGTH)
    if failure.permanent or message.tries >= MAX_TRIES:
        _end_attempt(message, error, status=Message.Status.FAILED, ended_at=clock.now())
    else:
        wait = max(BACK_OFF_SECONDS[message.tries - 1], min(failure.retry_after, MAX_WAIT_SECONDS))
        _end_attempt(message, error, due_at=clock.now() + timedelta(seconds=wait))


def _end_attempt(message: Message, error: str, **fields: object) -> None:
    with answers.changing(message):
        if _change(message, error=error, **fields):
            message.attempts.filter(number=message.attempt).update(ended_at=clock.now(), error=error)
            answers.update_run(message)


def _change(message: Message, among: QuerySet[Message] | None = None, /, **fields: object) -> bool:
    rows = Message.objects.filter(status=Message.Status.PENDING) if among is None else among
    if not rows.filter(pk=message.pk, attempt=message.attempt).update(**fields):
        return False
    for name, value in fields.items():
        setattr(message, name, value)
    return True
