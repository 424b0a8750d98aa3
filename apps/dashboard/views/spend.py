from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.budgets import periods, usage
from apps.budgets.usage import Line
from apps.core.errors import Invalid
from apps.dashboard import access, filtering, responses
from apps.dashboard.spend import breakdown, budgets, chart, reuse
from apps.fleets.checks import model_choice
from apps.fleets.models import Fleet
from apps.runs.models import Run

SHOWN_REPEATS = 50
COSTLIEST_RUNS = 3
_COLUMNS = (
    "day role model source calls input_tokens cached_input_tokens output_tokens cost_usd calls_without_price purpose"
)


def spend(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    choice = filtering.choice(request, "period", periods.CHOICES) or periods.DEFAULT
    period = periods.named(choice, fleet.zone)
    lines, lines_before = usage.lines(fleet, period), usage.lines(fleet, period.before)
    total, total_before = usage.total(lines), usage.total(lines_before)
    fetches = reuse.fetches(fleet, period.since, period.until)
    reads = reuse.memory_reads(fleet, period.since, period.until)
    context = {
        "choices": periods.CHOICES.items(),
        "choice": choice,
        "period": period,
        "total": total,
        "total_before": total_before,
        "change": breakdown.change(total, total_before),
        "models": usage.unpriced_models(lines) | {model for _where, model in model_choice.named(fleet.spec)},
        "ingested": usage.total(line for line in lines if line.ingested),
        "chart": chart.by_role_and_day(lines, period.days),
        "budgets": budgets.gauges(fleet),
        "run_budgets": [budget for budget in fleet.spec.budgets if budget.per == "run"],
        "costliest": _costliest_runs(fleet, period),
        "by_role": breakdown.by_role(lines, lines_before),
        "by_purpose": breakdown.by_purpose(lines, lines_before),
        "by_model": breakdown.by_model(lines, lines_before),
        "by_day": sorted(usage.grouped(lines, lambda line: line.day).items(), reverse=True),
        "fetches": fetches,
        "repeats": fetches.repeats[:SHOWN_REPEATS],
        "reads": reads,
        "served": sum(row["served"] for row in reads),
        "shared": sum(row["shared"] for row in reads),
    }
    return render(request, "dashboard/spend/page.html", context)


def spend_csv(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    choice = request.GET.get("period") or periods.DEFAULT
    if choice not in periods.CHOICES:
        raise Invalid(_("The period must be one of {choices}.").format(choices=", ".join(periods.CHOICES)))
    period = periods.named(choice, fleet.zone)
    rows = [_COLUMNS.split(), *map(_cells, usage.lines(fleet, period))]
    return responses.spreadsheet(rows, f"{fleet.slug}-spend-{period.days[0]}-to-{period.days[-1]}")


def _cells(line: Line) -> list[Any]:
    used, source = line.amount, "ingested" if line.ingested else "own"
    counts = [used.calls, used.input, used.cached, used.output]
    cost = "" if used.cost is None else float(used.cost)
    return [line.day, line.role, line.model, source, *counts, cost, used.unpriced_calls, line.purpose]


def _costliest_runs(fleet: Fleet, period: periods.Period) -> list[Run]:
    runs = fleet.runs.filter(created_at__gte=period.since, created_at__lt=period.until, cost__gt=0)
    return list(runs.select_related("role").defer("input", "output").order_by("-cost")[:COSTLIEST_RUNS])
