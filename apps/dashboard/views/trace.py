"""The trace page, and the parts of it that load on demand."""

from functools import cache
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.core import clock
from apps.core.errors import Invalid, NotFound
from apps.dashboard import access, live, responses, statuses
from apps.dashboard.explorer import labels, waterfall
from apps.dashboard.explorer.chain import Chain
from apps.dashboard.explorer.pane import Pane
from apps.diagnosis import outcomes
from apps.diagnosis.traces import explain_ingested
from apps.fleets.models import Fleet
from apps.privacy import confidential
from apps.runs.models import Run
from apps.traces import reading
from apps.traces.models import Trace


def run(request: HttpRequest, run_id: UUID) -> HttpResponse:
    found = access.run_for(request, run_id)
    try:
        its_trace = reading.get_trace(found.fleet_id, found.trace_id)
    except NotFound:
        return render(request, "dashboard/trace/expired.html", {"run": found})
    return _page(request, found.fleet, its_trace, found.span_id)


def trace(request: HttpRequest, slug: str, trace_id: str, span_id: str = "") -> HttpResponse:
    return _page(request, *_find(request, slug, trace_id), span_id.lower())


def pane(request: HttpRequest, slug: str, trace_id: str, span_id: str) -> HttpResponse:
    return render(request, "dashboard/trace/pane.html", _about_span(request, slug, trace_id, span_id))


def attributes(request: HttpRequest, slug: str, trace_id: str, span_id: str) -> HttpResponse:
    return render(request, "dashboard/trace/attributes.html", _about_span(request, slug, trace_id, span_id))


def earlier_messages(request: HttpRequest, slug: str, trace_id: str, span_id: str) -> HttpResponse:
    context, before = _about_span(request, slug, trace_id, span_id), request.GET.get("before", "")
    if not (before.isdecimal() and len(before) < 19):
        raise Invalid(_("`before` is not a position that this conversation gave out."))
    context["transcript"] = context["pane"].transcript(int(before))
    return render(request, "dashboard/trace/transcript.html", context)


def download(request: HttpRequest, slug: str, trace_id: str, span_id: str, part: str) -> HttpResponse:
    found = Pane(_find(request, slug, trace_id)[1], span_id)
    confidential.require_readable(found.span)
    return responses.download(found.whole(part), f"{found.span.span_id}-{part}")


def otlp(request: HttpRequest, slug: str, trace_id: str) -> HttpResponse:
    from apps.traces.otlp.export import trace_as_json

    fleet, found = _find(request, slug, trace_id)
    return responses.download(trace_as_json(fleet.pk, found.trace_id), f"trace-{found.trace_id}")


def _find(request: HttpRequest, slug: str, trace_id: str) -> tuple[Fleet, Trace]:
    fleet = access.fleet_for(request, slug)
    return fleet, reading.get_trace(fleet.pk, trace_id)


def _about(request: HttpRequest, fleet: Fleet, shown: Trace) -> dict[str, Any]:
    return {
        "trace": shown,
        "base": reverse("dashboard:trace", args=[fleet.slug, shown.trace_id]),
        "runnable": cache(lambda: access.runnable_roles(request, fleet)),
    }


def _about_span(request: HttpRequest, slug: str, trace_id: str, span_id: str) -> dict[str, Any]:
    fleet, found = _find(request, slug, trace_id)
    return _about(request, fleet, found) | {"pane": Pane(found, span_id)}


def _page(request: HttpRequest, fleet: Fleet, shown: Trace, span_id: str) -> HttpResponse:
    """A poll draws only the region that is asking."""
    chain, view, region = Chain.of(shown), waterfall.View(request.GET), live.polled_region(request)
    context = _about(request, fleet, shown)
    context |= {"chain": chain, "view": view, "ended": chain.has_ended}
    if region == "waterfall":
        context["waterfall"] = waterfall.build(shown, view, span_id)
        return render(request, "dashboard/trace/waterfall.html", context)

    context |= _verdict(fleet, chain)
    context["duration"] = (clock.now() if shown.running_count else shown.ended_at) - shown.started_at
    context["cancellable"] = next((run for run in chain.top_level_runs if not run.is_finished), None)
    if region == "summary":
        return render(request, "dashboard/trace/summary.html", context)

    selected = span_id or context["cause_span_id"] or shown.root_span_id
    drawn = context["waterfall"] = waterfall.build(shown, view, selected)
    try:
        context["pane"] = Pane(shown, drawn.selected)
    except NotFound:  # the rest of the trace is still worth showing
        context["unknown_span"] = span_id
    return render(request, "dashboard/trace/page.html", context, status=404 if context.get("unknown_span") else 200)


def _verdict(fleet: Fleet, chain: Chain) -> dict[str, Any]:
    """What Why says of the trace, and the span and the top-level run in which its first cause lies."""
    found = outcomes.of_trace(fleet, chain.runs[0].id) if chain.runs else explain_ingested(chain.trace)
    look = statuses.of_outcome(found)
    if not chain.runs and not found.causes:
        look = labels.HAD_ERRORS if chain.trace.error_count else labels.look_of_trace(chain.trace)
    # A cause may also lie in another chain, whose write to memory this one missed.
    runs = {run.id: run for run in chain.top_level_runs}
    cause = next((it for it in found.causes if it.span_id and (not it.run or it.run.root_id in runs)), None)
    run = runs[cause.run.root_id] if cause and cause.run else found.run
    retry = Run.objects.filter(retry_of=run).order_by("created_at").last() if run else None
    span_id = cause.span_id if cause else ""
    return {"diagnosis": found, "look": look, "cause_span_id": span_id, "cause_run": run, "retried_as": retry}
