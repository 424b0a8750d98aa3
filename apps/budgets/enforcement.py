"""Whether a run may spend more."""

from dataclasses import dataclass

from apps.budgets import caps
from apps.llm.prices import WHERE_TO_ENTER, has_price
from apps.runs import spans
from apps.runs.models import Run
from apps.traces.records import Kind

_UNPRICED = " has no known price"


@dataclass(frozen=True)
class Block:
    cap: caps.Cap
    message: str


def find_block(run: Run, model: str | None = None) -> Block | None:
    """The first cap that is spent, or that cannot be kept because the model has no price."""
    model = model or run.role_version.spec.model
    for cap in caps.of_run(run):
        name = str(cap)
        if cap.in_dollars and not has_price(model):
            return Block(cap, f"{model}{_UNPRICED}, so {name} cannot be kept. {WHERE_TO_ENTER}")
        if not cap.limit:
            return Block(cap, f"{name[0].upper()}{name[1:]} allows no spending.")
        if cap.is_spent:
            return Block(cap, f"{name[0].upper()}{name[1:]} is spent: {cap.amount(cap.used)} used.")
    return None


def unpriced_model(message: str) -> str | None:
    """The model whose missing price a block's message is about, if it is about one."""
    model, found, _ = message.partition(_UNPRICED)
    return model if found else None


def record_block(run: Run, block: Block, *, below_span: str | None = None) -> None:
    cap = block.cap
    attributes = {
        "fleetdash.budget.scope": cap.scope,
        "fleetdash.budget.holder": cap.holder or None,
        "fleetdash.budget.per": cap.budget.per,
        "fleetdash.budget.unit": "usd" if cap.in_dollars else "tokens",
        "fleetdash.budget.limit": float(cap.limit),
        "fleetdash.budget.used": float(cap.used),
    }
    spans.record(run, Kind.BUDGET, f"budget: {cap}", attributes, parent=below_span, error=block.message)
