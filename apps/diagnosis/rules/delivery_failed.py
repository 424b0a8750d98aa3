"""The answer was written, and did not reach Slack, the webhook or the mailbox."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.core.text import clip
from apps.diagnosis.causes import (
    Action,
    Cause,
    Code,
    Link,
    Page,
    Stage,
    edit_role,
)
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing, particulars
from apps.outbox.models import Message


def find(lineage: Lineage) -> Iterator[Cause]:
    answers = Message.objects.filter(run__in=lineage.results, purpose__in=("delivery", "reply")).defer("text")
    unsent = list(answers.exclude(status=Message.Status.SENT).exclude(error="").order_by("created_at"))
    for node in lineage.nodes:
        if messages := [message for message in unsent if message.run_id == node.run.id]:
            given_up = [message for message in messages if message.status == Message.Status.FAILED]
            resend = [_resend_link(message, node.role) for message in given_up if not message.payloads_expired]
            recipients = [message.recipient for message in messages]
            clause = _("the answer of the {role} could not be sent to {recipients}")
            yield node.cause(
                Code.DELIVERY_FAILED,
                at=messages[0].created_at,
                subjects=recipients,
                clause=clause.format(role=node.role, recipients=listing(recipients)),
                aside=particulars(clip(message.error, 200) for message in messages),
                detail="" if given_up else _("It is still being tried."),
                fix=_("Check the address, and that fleetdash may post there, then send it again."),
                evidence=[Link(_("Each attempt"), Page.DELIVERIES)],
                remedies=[*resend, edit_role(node.role, _("Edit the destination"))],
                stage=Stage.AFTER,
            )


def _resend_link(message: Message, role: str) -> Link:
    label = _("Send again to {recipient}").format(recipient=message.recipient)
    return Link(label, Action.SEND_AGAIN, (message.id,), role)
