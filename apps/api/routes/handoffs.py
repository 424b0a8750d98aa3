from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from apps.api.access import actor, fleet_for, parse_id
from apps.api.lists import Listing, Paging, listing
from apps.core.errors import NotFound
from apps.engine import delivery
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.handoffs.models import Handoff
from apps.runs.models import Run

router = Router()


class ViolationOut(Schema):
    field: str
    message: str


class HandoffOut(Schema):
    id: UUID
    contract: str
    contract_version: int
    status: Handoff.Status
    payload: Any
    payloads_expired: bool
    errors: list[ViolationOut]
    producer_run_id: UUID
    consumer_run_id: UUID | None = Field(description="The first of consumer_run_ids.")
    consumer_run_ids: list[UUID]
    release_at: datetime | None
    created_at: datetime


class HandoffFilter(Paging):
    status: Handoff.Status | None = None


@router.get("/fleets/{fleet}/handoffs", response=Listing[HandoffOut])
def list_handoffs(request: HttpRequest, fleet: str, query: Query[HandoffFilter]) -> Any:
    handoffs = _handoffs(fleet_for(request, fleet)).filter(producer_run__replay=None)
    handoffs = handoffs.filter(status=query.status) if query.status else handoffs
    return listing(handoffs, "-created_at", query, lambda page: [_describe(handoff) for handoff in page])


@router.post("/fleets/{fleet}/handoffs/{handoff_id}/deliver", response=HandoffOut)
def deliver_handoff(request: HttpRequest, fleet: str, handoff_id: str, anyway: bool = False) -> Any:
    """Delivers a rejected payload again, or releases one that is held for its time.

    It takes `anyway` if a newer run with the same input has handed over since.
    """
    handoffs = _handoffs(fleet_for(request, fleet, Action.RUN)).filter(id=parse_id(handoff_id))
    handoff = handoffs.first()
    if handoff is None:
        raise NotFound(f"{fleet} has no hand-off {handoff_id}.")
    if handoff.status == Handoff.Status.HELD:
        delivery.release(handoff, actor=actor(request))
    else:
        delivery.deliver_again(handoff, actor=actor(request), anyway=anyway)
    return _describe(handoffs.get())


def _handoffs(fleet: Fleet) -> QuerySet[Handoff]:
    consumers = Prefetch("consumer_runs", Run.objects.only("id").order_by("created_at"))
    return fleet.handoffs.select_related("contract", "contract_version").prefetch_related(consumers)


def _describe(handoff: Handoff) -> dict[str, Any]:
    consumer_ids = [run.id for run in handoff.consumer_runs.all()]
    plain = ("id", "status", "payload", "payloads_expired", "errors", "producer_run_id", "release_at", "created_at")
    return {name: getattr(handoff, name) for name in plain} | {
        "contract": handoff.contract.name,
        "contract_version": handoff.contract_version.number,
        "consumer_run_id": consumer_ids[0] if consumer_ids else None,
        "consumer_run_ids": consumer_ids,
    }
