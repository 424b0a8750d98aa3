from collections import Counter
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from apps.approvals import inbox
from apps.budgets import periods, usage
from apps.budgets.caps import period_start
from apps.core import clock
from apps.dashboard import access, filtering, formats, statuses
from apps.dashboard.overview import activity, current_state, timeline
from apps.dashboard.overview.fleet_map import FleetMap
from apps.dashboard.spend import budgets, chart, reuse
from apps.dashboard.unchanged import skipped_while_unchanged
from apps.diagnosis import topology, verdicts
from apps.engine.models import Process
from apps.evals import scores
from apps.fleets.models import Fleet
from apps.runs.states import Status
from apps.traces import reading

SPEND_DAYS = 14


@skipped_while_unchanged
def overview(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    states, current = current_state.roles(fleet), verdicts.of_fleet(fleet)
    has_evals = any(role.evals for role in fleet.spec.roles.values())
    fleet_map = FleetMap(fleet, states, current, scores.for_fleet(fleet) if has_evals else {})
    context = {
        "banners": statuses.worst_first(current),
        "drawings": fleet_map.drawings(),
        "flows": fleet_map.flows,
        "timeline": timeline.Timeline(fleet, filtering.choice(request, "window", timeline.WINDOWS)),
        "windows": timeline.WINDOWS.items(),
        "activity": activity.recent(fleet),
        "waiting": inbox.count_pending(fleet),
        "last_trace_ago": lambda: _last_trace_ago(fleet),
        "startable": _startable_roles(request, fleet),
    }
    return render(request, "dashboard/overview/page.html", context | _load(fleet, states) | _spend(fleet))


def _startable_roles(request: HttpRequest, fleet: Fleet) -> list[str]:
    """The roles that this person may start, first those with which the chain of an outcome begins."""
    spec, runnable = fleet.spec, access.runnable_roles(request, fleet).values()
    chains = [topology.leading_to(spec, outcome.role) for outcome in spec.outcomes.values()]
    beginnings = [name for roles in [*chains, set(spec.roles)] for name in topology.starters(spec, roles)]
    return [name for name in dict.fromkeys([*beginnings, *spec.roles]) if name in runnable]


def _last_trace_ago(fleet: Fleet) -> str:
    trace = reading.ingested_traces(fleet.pk).first()
    return formats.relative(timezone.localtime(trace.ended_at)) if trace else formats.NOTHING


def _load(fleet: Fleet, states: dict[str, current_state.RoleState]) -> dict[str, Any]:
    counts = sum((state.under_way for state in states.values()), Counter[str]())
    queued_since = min((state.queued_since for state in states.values() if state.queued_since), default=None)
    return {
        "running": counts[Status.RUNNING],
        "slot_share": counts[Status.RUNNING] / fleet.spec.limits.max_parallel_runs,
        "queued": counts[Status.QUEUED],
        "longest_wait": queued_since and clock.now() - queued_since,
        "lacks_a_worker": (counts[Status.RUNNING] or counts[Status.QUEUED]) and not Process.objects.has_worker(),
    }


def _spend(fleet: Fleet) -> dict[str, Any]:
    period = periods.last_days(SPEND_DAYS, fleet.zone)
    lines, gauges = usage.lines(fleet, period), budgets.gauges(fleet)
    # Its own budget, unless another is about to stop it.
    pressing = [gauge for gauge in gauges if gauge.tone or gauge.cap.scope == "fleet"]
    return {
        "spend_days": SPEND_DAYS,
        "spent": usage.total(lines),
        "chart": chart.by_role_and_day(lines, period.days),
        "budget": next(iter(pressing), None),
        "fetches": reuse.fetches(fleet, period_start("week", fleet.zone), period.until),
    }
