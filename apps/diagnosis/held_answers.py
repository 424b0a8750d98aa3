"""Says that an answer waits to be sent, or was kept back. Neither is a cause, and neither changes its state."""

from typing import NamedTuple

from django.utils.translation import gettext as _

from apps.core.text import clip
from apps.diagnosis.wording import listing, sentence
from apps.outbox.models import Message
from apps.runs.models import Run


class HeldAnswer(NamedTuple):
    text: str
    is_waiting: bool
    needs_decision: bool


def of(run: Run | None) -> HeldAnswer | None:
    if run is None or not (run.role_version.spec.deliver or (run.reply_to and run.labels)):
        return None
    wording = {
        Message.Status.CHECKING: _("It has not been sent to {recipients} yet: it waits for the required evals."),
        Message.Status.HELD: _("It has not been sent to {recipients} yet: it waits for a person's approval."),
        Message.Status.WITHHELD: _("It was not sent to {recipients}. {why}"),
    }
    messages = list(run.messages.filter(status__in=wording, refused=False).defer("text").order_by("created_at"))
    sentences = []
    for status, error in dict.fromkeys((message.status, message.error) for message in messages):
        recipients = listing(it.recipient for it in messages if (it.status, it.error) == (status, error))
        sentences.append(sentence(wording[Message.Status(status)].format(recipients=recipients, why=clip(error, 300))))
    statuses = {message.status for message in messages}
    if not statuses:
        return None
    return HeldAnswer(" ".join(sentences), statuses != {Message.Status.WITHHELD}, Message.Status.HELD in statuses)
