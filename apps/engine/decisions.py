"""What follows when a person decides an approval, or nobody does in time."""

from typing import Any

from apps.accounts import audit
from apps.accounts.audit import SYSTEM, Actor
from apps.approvals import inbox
from apps.approvals.models import Approval
from apps.core import clock
from apps.core.errors import Conflict, Invalid
from apps.engine import corrections, delivery, joins, suspension
from apps.engine.corrections import Correction
from apps.engine.dispatch import dispatch
from apps.fleets.merge import same
from apps.fleets.models import Fleet
from apps.outbox import queueing
from apps.runs.locking import locked_fleet
from apps.runs.states import Status as RunStatus

Status = Approval.Status

MAX_NOTE_CHARACTERS = 10_000


def decide(
    approval: Approval, *, approve: bool, actor: Actor, note: str = "", private_note: str = "", input: Any = None
) -> Approval:
    """`input` is the corrected call or payload. If that is refused, the approval stays pending."""
    for field, text in (("note", note), ("private note", private_note)):
        if len(text) > MAX_NOTE_CHARACTERS:
            raise Invalid(f"{field}: it has {len(text):,} characters, and may have {MAX_NOTE_CHARACTERS:,}.")
    if approval.expires_at <= clock.now():
        expire(approval)
    correction = _checked(_still_pending(approval.fleet, approval), input, approve) if input is not None else None
    with locked_fleet(approval.fleet) as fleet:
        approval = _still_pending(fleet, approval)
        _settle(approval, Status.APPROVED if approve else Status.REJECTED, actor, note, private_note, correction)
    return approval


def _still_pending(fleet: Fleet, approval: Approval) -> Approval:
    approval = fleet.approvals.get(pk=approval.pk)
    if approval.status != Status.PENDING:
        raise Conflict(f"This approval is {approval.status} already.")
    return approval


def _checked(approval: Approval, input: Any, approve: bool) -> Correction | None:
    if same(input, approval.input):
        return None
    if not approve:
        raise Invalid("input: a correction goes with approve, and this rejects.")
    return corrections.Request(approval).check(input)


def expire(approval: Approval) -> None:
    with locked_fleet(approval.fleet) as fleet:
        if pending := fleet.approvals.filter(pk=approval.pk, status=Status.PENDING).first():
            _settle(pending, Status.EXPIRED, SYSTEM, "")


def _settle(
    approval: Approval,
    status: Status,
    actor: Actor,
    note: str,
    private_note: str = "",
    correction: Correction | None = None,
) -> None:
    fleet, run = approval.fleet, approval.run
    if correction:
        inbox.correct(approval, correction.written, correction.input)
    inbox.close(approval, status, by=actor, note=note, private_note=private_note)
    after = "corrected and approved" if correction else status
    subject = f"{approval.tool} ({approval.id})"  # the entry outlives the approval
    audit.record(actor, "approval.decide", fleet=fleet.slug, subject=subject, before="pending", after=after, note=note)
    if approval.kind == Approval.Kind.DELIVERY:
        if status == Status.APPROVED:
            queueing.release(approval.answers)
        else:
            queueing.withhold(approval.answers, approval.verdict)
        return
    if approval.call_id:
        run.calls.filter(pk=approval.call_id).update(ready=True)
        if run.status == RunStatus.WAITING:
            suspension.requeue(run)
    elif correction:
        corrections.hand_over(fleet.handoffs.get(approval=approval), correction)
    elif status == Status.APPROVED:
        delivery.deliver(fleet.handoffs.get(approval=approval))
    else:
        delivery.refuse(fleet.handoffs.get(approval=approval), approval.verdict)
    if not approval.call_id:
        joins.review(run)
    dispatch(fleet)
