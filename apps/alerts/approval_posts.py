"""The Slack post about an approval: what is asked, the buttons that decide it, and what takes their place."""

from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _

from apps.approvals.models import Approval
from apps.core.text import as_text, clip, one_line
from apps.fleets.spec import Destination
from apps.outbox import markdown
from apps.outbox.models import Message
from apps.outbox.queueing import enqueue
from apps.privacy.personal_data import redact
from apps.runs.labels import Label
from apps.vault.connections import Setting

MAX_INPUT_CHARACTERS = 2000  # a longer input is cut, and the post says so
APPROVE, REJECT = "approve", "reject"


def slack_can_answer() -> bool:
    return Setting.SLACK_SIGNING_SECRET.is_set or Setting.SLACK_APP_TOKEN.is_set


def can_be_decided_in_slack(approval: Approval) -> bool:
    """A post may not show what is confidential, and nobody should approve what they have not seen."""
    return slack_can_answer() and Label.CONFIDENTIAL not in approval.run.labels


def page_of(approval: Approval) -> str:
    return reverse("dashboard:approval", args=[approval.fleet.slug, approval.id])


def buttons(approval: Approval) -> list[dict[str, Any]]:
    choices = [(APPROVE, _("Approve"), "primary"), (REJECT, _("Reject"), "danger")]
    common = {"type": "button", "value": str(approval.id)}
    return [
        common | {"action_id": action, "text": {"type": "plain_text", "text": label}, "style": style}
        for action, label, style in choices
    ]


def details(approval: Approval) -> list[str]:
    """Nobody should approve what they have not seen. Plain text, a line for each field."""
    if approval.kind == Approval.Kind.ESCALATION:  # its summary is all of it
        return []
    fields = redact(approval.input)
    whole = "\n".join(one_line(f"{name}: {as_text(value)}") for name, value in fields.items())
    lines = [_("What is asked: {tool}").format(tool=approval.tool), *clip(whole, MAX_INPUT_CHARACTERS).split("\n")]
    if len(whole) > MAX_INPUT_CHARACTERS:
        lines.append(_("This is only its beginning. Open it to read all of it."))
    return lines


def show_decision(approval: Approval, pressed: dict[str, str] | None = None) -> None:
    """Takes the buttons from its posts. `pressed` is the place of one, which a crash may have kept from the records."""
    decision = markdown.escape(approval.decision)
    for message in approval.messages.filter(purpose=Message.Purpose.ALERT):
        text = f"{message.text}\n\n**{decision}**"
        unsent = Message.objects.filter(pk=message.pk, parts_sent=0, buttons__isnull=False)
        unsent.update(text=text, buttons=None)
        for post in filter(None, [message.post, pressed]):
            enqueue(
                approval.fleet,
                Destination(slack=post["channel"]),
                subject=message.subject,
                text=text if message.buttons else message.text,
                link=message.link,
                purpose=Message.Purpose.NOTICE,
                key=f"decided:{approval.id}:{post['channel']}:{post['ts']}",
                run=approval.run,
                replacing=post,
            )
