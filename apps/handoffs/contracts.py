"""Holds a payload against its contract, as the contract is now."""

from dataclasses import asdict
from typing import Any

from apps.core import clock
from apps.core.text import clip, storable
from apps.fleets.models import Contract, ContractVersion
from apps.handoffs import free_text, items
from apps.handoffs.models import Handoff
from apps.memory import access
from apps.runs import labels, placeholders, spans
from apps.runs.labels import Label, Sources
from apps.traces.records import Kind
from apps.validation.schemas import Violation, storage_keys, violations


def validate(handoff: Handoff) -> bool:
    """Sets the hand-off's errors and the version that found them, without saving. Returns whether it fits.

    For a payload that does not, it also notes whether the version before would have taken it.
    """
    contract = Contract.objects.select_related("current").get(pk=handoff.contract_id)
    replay = handoff.producer_run.replay
    version = replay.contract_versions.get(contract=contract) if replay else contract.current
    assert version is not None
    broken = violations(version.schema, handoff.payload)
    handoff.fitted_version = _earlier_fit(handoff, version) if broken else None
    broken = broken or items.violations(version.spec, handoff.payload)
    missing = _missing_keys(handoff, version.schema)
    broken += [Violation(field, f"there is no memory entry {clip(key, 100)!r}") for field, key in missing]
    handoff.missing_keys, handoff.judged_at = list(dict.fromkeys(key for _, key in missing)), clock.now()
    if contract.archived and not replay:
        broken = [Violation("", f"The contract {contract} is no longer part of the fleet.")]
    handoff.contract_version, handoff.errors = version, [asdict(violation) for violation in broken]
    return not broken


def _earlier_fit(handoff: Handoff, version: ContractVersion) -> ContractVersion | None:
    # Edits that left the schema alone, such as a new consumer, are passed over.
    earlier = version.contract.versions.filter(draft=False, number__lt=version.number).order_by("-number")[:20]
    before = next((other for other in earlier if other.schema != version.schema), None)
    return before if before and not violations(before.schema, handoff.payload) else None


def _missing_keys(handoff: Handoff, schema: dict[str, Any]) -> list[tuple[str, str]]:
    run = handoff.producer_run
    named = [(field, placeholders.expand(storable(key), run)) for field, key in storage_keys(schema, handoff.payload)]
    return [(field, key) for field, key in named if access.visible(run, key) is None]


def labels_with(handoff: Handoff, payload: Any) -> Sources:
    """What travels with the payload, or the part of it, that a consumer is given."""
    producer = handoff.producer_run
    is_free = Label.UNTRUSTED in producer.labels and free_text.is_in(payload, handoff.contract_version.schema)
    return labels.passed_on(producer, free_text=is_free)


def count_items(payload: Any) -> int | None:
    if isinstance(payload, list):
        return len(payload)
    counts = [count_items(value) for value in payload.values()] if isinstance(payload, dict) else []
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def save(handoff: Handoff, status: Handoff.Status) -> None:
    """Stores the hand-off and brings its span up to date."""
    handoff.status = status
    handoff.save()
    spec = handoff.producer_run.fleet_spec.handoff(handoff.contract.name)
    attributes = {
        "gen_ai.transfer.target.name": ", ".join(spec.consumer) if spec else None,
        "fleetdash.handoff.id": str(handoff.id),
        "fleetdash.handoff.contract": handoff.contract.name,
        "fleetdash.handoff.contract_version": handoff.contract_version.number,
        "fleetdash.handoff.status": status.value,
        "fleetdash.handoff.item_count": handoff.item_count,
        "fleetdash.handoff.left_out": handoff.left_out or None,
        "fleetdash.handoff.errors": handoff.errors or None,
    }
    spans.record(
        handoff.producer_run,
        Kind.HANDOFF,
        f"handoff {handoff.contract.name}",
        attributes,
        span_id=handoff.span_id,
        parent=handoff.parent_span_id,
        started_at=handoff.created_at,
        ended_at=handoff.delivered_at or handoff.created_at,
        error=handoff.problems if status == Handoff.Status.REJECTED else "",
    )
