"""What follows when a person decides an approval, or nobody does in time."""

from apps.accounts import audit
from apps.accounts.audit import SYSTEM, Actor
from apps.approvals import inbox
from apps.approvals.models import Approval
from apps.core import clock
from apps.core.errors import Conflict, Invalid
from apps.engine import delivery, joins, suspension
from apps.engine.dispatch import dispatch
from apps.runs.locking import locked_fleet
from apps.runs.states import Status as RunStatus

Status = Approval.Status

MAX_NOTE_CHARACTERS = 10_000


def decide(approval: Approval, *, approve: bool, actor: Actor, note: str = "", private_note: str = "") -> Approval:
    for field, text in (("note", note), ("private note", private_note)):
        if len(text) > MAX_NOTE_CHARACTERS:
            raise Invalid(f"{field}: it has {len(text):,} characters, and may have {MAX_NOTE_CHARACTERS:,}.")
    if approval.expires_at <= clock.now():
        expire(approval)
    with locked_fleet(approval.fleet) as fleet:
        approval = fleet.approvals.get(pk=approval.pk)
        if approval.status != Status.PENDING:
            raise Conflict(f"This approval is {approval.status} already.")
        _settle(approval, Status.APPROVED if approve else Status.REJECTED, actor, note, private_note)
    return approval


def expire(approval: Approval) -> None:
    with locked_fleet(approval.fleet) as fleet:
        if pending := fleet.approvals.filter(pk=approval.pk, status=Status.PENDING).first():
            _settle(pending, Status.EXPIRED, SYSTEM, "")


def _settle(approval: Approval, status: Status, actor: Actor, note: str, private_note: str = "") -> None:
    fleet, run = approval.fleet, approval.run
    inbox.close(approval, status, by=actor, note=note, private_note=private_note)
    audit.record(
        actor, "approval.decide", fleet=fleet.slug, subject=str(approval.id), before="pending", after=status, note=note
    )
    if approval.call_id:
        run.calls.filter(pk=approval.call_id).update(ready=True)
        if run.status == RunStatus.WAITING:
            suspension.requeue(run)
    elif status == Status.APPROVED:
        delivery.deliver(fleet.handoffs.get(approval=approval))
    else:
        delivery.refuse(fleet.handoffs.get(approval=approval), approval.verdict)
    if not approval.call_id:
        joins.review(run)
    dispatch(fleet)
