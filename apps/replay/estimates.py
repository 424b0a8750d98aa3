"""What a replay is likely to cost: what the runs from the change onwards cost the first time."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, fields
from decimal import Decimal
from uuid import UUID

from apps.budgets.models import Spend
from apps.llm.prices import cost_of
from apps.llm.usage import Usage
from apps.replay import originals
from apps.runs.models import Run

_COUNTS = [field.name for field in fields(Usage)]


@dataclass(frozen=True)
class Estimate:
    roles: list[str]  # that may ask the model again, in the chain's order
    calls: list[tuple[str, str, int, Usage]]  # by role and model: how many, and what one used

    def cost(self, role: str = "", model: str = "") -> Decimal | None:
        """With another model for one role. None if a price is unknown."""
        costs = []
        for own_role, own_model, count, usage in self.calls:
            each = cost_of(model if model and own_role == role else own_model, usage)
            costs.append(None if each is None else count * each)
        return total(costs)


def total(costs: Collection[Decimal | None]) -> Decimal | None:
    return None if None in costs else sum(filter(None, costs), Decimal())


def after_change(any_run: Run, *, roles: Collection[str] = (), runs: Collection[UUID] = ()) -> Estimate:
    """For a change to these roles, or to something in these runs."""
    chain = originals.chain_of(any_run)
    names = dict(chain.values_list("id", "role__name"))
    reaches: defaultdict[UUID, set[UUID]] = defaultdict(set)
    for run_id, caller, producer in chain.values_list("id", "parent", "received_handoffs__producer_run"):
        if caller:
            reaches[run_id].add(caller)
            reaches[caller].add(run_id)
        if producer:
            reaches[producer].add(run_id)
    order = list(names)
    for join in chain.filter(join__isnull=False).values_list("id", flat=True):  # after an empty list, none handed to it
        for earlier in order[: order.index(join)]:
            reaches[earlier].add(join)
    affected = {run_id for run_id, name in names.items() if name in roles or run_id in runs}
    fresh = set(affected)
    while fresh := {later for run_id in fresh for later in reaches[run_id]} - affected:
        affected |= fresh

    alike: defaultdict[tuple[str, str], list[list[int]]] = defaultdict(list)
    for run_id, model, *counts in Spend.objects.filter(run__in=chain).values_list("run", "model", *_COUNTS):
        if run_id in affected:
            alike[names[run_id], model].append(counts)
    return Estimate(
        list(dict.fromkeys(name for run_id, name in names.items() if run_id in affected)),
        [(role, model, len(calls), _average(calls)) for (role, model), calls in alike.items()],
    )


def after_cure(run: Run, good: Run | None) -> Decimal | None:
    """A chain that broke early spent little, so one that went well may be the better guide."""
    guides = [after_change(run, runs=[run.id])] + ([after_change(good, roles=[run.role.name])] if good else [])
    costs = [guide.cost() for guide in guides]
    return None if None in costs else max(cost or Decimal() for cost in costs)


def _average(calls: list[list[int]]) -> Usage:
    """A sum would be priced as one very long request."""
    return Usage(*(round(sum(counts) / len(calls)) for counts in zip(*calls, strict=True)))
