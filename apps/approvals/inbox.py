"""Opens, counts and closes approvals. What follows from a decision is the engine's."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from apps.accounts.audit import Actor
from apps.approvals.models import Approval
from apps.core import clock
from apps.core.text import digest, storable
from apps.fleets.models import Fleet
from apps.runs import spans
from apps.runs.locking import assert_locked
from apps.runs.models import Run, ToolCall
from apps.traces.records import Kind, new_span_id


@dataclass(frozen=True, kw_only=True)
class Summary:
    customer: Any = None
    cause: str
    amount: Any = None
    recommendation: str


def ask(
    run: Run,
    kind: Approval.Kind,
    summary: Summary,
    *,
    tool: str,
    input: Any,
    below_span: str,
    call: ToolCall | None = None,
    hooks: Sequence[str] = (),
) -> Approval:
    assert_locked(run.fleet_id)
    approval = Approval.objects.create(
        fleet=run.fleet,
        run=run,
        call=call,
        kind=kind,
        tool=tool,
        hooks=list(hooks),
        input=input,
        digest=digest(run.fleet_id, kind, tool, input),
        summary=asdict(summary),
        span_id=new_span_id(),
        parent_span_id=below_span,
        expires_at=clock.now() + run.fleet.spec.limits.approval_timeout,
    )
    _record_span(approval)
    return approval


def close(
    approval: Approval, status: Approval.Status, *, by: Actor | None = None, note: str = "", private_note: str = ""
) -> None:
    assert_locked(approval.fleet_id)
    approval.status, approval.note = status, storable(note)
    if by:
        approval.decided_by, approval.decided_by_account = by.name, by.user
    approval.private_note, approval.decided_at = storable(private_note), clock.now()
    approval.save(update_fields=["status", "decided_by", "decided_by_account", "note", "private_note", "decided_at"])
    _record_span(approval)


def correct(approval: Approval, correction: Any, corrected_input: Any) -> None:
    """The summary follows, or the history would show an amount that nobody approved."""
    approval.correction, approval.corrected_input = correction, corrected_input
    for word in ("customer", "amount") if approval.kind == Approval.Kind.HOOK else ():
        if find_field(word, [approval.input]) != (value := find_field(word, [corrected_input])):
            approval.summary[word] = value
    approval.save(update_fields=["correction", "corrected_input", "summary"])


def find_field(word: str, inputs: list[Any]) -> Any:
    """The first value whose name has this word in it."""
    fields = (field for fields in inputs if isinstance(fields, dict) for field in fields.items())
    return next((value for name, value in fields if word in name.lower()), None)


def count_pending(fleet: Fleet) -> int:
    return fleet.approvals.filter(status=Approval.Status.PENDING).count()


def withdraw_all(run: Run) -> None:
    for approval in run.approvals.filter(status=Approval.Status.PENDING):
        close(approval, Approval.Status.EXPIRED, note="The run ended before anyone decided.")


def _record_span(approval: Approval) -> None:
    attributes = {
        "fleetdash.approval.id": str(approval.id),
        "fleetdash.approval.kind": approval.kind,
        "fleetdash.approval.status": approval.status,
        "fleetdash.approval.decided_by": approval.decided_by or None,
        "fleetdash.approval.corrected": approval.correction is not None or None,
        "fleetdash.approval.note": approval.note or None,
    }
    refused = approval.status in (Approval.Status.REJECTED, Approval.Status.EXPIRED)
    spans.record(
        approval.run,
        Kind.OTHER,
        f"approval {approval.tool}",
        attributes,
        span_id=approval.span_id,
        parent=approval.parent_span_id,
        started_at=approval.created_at,
        running=approval.status == Approval.Status.PENDING,
        error=approval.verdict if refused else "",
    )
