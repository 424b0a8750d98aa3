"""Whether a run's answer has gone out. The run keeps a mark of it, since every list of runs shows it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Q, QuerySet

from apps.core.db import write_transaction
from apps.outbox.models import Message
from apps.runs import changes
from apps.runs.models import Run

_PURPOSES = (Message.Purpose.DELIVERY, Message.Purpose.REPLY)


def unsent() -> QuerySet[Message]:
    """Those whose last attempt failed, and those that the guard refused."""
    over = (Message.Status.SENT, Message.Status.WITHHELD)
    return Message.objects.filter(~Q(status__in=over) | Q(refused=True), purpose__in=_PURPOSES).exclude(error="")


@contextmanager
def changing(message: Message) -> Iterator[None]:
    """The transaction for what may change a message's status or error. For an answer, its verdict depends on those."""
    with write_transaction():
        if message.fleet_id and message.purpose in _PURPOSES:
            changes.count(message.fleet_id)
        yield


def update_run(message: Message) -> None:
    """In the transaction that changed the message's error."""
    if message.run_id is None or message.purpose not in _PURPOSES:
        return
    run = Run.objects.filter(pk=message.run_id)
    marked = run.select_for_update(no_key=True).values_list("unsent", flat=True).first()  # its senders take turns
    if marked != unsent().filter(run=message.run_id).exists():
        run.update(unsent=not marked)
