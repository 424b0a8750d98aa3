from collections.abc import Callable
from datetime import date, datetime
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from apps.api.access import fleet_for
from apps.budgets import caps, periods, usage
from apps.budgets.usage import Amount, Line

router = Router()


class SpendQuery(Schema):
    period: Literal[*periods.CHOICES] = periods.DEFAULT  # type: ignore[valid-type]


class AmountOut(Schema):
    calls: int
    calls_without_price: int
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    cost_usd: float | None
    known_cost_usd: float = Field(description="Of the calls with a price. With any other, `cost_usd` is null.")


class ShareOut(AmountOut):
    name: str


class DayOut(AmountOut):
    day: date


class BudgetOut(Schema):
    scope: Literal["role", "fleet", "team", "organisation"]
    name: str | None
    per: str
    unit: Literal["usd", "tokens"]
    limit: float
    used: float


class SpendOut(Schema):
    since: datetime
    until: datetime
    total: AmountOut
    ingested: AmountOut
    period_before: AmountOut
    by_role: list[ShareOut]
    by_model: list[ShareOut]
    by_purpose: list[ShareOut]
    by_day: list[DayOut]
    budgets: list[BudgetOut]


@router.get("/fleets/{fleet}/spend", response=SpendOut)
def get_spend(request: HttpRequest, fleet: str, query: Query[SpendQuery]) -> Any:
    """In the fleet's zone. `ingested` is the part of the total that was spent elsewhere, against no budget."""
    found = fleet_for(request, fleet)
    period = periods.named(query.period, found.zone)
    lines = usage.lines(found, period)
    days = usage.grouped(lines, lambda line: line.day)
    return {
        "since": period.since,
        "until": period.until,
        "total": _amount(usage.total(lines)),
        "ingested": _amount(usage.total(line for line in lines if line.ingested)),
        "period_before": _amount(usage.total(usage.lines(found, period.before))),
        "by_role": _shares(lines, lambda line: line.role),
        "by_model": _shares(lines, lambda line: line.model),
        "by_purpose": _shares(lines, lambda line: line.purpose),
        "by_day": [{"day": day} | _amount(days[day]) for day in sorted(days, reverse=True)],
        "budgets": [_budget(cap) for cap in caps.of_fleet(found)],
    }


def _shares(lines: list[Line], key: Callable[[Line], str]) -> list[dict[str, Any]]:
    return [{"name": name} | _amount(amount) for name, amount in usage.grouped(lines, key).items()]


def _amount(amount: Amount) -> dict[str, Any]:
    return {
        "calls": amount.calls,
        "calls_without_price": amount.unpriced_calls,
        "input_tokens": amount.input,
        "cached_input_tokens": amount.cached,
        "output_tokens": amount.output,
        "cost_usd": None if amount.unpriced_calls else amount.known_cost,
        "known_cost_usd": amount.known_cost,
    }


def _budget(cap: caps.Cap) -> dict[str, Any]:
    return {
        "scope": cap.scope,
        "name": cap.holder or None,
        "per": cap.budget.per,
        "unit": "usd" if cap.in_dollars else "tokens",
        "limit": cap.limit,
        "used": cap.used,
    }
