"""Putting a message on its way. Nothing here touches the network, so all of it can share a caller's transaction."""

from typing import Any

from django.db.models import QuerySet

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.background import tasks
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.errors import Conflict
from apps.core.text import clip, digest, one_line, storable
from apps.fleets.models import Fleet
from apps.fleets.spec import Destination
from apps.outbox import answers, guard
from apps.outbox.models import Message
from apps.privacy.secrets import mask
from apps.runs.models import Run
from apps.web import links

SEND_TASK = "fleetdash.send_messages"
MAX_SUBJECT_LENGTH = 200

_WAITING = (Message.Status.CHECKING, Message.Status.HELD)


def enqueue(
    fleet: Fleet | None,
    destination: Destination,
    *,
    subject: str,
    text: str,
    purpose: str,
    key: str,
    run: Run | None = None,
    link: str = "",
    thread: str = "",
    only_for: str = "",
    warning: str = "",
    buttons: list[dict[str, Any]] | None = None,
    replacing: dict[str, str] | None = None,
    status: Message.Status = Message.Status.PENDING,
) -> Message:
    """Stores a message, to be sent after the commit. A key that was used before gives that message and adds nothing.

    `text` is Markdown, and `warning` a sentence to go above it. `link` is a URL or a path in fleetdash. In Slack,
    `thread` is the thread to answer in, `only_for` a user who alone is to see it, and `replacing` an earlier post.
    """
    carrier = next(carrier for carrier in Message.Carrier if getattr(destination, carrier))
    fields = {
        "fleet": fleet,
        "run": run,
        "purpose": Message.Purpose(purpose),
        "carrier": carrier,
        "address": storable(getattr(destination, carrier)),
        "thread": storable(thread),
        "only_for": only_for,
        "secret": destination.secret or "",
        "subject": clip(one_line(mask(subject)), MAX_SUBJECT_LENGTH),  # it is a header
        "text": storable(mask(text)),
        "warning": one_line(mask(warning)),
        "link": links.absolute(link) if link.startswith("/") else link,
        "buttons": buttons,
        "post": replacing,
        "status": status,
    }
    with write_transaction():
        message, created = Message.objects.get_or_create(key=digest(key), defaults=fields)
        if created and status == Message.Status.PENDING:
            tasks.enqueue(SEND_TASK, carrier.value)
    return message


def release(messages: QuerySet[Message]) -> None:
    """Puts those that wait on their way, in the caller's transaction."""
    waiting = messages.filter(status__in=_WAITING)
    for carrier in set(waiting.values_list("carrier", flat=True)):
        tasks.enqueue(SEND_TASK, carrier)
    waiting.update(status=Message.Status.PENDING, due_at=clock.now())


def withhold(messages: QuerySet[Message], why: str) -> None:
    messages.filter(status__in=_WAITING).update(status=Message.Status.WITHHELD, error=why, ended_at=clock.now())


def refuse(message: Message, why: str) -> None:
    """For the guard. No person has decided it, so it counts as an answer that did not arrive."""
    stored = Message.objects.filter(pk=message.pk)
    withhold(stored, why)
    stored.update(refused=True)
    answers.update_run(message)


def was_enqueued(key: str) -> bool:
    return Message.objects.filter(key=digest(key)).exists()


def send_again(message: Message, *, actor: Actor) -> None:
    """Gives a failed message a fresh set of attempts. Parts that have arrived are not repeated."""
    if message.status in (*_WAITING, Message.Status.WITHHELD):
        raise Conflict("This answer has not been approved, so it cannot be sent.")
    fields: dict[str, object] = {
        "status": Message.Status.PENDING,
        "due_at": clock.now(),
        "tries": 0,
        "ended_at": None,
        "error": "",
    }
    with answers.changing(message):
        if Message.objects.select_for_update().values_list("payloads_expired", flat=True).get(pk=message.pk):
            raise Conflict("The text of this message has expired, so it cannot be sent again.")
        if current := _current_destination(message):
            address = getattr(current, message.carrier)
            _require_clearance(message, address)
            fields |= {"address": address, "secret": current.secret or ""}
            fields |= {} if address == message.address else {"parts_sent": 0}
        if not Message.objects.filter(pk=message.pk, status=Message.Status.FAILED).update(**fields):
            raise Conflict("This message has been sent, or is on its way.")
        answers.update_run(message)
        before = message.recipient
        message.refresh_from_db(fields=list(fields))
        fleet = message.fleet.slug if message.fleet else ""
        audit.record(
            actor, "message.send_again", fleet=fleet, subject=str(message.id), before=before, after=message.recipient
        )
        tasks.enqueue(SEND_TASK, message.carrier)


def _require_clearance(message: Message, address: str) -> None:
    """A person may have approved it for the address that it had, and for no other."""
    ruling = guard.on_delivery(message.run, address) if message.run else None
    if ruling and (ruling.decision == "deny" or address != message.address):
        raise Conflict(ruling.reason)


def _current_destination(message: Message) -> Destination | None:
    """A delivery's destination as the role has it now: the same address, or else the only one that took its place."""
    run = message.run
    role = run.fleet.spec.roles.get(run.role.name) if run and message.purpose == Message.Purpose.DELIVERY else None
    if run is None or role is None:
        return None
    current = {address: each for each in role.deliver if (address := getattr(each, message.carrier))}
    served = set(run.messages.filter(purpose=message.purpose).values_list("address", flat=True))
    new = [each for address, each in current.items() if address not in served]
    return current.get(message.address) or (new[0] if len(new) == 1 else None)
