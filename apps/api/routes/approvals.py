from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from ninja import Query, Router, Schema

from apps.api.access import actor, fleet_for, parse_id, token_of
from apps.api.lists import Listing, Paging, listing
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
    summary: SummaryOut
    payloads_expired: bool
    note: str
    decided_by: str
    created_at: datetime
    expires_at: datetime


class DecisionIn(Schema):
    decision: Literal["approve", "reject"]
    note: str | None = None


class ApprovalFilter(Paging):
    status: Approval.Status | None = None


@router.get("/fleets/{fleet}/approvals", response=Listing[ApprovalOut])
def list_approvals(request: HttpRequest, fleet: str, query: Query[ApprovalFilter]) -> Any:
    approvals = fleet_for(request, fleet).approvals.all()
    return listing(approvals.filter(status=query.status) if query.status else approvals, "-created_at", query)


@router.post("/approvals/{approval_id}", response=ApprovalOut)
def decide_approval(request: HttpRequest, approval_id: str, body: DecisionIn) -> Any:
    """409 once it is decided or has expired."""
    visible = Approval.objects.filter(fleet__in=permissions.visible_fleets(token_of(request)))
    approval = visible.filter(id=parse_id(approval_id)).first()
    if approval is None:
        raise NotFound(f"There is no approval {approval_id}.")
    permissions.require(token_of(request), Action.DECIDE, approval.fleet)
    return decisions.decide(approval, approve=body.decision == "approve", note=body.note or "", actor=actor(request))
