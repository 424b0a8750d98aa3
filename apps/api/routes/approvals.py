from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from apps.api.access import actor, fleet_for, parse_id, token_of
from apps.api.lists import Listing, Paging, listing
from apps.approvals import approvers, duplicates
from apps.approvals.models import Approval
from apps.core.errors import NotFound
from apps.engine import decisions
from apps.fleets import permissions
from apps.fleets.permissions import Action

router = Router()


class SummaryOut(Schema):
    customer: Any
    cause: str
    amount: Any
    recommendation: str


class ApprovalOut(Schema):
    id: UUID
    kind: Approval.Kind
    status: Approval.Status
    run_id: UUID
    tool: str
    input: Any
    corrected_input: Any
    approvers: list[str]
    warning: str | None = Field(description="Set if there is an identical approval.")
    summary: SummaryOut
    payloads_expired: bool
    note: str
    decided_by: str
    created_at: datetime
    expires_at: datetime


class DecisionIn(Schema):
    decision: Literal["approve", "reject"]
    note: str | None = None
    input: Any = None


class ApprovalFilter(Paging):
    status: Approval.Status | None = None


@router.get("/fleets/{fleet}/approvals", response=Listing[ApprovalOut])
def list_approvals(request: HttpRequest, fleet: str, query: Query[ApprovalFilter]) -> Any:
    approvals = fleet_for(request, fleet).approvals.all()
    return listing(approvals.filter(status=query.status) if query.status else approvals, "-created_at", query, _present)


@router.post("/approvals/{approval_id}", response=ApprovalOut)
def decide_approval(request: HttpRequest, approval_id: str, body: DecisionIn) -> Any:
    """`input` corrects the call or payload; 400 if that is refused. 409 once it is decided or has expired."""
    visible = Approval.objects.filter(fleet__in=permissions.visible_fleets(token_of(request)))
    approval = visible.filter(id=parse_id(approval_id)).first()
    if approval is None:
        raise NotFound(f"There is no approval {approval_id}.")
    permissions.require(token_of(request), Action.DECIDE, approval.fleet)
    approve = body.decision == "approve"
    decided = decisions.decide(approval, approve=approve, note=body.note or "", input=body.input, actor=actor(request))
    return _present([decided])[0]


def _present(approvals: list[Approval]) -> list[dict[str, Any]]:
    alike = duplicates.find(approvals)
    return [
        {name: getattr(approval, name) for name in ApprovalOut.model_fields.keys() - {"approvers", "warning"}}
        | {
            "approvers": sorted(approvers.named_for(approval)),
            "warning": alike[approval.pk].warning if approval.pk in alike else None,
        }
        for approval in approvals
    ]
