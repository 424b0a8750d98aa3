"""What a press of Approve or Reject does, whichever way Slack brought it."""

from typing import Any, Literal
from uuid import UUID

from django.utils.translation import gettext as _
from pydantic import BaseModel, Field, ValidationError

from apps.accounts.audit import Actor
from apps.alerts import approval_posts
from apps.approvals import approvers, duplicates
from apps.approvals.models import Approval
from apps.core.db import write_transaction
from apps.core.errors import Conflict, Forbidden, Refused
from apps.engine import decisions
from apps.fleets.spec import Destination
from apps.outbox import markdown, queueing
from apps.outbox.carriers.base import Undelivered
from apps.outbox.models import Message
from apps.slack import people
from apps.slack.mentions import Id, Timestamp


class Button(BaseModel):
    action_id: Literal["approve", "reject"]
    value: UUID
    action_ts: Timestamp


class Post(BaseModel):
    channel_id: Id
    message_ts: Timestamp


class Person(BaseModel):
    id: Id


class Press(BaseModel):
    type: Literal["block_actions"]
    user: Person
    container: Post
    actions: list[Button] = Field(min_length=1)

    @property
    def button(self) -> Button:
        return self.actions[0]


def receive(payload: Any) -> None:
    """Stores the decision and whatever is to be said, so that it can be acknowledged afterwards."""
    try:
        press = Press.model_validate(payload)
    except ValidationError:
        return
    approval = Approval.objects.select_related("fleet").filter(pk=press.button.value).first()
    if approval is None:
        _tell(press, None, _("This request no longer exists."))
        return
    try:
        if approval.status == Approval.Status.PENDING:
            _decide(press, approval)
        else:
            _tell_that_it_is_decided(press, approval)
    except Refused as refusal:
        _tell(press, approval, str(refusal))
    except Undelivered as failure:
        text = _("Nothing was decided, since I could not ask Slack who you are. {error}")
        _tell(press, approval, text.format(error=failure))
    approval.refresh_from_db()
    if approval.status != Approval.Status.PENDING:
        with write_transaction():
            post = {"channel": press.container.channel_id, "ts": press.container.message_ts}
            approval_posts.show_decision(approval, post)


def _decide(press: Press, approval: Approval) -> None:
    user, approve = people.account_of(press.user.id), press.button.action_id == approval_posts.APPROVE
    if not approvers.may_decide(user, approval):
        raise Forbidden(_("You may not decide this. The fleet's owners can, and its named approvers."))
    if approve and (alike := duplicates.of(approval)) and alike.approved_at:
        # The post may be older than that approval, and then it carries no warning.
        raise Conflict(_("{warning} To do that, approve it in fleetdash.").format(warning=alike.warning))
    try:
        decisions.decide(approval, approve=approve, actor=Actor.of(user))
    except Conflict:
        approval.refresh_from_db()
        _tell_that_it_is_decided(press, approval)


def _tell_that_it_is_decided(press: Press, approval: Approval) -> None:
    _tell(press, approval, _("That press changed nothing. {decision}").format(decision=approval.decision))


def _tell(press: Press, approval: Approval | None, text: str) -> None:
    """Only whoever pressed sees it."""
    queueing.enqueue(
        approval.fleet if approval else None,
        Destination(slack=press.container.channel_id),
        only_for=press.user.id,
        subject="",
        text=markdown.escape(text),
        link=approval_posts.page_of(approval) if approval else "",
        purpose=Message.Purpose.NOTICE,
        key=f"press:{press.user.id}:{press.button.action_ts}",
    )
