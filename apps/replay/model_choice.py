"""The models that a role could use: their prices, and what each would cost and has scored on the tests."""

from dataclasses import dataclass
from decimal import Decimal

from apps.evals.models import Trial
from apps.fleets.checks.model_choice import suggestions
from apps.fleets.models import Role
from apps.llm.prices import cost_of
from apps.llm.usage import Usage
from apps.replay import drafts, estimates
from apps.replay.drafts import Tried
from apps.replay.estimates import Estimate

_SHORT_REQUEST = 1000  # tokens. Some models charge more for a long one


@dataclass(frozen=True)
class Choice:
    model: str
    input_price: Decimal | None  # for a million tokens
    output_price: Decimal | None
    cost: Decimal | None  # of the replays that were asked about


def choices(role: str, named: list[str], replays: list[Estimate]) -> list[Choice]:
    """The cheapest first. The named ones are always among them."""
    found = [
        Choice(
            model,
            _price(model, Usage(fresh_input=_SHORT_REQUEST)),
            _price(model, Usage(output=_SHORT_REQUEST)),
            estimates.total([estimate.cost(role, model) for estimate in replays]),
        )
        for model in dict.fromkeys(filter(None, [*named, *suggestions()]))
    ]
    return sorted(found, key=lambda choice: (choice.output_price is None, choice.output_price or 0))


def tried_models(role: Role) -> dict[str, tuple[Trial, Tried]]:
    """The newest trial of each model, among those that changed nothing else in the role's current version."""
    assert role.current
    newest = {}
    for trial in role.trials.filter(base=role.current).select_related("draft").order_by("created_at"):
        if trial.draft.spec.model_copy(update={"model": role.current.spec.model}) == role.current.spec:
            newest[trial.draft.spec.model] = trial
    return {model: (trial, drafts.tried(trial)) for model, trial in newest.items()}


def _price(model: str, usage: Usage) -> Decimal | None:
    cost = cost_of(model, usage)
    return None if cost is None else cost * (1_000_000 // _SHORT_REQUEST)
