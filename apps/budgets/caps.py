"""The budgets that bind a run or a fleet, and how much of each is used."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from django.db.models import Func, Q

from apps.budgets.ledger import TOKENS
from apps.budgets.models import SharedBudget, Spend, Total
from apps.core import clock, rows
from apps.fleets.models import Fleet
from apps.fleets.spec import BudgetSpec
from apps.runs.models import Run


@dataclass
class Cap:
    scope: str  # run, role, fleet, team or organisation
    holder: str  # the role's, fleet's or team's name
    budget: BudgetSpec | SharedBudget
    spend: Q  # the rows that count: of the totals in a period, and of the ledger in a run
    since: datetime | None = None

    @property
    def in_dollars(self) -> bool:
        return self.budget.usd is not None

    @property
    def limit(self) -> Decimal:
        return Decimal(str(self.budget.usd if self.in_dollars else self.budget.tokens))

    @cached_property
    def used(self) -> Decimal:
        sql, parameters = _sum_of(self.spend, self.since, self.in_dollars)
        (total,) = rows.first(sql, *parameters) or (0,)
        return round(Decimal(total or 0), 9 if self.in_dollars else 0)  # SQLite adds dollars up as floats

    @property
    def is_spent(self) -> bool:
        return self.used >= self.limit

    def amount(self, value: Decimal) -> str:
        if not self.in_dollars:
            return f"{value:,.0f} tokens"
        return f"${value:,.2f}" if value >= 1 or value == round(value, 2) else f"${value:.4f}"

    def __str__(self) -> str:
        whose = {"fleet": "the fleet", "organisation": "the organisation", "team": f"team {self.holder}"}
        return f"{whose.get(self.scope, self.holder)}'s budget of {self.amount(self.limit)} a {self.budget.per}"


@lru_cache(maxsize=1024)
def _sum_of(spend: Q, since: datetime | None, in_dollars: bool) -> tuple[str, tuple[Any, ...]]:
    """The query is the same at every turn, and building it costs more than running it."""
    counted = Total.since(since, spend) if since else Spend.objects.filter(spend).alias(tokens=TOKENS)
    total = Func("cost" if in_dollars else "tokens", function="SUM")
    return counted.values_list(total).query.sql_with_params()


def period_start(per: str, zone: tzinfo) -> datetime:
    today = clock.now().astimezone(zone).date()
    first = {"day": today, "week": today - timedelta(days=today.weekday()), "month": today.replace(day=1)}[per]
    return datetime.combine(first, time.min, zone).astimezone(UTC)


def of_fleet(fleet: Fleet) -> Iterator[Cap]:
    """Its caps for a period: its roles', its own, its team's and the organisation's."""
    names = [budget.role for budget in fleet.spec.budgets if budget.role and budget.per != "run"]
    return _for_periods(fleet, dict(fleet.roles.filter(name__in=names).values_list("name", "id")) if names else {})


def _for_periods(fleet: Fleet, role_ids: dict[str, int]) -> Iterator[Cap]:
    """Of the roles' caps, only those of these roles."""
    for budget in fleet.spec.budgets:
        if budget.per == "run":
            continue
        since = period_start(budget.per, fleet.zone)
        if not budget.role:
            yield Cap("fleet", fleet.slug, budget, Q(fleet_id=fleet.pk), since)
        elif role_id := role_ids.get(budget.role):
            yield Cap("role", budget.role, budget, Q(fleet_id=fleet.pk, charged_roles__contains=f"/{role_id}/"), since)
    for shared in SharedBudget.objects.raw("SELECT * FROM budgets_sharedbudget"):  # a handful of rows, at every turn
        since = period_start(shared.per, UTC)
        if shared.team_id is None:
            yield Cap("organisation", "", shared, Q(), since)
        elif shared.team_id == fleet.team_id:
            yield Cap("team", str(fleet.team), shared, Q(team_id=shared.team_id), since)


def of_run(run: Run) -> list[Cap]:
    """A sub-agent's use counts for its callers, so their caps bind it too."""
    line = [(run.id, run.role.name, run.role_id)]
    if run.parent_id:
        line += Run.objects.filter(id__in=run.ancestor_ids).values_list("id", "role__name", "role_id")
    roles = {str(run_id): role for run_id, role, _ in line}
    caps = []
    for budget in run.fleet.spec.budgets:
        if budget.per == "run":
            bound = [key for key in roles if roles[key] == budget.role] if budget.role else [str(run.root_id)]
            caps += [Cap("run", roles[run_id], budget, _tree_below(run, run_id)) for run_id in bound]
    return [*caps, *_for_periods(run.fleet, {role: role_id for _, role, role_id in line})]


def _tree_below(run: Run, top_id: str) -> Q:
    if top_id == str(run.root_id):
        return Q(run__root_id=run.root_id)
    tree = Run.objects.filter(root_id=run.root_id).values_list("id", "ancestor_ids")
    return Q(run_id__in=[top_id, *(run_id for run_id, ancestor_ids in tree if top_id in ancestor_ids)])
