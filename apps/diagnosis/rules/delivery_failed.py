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
    edit_fleet,
    edit_role,
)
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import listing, particulars
from apps.fleets.spec import GUARD
from apps.outbox import answers
from apps.outbox.models import Message
from apps.runs.states import SENDING


def find(lineage: Lineage) -> Iterator[Cause]:
    marked = [run for run in lineage.results if run.unsent]
    unsent = list(answers.unsent().filter(run__in=marked).defer("text").order_by("created_at")) if marked else []
    for node in lineage.nodes:
        if node.run in lineage.results and any(step in node.run.follow_up_errors for step in SENDING):
            yield _never_queued(node)
            continue
        own = [message for message in unsent if message.run_id == node.run.id]
        if refused := [message for message in own if message.refused]:
            yield _refused(node, refused)
        if messages := [message for message in own if not message.refused]:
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


def _refused(node: Node, messages: list[Message]) -> Cause:
    recipients = [message.recipient for message in messages]
    clause = _("the guard did not let the answer of the {role} go to {recipients}")
    return node.cause(
        Code.DELIVERY_FAILED,
        at=messages[0].created_at,
        subjects=[*recipients, GUARD],
        clause=clause.format(role=node.role, recipients=listing(recipients)),
        detail=clip(messages[0].error, 300),
        fix=_("If confidential answers may go there, mark the destination so. Or let the guard ask a person."),
        remedies=[edit_role(node.role, _("Edit the destination")), edit_fleet(_("Edit the guard"), "guard")],
        stage=Stage.AFTER,
    )


def _never_queued(node: Node) -> Cause:
    run = node.run
    errors = listing(run.follow_up_errors.get(step, "") for step in SENDING)
    return node.cause(
        Code.DELIVERY_FAILED,
        clause=_("the answer of the {role} could not be sent").format(role=node.role),
        aside=_("an error inside fleetdash: {errors}").format(errors=errors),
        detail=_("It is still being tried.") if run.follow_up_again_at else _("It is no longer tried."),
        fix=_("Pass the answer on by hand if it is urgent. The worker's log has the whole error."),
        remedies=[] if run.follow_up_again_at else node.retry_links,  # or the answer could go out twice
        stage=Stage.AFTER,
    )


def _resend_link(message: Message, role: str) -> Link:
    label = _("Send again to {recipient}").format(recipient=message.recipient)
    return Link(label, Action.SEND_AGAIN, (message.id,), role)
