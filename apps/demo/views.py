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
from apps.fleets.permissions import Action, fleet_for
from apps.runs.models import Run

LAST_ANSWERED = "demo_last_answered"


@require_POST
def break_something(request: HttpRequest) -> HttpResponse:
    user, fault = _visitor(request), faults.named(request.POST.get("fault", ""))
    fleet = fleet_for(user, Action.MANAGE, fault.fleet)
    run = faults.plant(fleet, fault.name, actor=Actor.of(user))
    messages.info(request, "The fault is planted. Watch the fleet run: when it has finished, the answer opens.")
    return redirect(reverse("dashboard:overview", args=[fleet.slug], query={"broke": str(run.id)}))


@require_POST
def fix(request: HttpRequest) -> HttpResponse:
    user, slug = _visitor(request), request.POST.get("fleet", samples.WATCHLIST)
    if slug not in samples.FIRST_RUNS:
        raise Http404
    fleet = fleet_for(user, Action.MANAGE, slug)
    faults.fix(fleet, actor=Actor.of(user))
    samples.start(fleet, Actor.of(user))
    messages.success(request, "Everything is fixed, and the fleet is running again.")
    return redirect("dashboard:overview", fleet.slug)


@require_GET
def follow(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """Polled while the broken chain runs. Once that has ended, it leads to the diagnosis."""
    user = _visitor(request)
    run = get_object_or_404(Run.objects.select_related("role", "fleet"), id=run_id, fleet__slug__in=samples.FIRST_RUNS)
    fleet = fleet_for(user, Action.VIEW, run.fleet.slug)
    if fleet.runs.filter(trace_id=run.trace_id, followed_up=False).exists():  # which finds the silent faults
        return HttpResponse(status=204)
    request.session[LAST_ANSWERED] = str(run.id)  # or the Back button would lead here again
    outcome = next(iter(fleet.spec.outcomes), None)
    if outcome and run.role.name != samples.RESPONDER:
        return HttpResponseClientRedirect(reverse("dashboard:why", args=[fleet.slug], query={"outcome": outcome}))
    return HttpResponseClientRedirect(reverse("dashboard:run_why", args=[run.id]))


def _visitor(request: HttpRequest) -> User:
    if not stage.has_world() or not isinstance(request.user, User):
        raise Http404
    return request.user
