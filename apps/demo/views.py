"""The "Break something" panel. Outside the demo these pages do not exist."""

from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.demo import faults, samples, stage
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action, fleet_for

LAST_ANSWERED = "demo_last_answered"


@require_POST
def break_something(request: HttpRequest) -> HttpResponse:
    fleet, actor = _watchlist(request, Action.MANAGE)
    run = faults.plant(fleet, request.POST.get("fault", ""), actor=actor)
    messages.info(request, "The fault is planted. Watch the fleet run: when it has finished, the answer opens.")
    return redirect(reverse("dashboard:overview", args=[fleet.slug], query={"broke": str(run.id)}))


@require_POST
def fix(request: HttpRequest) -> HttpResponse:
    fleet, actor = _watchlist(request, Action.MANAGE)
    faults.fix(fleet, actor=actor)
    faults.scan(fleet, actor)
    messages.success(request, "Everything is fixed, and the scan is running again.")
    return redirect("dashboard:overview", fleet.slug)


@require_GET
def follow(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """Polled while the broken chain runs. Once that has ended, it leads to the diagnosis."""
    fleet, _ = _watchlist(request, Action.VIEW)
    run = get_object_or_404(fleet.runs.select_related("role"), id=run_id)
    if fleet.runs.filter(trace_id=run.trace_id, ended_at=None).exists():
        return HttpResponse(status=204)
    request.session[LAST_ANSWERED] = str(run.id)  # or the Back button would lead here again
    if run.role.name == samples.SCAN:
        return HttpResponseClientRedirect(reverse("dashboard:why", args=[fleet.slug], query={"outcome": "briefing"}))
    return HttpResponseClientRedirect(reverse("dashboard:run_why", args=[run.id]))


def _watchlist(request: HttpRequest, action: Action) -> tuple[Fleet, Actor]:
    if not stage.has_world() or not isinstance(request.user, User):
        raise Http404
    return fleet_for(request.user, action, samples.WATCHLIST), Actor.of(request.user)
