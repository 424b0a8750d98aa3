"""A fleet's runs, and the traces that were sent to it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.dashboard import access, statuses
from apps.dashboard.explorer import labels, listing
from apps.dashboard.pager import paginate
from apps.traces import reading

OBSERVED_ROLES = 30


def runs(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    filters = listing.RunFilters(request.GET, fleet)
    found = listing.find(fleet, filters)
    passing, stopped_at = listing.runs(fleet, filters, found)
    page, matches = paginate(request, passing), found.by("run_id")
    errors = listing.first_errors(page.rows) | listing.complaints(page.rows, filters)
    context = {
        "filters": filters,
        "found": found,
        "page": page,
        "rows": [(run, statuses.of_run(run), errors.get(run.id), matches.get(run.id)) for run in page],
        "stopped_at": stopped_at,
        "runnable": access.runnable_roles(request, fleet),
    }
    return render(request, "dashboard/runs/page.html", context)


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
