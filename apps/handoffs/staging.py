"""A hand-off's life inside its producer's run."""

from typing import Any

from django.db.models import QuerySet

from apps.core.text import as_text
from apps.handoffs import contracts
from apps.handoffs.models import Handoff
from apps.runs.locking import assert_locked
from apps.runs.models import Run
from apps.traces.records import new_span_id

Status = Handoff.Status


def validate_or_reject(run: Run, contract_name: str, payload: Any, *, below_span: str) -> Handoff:
    """A judged hand-off. One that breaks the contract is kept as rejected; one that fits is not stored yet."""
    handoff = Handoff(
        fleet=run.fleet,
        contract=run.fleet.contracts.get(name=contract_name),
        producer_run=run,
        holder=run,
        span_id=new_span_id(),
        parent_span_id=below_span,
    )
    set_payload(handoff, payload)
    if not contracts.validate(handoff):
        contracts.save(handoff, Status.REJECTED)
    return handoff


def stage(handoff: Handoff, payload: Any) -> None:
    """A second payload for the same contract replaces the first, so that a consumer never starts twice."""
    assert_locked(handoff.fleet_id)
    for earlier in handoff.producer_run.handoffs.filter(contract=handoff.contract, status=Status.STAGED):
        contracts.save(earlier, Status.ROLLED_BACK)
    set_payload(handoff, payload)
    contracts.save(handoff, Status.STAGED)


def staged_for(run: Run) -> QuerySet[Handoff]:
    return Handoff.objects.filter(holder=run, status=Status.STAGED).select_related("contract").order_by("created_at")


def pass_to_caller(run: Run, caller: Run) -> None:
    assert_locked(run.fleet_id)
    staged_for(run).update(holder=caller)


def roll_back(run: Run) -> None:
    assert_locked(run.fleet_id)
    for handoff in staged_for(run):
        contracts.save(handoff, Status.ROLLED_BACK)


def set_payload(handoff: Handoff, payload: Any) -> None:
    handoff.payload = payload
    handoff.item_count = contracts.count_items(payload)
    handoff.size = len(as_text(payload))
