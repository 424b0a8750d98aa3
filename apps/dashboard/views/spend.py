from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.core.errors import Invalid
from apps.dashboard import access, formats, responses
from apps.dashboard.spend import budgets, chart, periods, reuse, usage
from apps.dashboard.spend.usage import Amount, Line
from apps.fleets.models import Fleet
from apps.runs.models import Run

MOST_ROWS = 50
DEAREST_RUNS = 3
_COLUMNS = "day role model source calls input_tokens cached_input_tokens output_tokens cost_usd calls_without_price"


def spend(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    asked = request.GET.get("period") or periods.DEFAULT
    choice = asked if asked in periods.CHOICES else periods.DEFAULT
    period = periods.named(choice, fleet.zone)
    lines, lines_before = usage.lines(fleet, period), usage.lines(fleet, period.before)
    total, total_before = usage.total(lines), usage.total(lines_before)
    fetches = reuse.fetches(fleet, period.since, period.until)
    reads = reuse.memory_reads(fleet, period.since, period.until)
    context = {
        "choices": periods.CHOICES.items(),
        "choice": choice,
        "unknown_period": asked != choice,
        "period": period,
        "total": total,
        "total_before": total_before,
        "change": _change(total, total_before),
        "ingested": usage.total(line for line in lines if line.ingested),
        "chart": chart.by_role_and_day(lines, period.days),
        "budgets": budgets.gauges(fleet),
        "run_budgets": [budget for budget in fleet.spec.budgets if budget.per == "run"],
        "dearest": _dearest_runs(fleet, period),
        "by_role": _compared(lines, lines_before, lambda line: (line.role, line.ingested)),
        "by_model": _compared(lines, lines_before, lambda line: (line.model, False)),
        "by_day": sorted(usage.grouped(lines, lambda line: line.day).items(), reverse=True),
        "fetches": fetches,
        "repeats": fetches.repeats[:MOST_ROWS],
        "reads": reads,
        "served": sum(row["served"] for row in reads),
        "shared": sum(row["shared"] for row in reads),
    }
    return render(request, "dashboard/spend/page.html", context)


def spend_csv(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    choice = request.GET.get("period") or periods.DEFAULT
    if choice not in periods.CHOICES:
        raise Invalid(f"The period must be one of {', '.join(periods.CHOICES)}.")
    period = periods.named(choice, fleet.zone)
    rows = [_COLUMNS.split(), *map(_cells, usage.lines(fleet, period))]
    return responses.spreadsheet(rows, f"{fleet.slug}-spend-{period.days[0]}-to-{period.days[-1]}")


def _cells(line: Line) -> list[Any]:
    used, source = line.amount, "ingested" if line.ingested else "own"
    counts = [used.calls, used.input, used.cached, used.output]
    cost = "" if used.cost is None else float(used.cost)
    return [line.day, line.role, line.model, source, *counts, cost, used.unpriced_calls]


def _dearest_runs(fleet: Fleet, period: periods.Period) -> list[Run]:
    runs = fleet.runs.filter(created_at__gte=period.since, created_at__lt=period.until, cost__gt=0)
    return list(runs.select_related("role").defer("input", "output").order_by("-cost")[:DEAREST_RUNS])


def _compared(lines: list[Line], lines_before: list[Line], key: Callable[[Line], tuple[str, bool]]) -> dict[str, Any]:
    now, before, whole = usage.grouped(lines, key), usage.grouped(lines_before, key), usage.total(lines).known_cost
    rows = []
    for name, ingested in now | before:
        amount, earlier = now.get((name, ingested), Amount()), before.get((name, ingested), Amount())
        share = f"{amount.known_cost / (whole or 1):.1%}"
        change = _change(amount, earlier)
        rows.append(
            {"name": name, "ingested": ingested, "amount": amount, "before": earlier, "share": share, "change": change}
        )
    return {"rows": rows[:MOST_ROWS], "left_out": max(0, len(rows) - MOST_ROWS)}


def _change(now: Amount, before: Amount) -> str:
    """Nothing when either cost is not wholly known, or there is none to compare with."""
    if now.unpriced_calls or before.unpriced_calls or not before.known_cost:
        return ""
    change = round(now.known_cost / before.known_cost - 1, 2)
    if change >= 9:
        return f"{change + 1:,.0f}×"
    return f"{'−' if change < 0 else '+' if change else '±'}{formats.percent(abs(change))}"
