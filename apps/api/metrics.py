"""Prometheus metrics, for the fleets that the token may see.

They are gauges read from the database, so every web process gives the same answer, and none scans history.
"""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import Count, Min, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from apps.api.access import token_of
from apps.api.app import with_token
from apps.approvals import inbox
from apps.budgets import caps
from apps.budgets.ledger import TOKENS
from apps.budgets.models import Spend
from apps.core import clock
from apps.diagnosis import verdicts
from apps.engine.models import Process
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.outbox.models import Message
from apps.runs.models import Run
from apps.runs.states import UNFINISHED, Status

GAUGES = {
    "processes_alive": ("Workers and schedulers that have reported lately.", ["kind"]),
    "slots": ("The fleet's max_parallel_runs.", ["fleet"]),
    "runs_unfinished": ("Runs that are queued, running or waiting.", ["fleet", "status"]),
    "queue_oldest_seconds": ("How long the oldest run that has not started has been queued.", ["fleet"]),
    "runs_last_day": ("Finished runs that were triggered in the last 24 hours.", ["fleet", "role", "status"]),
    "tokens_last_day": ("Tokens used in the last 24 hours.", ["fleet", "role"]),
    "cost_usd_last_day": ("Known cost in the last 24 hours.", ["fleet", "role"]),
    "budget_used_ratio": ("The share of a budget that is used; 1 is all.", ["fleet", "budget"]),
    "approvals_pending": ("Questions that wait for a person.", ["fleet"]),
    "outbox_pending": ("Messages that are not sent yet.", ["fleet"]),
    "outcome_state": ("1 for the state that an outcome is in.", ["fleet", "outcome", "state"]),
}

Sample = tuple[str, tuple[str, ...], Any]


@require_GET
@with_token
def metrics(request: HttpRequest) -> HttpResponse:
    registry, token = CollectorRegistry(), token_of(request)
    gauges = {name: Gauge(f"fleetdash_{name}", *about, registry=registry) for name, about in GAUGES.items()}
    for kind in Process.Kind:
        gauges["processes_alive"].labels(kind).set(Process.objects.alive(kind).count())
    for fleet in permissions.visible_fleets(token):
        permissions.require(token, Action.VIEW, fleet)
        for name, labels, value in _samples(fleet):
            gauges[name].labels(fleet.slug, *labels).set(float(value or 0))
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)


def _samples(fleet: Fleet) -> Iterator[Sample]:
    now = clock.now()
    day_ago = now - timedelta(days=1)
    yield "slots", (), fleet.spec.limits.max_parallel_runs
    unfinished = dict(_count(fleet.runs.filter(status__in=UNFINISHED, replay=None), "status"))
    for status in UNFINISHED:
        yield "runs_unfinished", (status,), unfinished.get(status)
    oldest = fleet.runs.filter(status=Status.QUEUED, started_at=None, replay=None).aggregate(at=Min("created_at"))["at"]
    yield "queue_oldest_seconds", (), (now - (oldest or now)).total_seconds()
    finished = fleet.runs.filter(created_at__gte=day_ago, ended_at__isnull=False, replay=None)
    for role, status, count in _count(finished, "role__name", "status"):
        yield "runs_last_day", (role, status), count
    spend = Spend.objects.filter(fleet=fleet, at__gte=day_ago).values_list("role__name")
    for role, tokens, cost in spend.annotate(tokens=Sum(TOKENS), usd=Sum("cost")):
        yield "tokens_last_day", (role,), tokens
        yield "cost_usd_last_day", (role,), cost
    for cap in caps.of_fleet(fleet):
        yield "budget_used_ratio", (str(cap),), cap.used / cap.limit if cap.limit else 1
    yield "approvals_pending", (), inbox.count_pending(fleet)
    yield "outbox_pending", (), fleet.messages.filter(status=Message.Status.PENDING).count()
    for outcome in verdicts.of_fleet(fleet):
        yield "outcome_state", (outcome.name, outcome.state.value), 1


def _count(runs: QuerySet[Run], *by: str) -> list[Any]:
    return list(runs.values_list(*by).annotate(count=Count("*")).order_by())
