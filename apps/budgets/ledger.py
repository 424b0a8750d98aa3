from dataclasses import asdict
from decimal import Decimal

from django.db.models import F

from apps.budgets.models import Spend
from apps.core import rows
from apps.llm.prices import cost_of
from apps.llm.usage import Usage
from apps.runs.models import Run

TOKENS = F("fresh_input") + F("cache_read") + F("cache_write_5m") + F("cache_write_1h") + F("output")


def charge(run: Run, model: str, usage: Usage, purpose: Spend.Purpose = Spend.Purpose.TURN) -> Decimal | None:
    """Enters one model call in the ledger and returns its cost. A judge's call counts for budgets, not for the run."""
    cost = cost_of(model, usage)
    role_ids = {run.role_id}
    if run.parent_id:
        role_ids |= set(Run.objects.filter(id__in=run.ancestor_ids).values_list("role_id", flat=True))
    entry = Spend(
        fleet_id=run.fleet_id,
        team_id=run.fleet.team_id,
        role_id=run.role_id,
        run=run,
        charged_roles=f"/{'/'.join(map(str, sorted(role_ids)))}/",
        purpose=purpose,
        mode=run.mode,
        model=model[:200],
        cost=cost,
        **asdict(usage),
    )
    rows.insert(entry)
    if purpose != Spend.Purpose.JUDGE:
        run.change(
            input_tokens=run.input_tokens + usage.input,
            output_tokens=run.output_tokens + usage.output,
            cost=None if cost is None or run.cost is None else run.cost + cost,
        )
    return cost
