"""The answer was written, and did not reach Slack, the webhook or the mailbox."""

from collections.abc import Iterator

from apps.core.text import clip
from apps.diagnosis.causes import Action, Cause, Code, Link, Page, Stage
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import in_run
from apps.diagnosis.wording import listing, particulars, the
from apps.outbox.models import Message


def find(lineage: Lineage) -> Iterator[Cause]:
    answers = Message.objects.filter(run__in=lineage.results, purpose__in=("delivery", "reply")).defer("text")
    unsent = list(answers.exclude(status=Message.Status.SENT).exclude(error="").order_by("created_at"))
    for run in lineage.results:
        if messages := [message for message in unsent if message.run_id == run.id]:
            given_up = [message for message in messages if message.status == Message.Status.FAILED]
            recipients = [message.recipient for message in messages]
            yield in_run(
                Code.DELIVERY_FAILED,
                run,
                at=messages[0].created_at,
                subjects=recipients,
                clause=f"the answer of {the(run.role)} could not be sent to {listing(recipients)}",
                aside=particulars(clip(message.error, 200) for message in messages),
                detail="" if given_up else "It is still being tried.",
                fix="Check the address, and that fleetdash may post there, then send it again.",
                evidence=[Link("Each attempt", Page.DELIVERIES)],
                remedies=[
                    *(
                        Link(f"Send again to {message.recipient}", Action.SEND_AGAIN, (message.id,), run.role.name)
                        for message in given_up
                        if not message.payloads_expired
                    ),
                    Link("Edit the destination", Page.EDIT_ROLE, (run.role.name,), run.role.name),
                ],
                stage=Stage.AFTER,
            )
