"""A fleet's runs, and the traces that were sent to it."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.dashboard import access, statuses
from apps.dashboard.explorer import labels, listing
from apps.dashboard.pager import paginate
from apps.engine import triggers
from apps.runs.models import Run
from apps.runs.states import FAILURES
from apps.traces import reading

OBSERVED_ROLES = 30


def runs(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    filters = listing.RunFilters(request.GET, fleet)
    found = listing.find(fleet, filters)
    passing, stopped_at = listing.runs(fleet, filters, found)
    page, matches = paginate(request, passing), found.by("run_id")
    errors = listing.first_errors(page.rows) | listing.complaints(page.rows, filters)
    runnable = access.runnable_roles(request, fleet)
    failed = _to_retry_together(filters, passing, page.rows, runnable)
    context = {
        "filters": filters,
        "found": found,
        "page": page,
        "failed_count": len(failed),
        "failed_ids": " ".join(run_id.hex for run_id in failed),
        "rows": [(run, statuses.of_run(run), errors.get(run.id), matches.get(run.id)) for run in page],
        "stopped_at": stopped_at,
        "runnable": runnable,
    }
    return render(request, "dashboard/runs/page.html", context)


def _to_retry_together(
    filters: listing.RunFilters, passing: QuerySet[Run], shown: list[Run], roles: Collection[int]
) -> list[UUID]:
    """The failed runs on this page, or on every page if the list is of failed runs."""
    failed = [run.id for run in shown if run.status in FAILURES]
    if len(failed) < 2:
        return []
    runs = passing if filters.get("status") in FAILURES else passing.filter(id__in=failed)
    return triggers.retryable_ids(runs.filter(role__in=roles))


def ingested_traces(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    filters = listing.TraceFilters(request.GET)
    found = listing.find(fleet, filters)
    page = paginate(request, listing.ingested_traces(fleet, filters, found), ("-started_at", "-pk"))
    matches = found.by("trace_id")
    context = {
        "filters": filters,
        "found": found,
        "page": page,
        "rows": [(trace, labels.look_of_trace(trace), matches.get(trace.trace_id)) for trace in page],
        "observed": reading.observed_roles(fleet.pk, limit=OBSERVED_ROLES),
    }
    return render(request, "dashboard/runs/ingested.html", context)
