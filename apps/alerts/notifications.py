"""Who is notified of an incident, and when."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.utils.translation import gettext as _

from apps.accounts import rules
from apps.accounts.models import User
from apps.alerts import approval_posts
from apps.alerts.models import Incident, Notice
from apps.approvals.models import Approval
from apps.background.batches import each
from apps.core import clock
from apps.diagnosis.wording import how_long
from apps.fleets.spec import Destination
from apps.outbox import markdown
from apps.outbox.models import Message
from apps.outbox.queueing import enqueue
from apps.runs.locking import locked_fleet
from apps.runs.models import Run
from apps.vault.connections import Setting

ESCALATE_AFTER = timedelta(hours=2)
BATCH = 50

Capacity = Notice.Capacity


def send_alerts(incident: Incident, *, administrators_too: bool = False, approval: Approval | None = None) -> None:
    fleet = incident.fleet
    owner, backup = _active(fleet.owner), _active(fleet.backup_owner)
    _notify(incident, owner, Capacity.OWNER)
    absence = ""
    if not owner:
        absence = _("{fleet} has no owner").format(fleet=fleet)
    elif owner.is_away:
        absence = _("{owner} is away").format(owner=owner)
    if absence:
        _notify(incident, backup, Capacity.BACKUP, absence)
    if incident.kind == Incident.Kind.SCORE and incident.role:
        _notify(incident, _active(incident.role.owner), Capacity.ROLE_OWNER)
    if administrators_too or not owner or (absence and (not backup or backup.is_away)):
        for user in User.objects.filter(is_superuser=True, is_active=True).order_by("id"):
            _notify(incident, user, Capacity.ADMINISTRATOR, absence or _("the budget is shared between fleets"))
    for destination in fleet.spec.alerts:
        if approval and destination.slack and approval_posts.can_be_decided_in_slack(approval):
            _post_with_buttons(incident, destination, approval)
        else:
            _send(incident, destination)
    if incident.kind != Incident.Kind.QUIET:  # a quiet week needs nobody to act
        incident.escalate_at = clock.now() + ESCALATE_AFTER
        incident.save(update_fields=["escalate_at"])


def remind(incident: Incident) -> None:
    """As if it were new: an acknowledgement was for the last time, and who is away may have changed."""
    incident.reminders += 1
    incident.acknowledged_at, incident.acknowledged_by, incident.acknowledged_by_account = None, "", None
    incident.save(update_fields=["reminders", "acknowledged_at", "acknowledged_by", "acknowledged_by_account"])
    incident.notices.all().delete()
    send_alerts(incident)


def notify_approvers(incident: Incident, approval: Approval, people: list[User]) -> None:
    """Their link opens this approval alone, since they may have no other access to the fleet."""
    for user in filter(_active, people):
        _notice, new = incident.notices.get_or_create(user=user, defaults={"capacity": Capacity.APPROVER})
        if new and Setting.MAIL_SERVER.is_set:
            footer = _("You are notified as {capacity}.").format(capacity=Capacity.APPROVER.label)
            if user.is_invited and rules.passwords_work():
                footer = _("You are named as its approver. To get a password, say at the sign-in that you forgot it.")
            _send(incident, Destination(email=user.email), [footer], link=approval_posts.page_of(approval))


def notify_requester(run: Run) -> None:
    """Notifies whoever asked in Slack that a person must decide first. Only they see it: a mention gets one reply."""
    requester = run.reply_to or {}
    if requester.get("user") and not run.is_finished:
        enqueue(
            run.fleet,
            Destination(slack=requester["slack"]),
            # Slack would not show it in an empty thread.
            thread="" if requester["begins_thread"] else requester["thread"],
            only_for=requester["user"],
            subject=_("{role} is waiting").format(role=run.role),
            text=_("A person has to decide before I can go on. I will answer in the thread once they have."),
            purpose=Message.Purpose.NOTICE,
            key=f"waiting:{run.id}",
            run=run,
        )


def escalate_overdue() -> None:
    overdue = Incident.objects.filter(closed_at=None, escalate_at__lte=clock.now())
    each(overdue.select_related("fleet").order_by("escalate_at")[:BATCH], _escalate)


def _escalate(incident: Incident) -> None:
    with locked_fleet(incident.fleet) as fleet:
        still_due = fleet.incidents.filter(pk=incident.pk, closed_at=None, escalate_at__isnull=False)
        if still_due.update(escalate_at=None):
            why = _("nobody has acknowledged it for {length}").format(length=how_long(ESCALATE_AFTER))
            _notify(incident, _active(fleet.backup_owner), Capacity.BACKUP, why)


def _active(user: User | None) -> User | None:
    return user if user and user.is_active else None


def _notify(incident: Incident, user: User | None, capacity: Capacity, why: str = "") -> None:
    if user is None:
        return
    _notice, new = incident.notices.get_or_create(user=user, defaults={"capacity": capacity})
    if new and Setting.MAIL_SERVER.is_set:  # without a mail server, the Alerts page says that nothing is mailed
        footer = _("You are notified as {capacity}, because {why}.") if why else _("You are notified as {capacity}.")
        _send(incident, Destination(email=user.email), [footer.format(capacity=capacity.label, why=why)])


def _post_with_buttons(incident: Incident, destination: Destination, approval: Approval) -> None:
    details, link = approval_posts.details(approval), approval_posts.page_of(approval)
    approval.messages.add(_send(incident, destination, details, link=link, buttons=approval_posts.buttons(approval)))


def _send(
    incident: Incident,
    destination: Destination,
    footer: Sequence[str] = (),
    *,
    link: str = "",
    buttons: list[dict[str, Any]] | None = None,
) -> Message:
    """An address that is both an owner's and a destination gets one mail."""
    address = destination.email.lower() if destination.email else destination.slack or destination.webhook
    reminder = f":{incident.reminders}" if incident.reminders else ""
    message = enqueue(
        incident.fleet,
        destination,
        subject=f"{incident.fleet}: {incident.title}",
        text="\n\n".join(markdown.escape(part) for part in [*incident.text.split("\n"), *footer] if part),
        link=link or incident.link,
        buttons=buttons,
        purpose=Message.Purpose.ALERT,
        key=f"alert:{incident.id}:{address}{reminder}",
        run=incident.run,
    )
    incident.messages.add(message)
    return message
