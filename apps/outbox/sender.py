"""Takes due messages to their carriers."""

import logging
import threading
import time

from apps.background import heartbeat, tasks
from apps.core.db import OUTAGE
from apps.outbox import claims, shares
from apps.outbox.carriers import mail, slack, webhook
from apps.outbox.carriers.base import Part, Undelivered
from apps.outbox.models import Message
from apps.outbox.queueing import SEND_TASK
from apps.outbox.shares import THREADS_PER_CARRIER
from apps.privacy import logs
from apps.privacy.secrets import MissingSecret, Secrets
from apps.vault import loaded
from apps.vault.store import Unreadable

logger = logging.getLogger(__name__)

# Each carrier has threads of its own, so that a slow webhook holds up neither runs nor Slack's replies.
THREADS = THREADS_PER_CARRIER * len(Message.Carrier)
MAX_PART_SECONDS = 120  # the Slack and SMTP clients only limit each read

_PARTS = {"slack": slack.parts, "webhook": webhook.parts, "email": mail.parts}
_threads = {carrier: threading.BoundedSemaphore(THREADS_PER_CARRIER) for carrier in _PARTS}
_draining = threading.Event()


def send_due(*carriers: str) -> None:
    """Sends until nothing is due: for these carriers, or for all."""
    for carrier in carriers or _PARTS:
        if _threads[carrier].acquire(blocking=False):  # otherwise those at work will come to it
            try:
                while not _draining.is_set() and _send_next(carrier):
                    pass
            finally:
                _threads[carrier].release()


def drain(grace_seconds: float) -> None:
    """Begins no more messages, and waits for those under way: one that is cut off may arrive twice."""
    _draining.set()
    give_up_at = time.monotonic() + grace_seconds
    for threads in _threads.values():
        for _ in range(THREADS_PER_CARRIER):
            threads.acquire(timeout=max(give_up_at - time.monotonic(), 0))


def enqueue_due() -> None:
    """For retries, and for messages whose task or sender was lost."""
    for carrier in claims.due().values_list("carrier", flat=True).distinct():
        tasks.enqueue(SEND_TASK, carrier)


def send(message: Message) -> None:
    """One attempt, if this sender wins the claim."""
    if claims.claim(message):
        run = message.run
        labels = {"fleet": message.fleet, "run_id": run.id, "trace_id": run.trace_id} if run else {}
        with logs.about(message_id=message.id, **labels), _secrets_of(message).masked():
            _attempt(message)


def _send_next(carrier: str) -> bool:
    """The oldest message that has a thread left in its shares. Those who use up a share come to its other messages."""
    waiting = claims.due().filter(carrier=carrier).select_related("fleet", "run__role").order_by("due_at")
    while message := waiting.first():
        with shares.take(message) as used_up:
            if not used_up:
                send(message)
                return True
        waiting = waiting.exclude(used_up.messages)
    return False


def _secrets_of(message: Message) -> Secrets:
    """Either way the connections are read anew, as this may be the test of one that was just set."""
    if message.fleet:
        return message.fleet.load_secrets()
    loaded.refresh()
    return Secrets({})


def _attempt(message: Message) -> None:
    try:
        for part in _PARTS[message.carrier](message)[message.parts_sent :]:
            post = _perform(part, message)
            if not claims.record_part(message, post):
                return
    except Undelivered as failure:
        claims.record_failure(message, failure)
    except (MissingSecret, Unreadable) as missing:
        claims.record_failure(message, Undelivered(str(missing), permanent=True))
    except OUTAGE:
        raise
    except Exception as error:
        logger.exception("Sending a message failed")
        claims.record_failure(message, Undelivered(f"An internal error ({type(error).__name__}); see the log."))
    else:
        claims.record_sent(message)


def _perform(part: Part, message: Message) -> dict[str, str] | None:
    try:
        return heartbeat.call_and_renew(part, renew=lambda: claims.renew(message), max_seconds=MAX_PART_SECONDS)
    except heartbeat.GaveUp:
        raise Undelivered("No answer came in time.") from None
