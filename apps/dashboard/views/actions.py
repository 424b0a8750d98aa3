"""The buttons that many pages share. Each goes back to its page with a message."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of
from apps.core.errors import NotFound
from apps.dashboard import access
from apps.dashboard.responses import back
from apps.engine import controls, delivery, triggers
from apps.fleets.permissions import Action
from apps.handoffs.models import Handoff
from apps.runs.vocabulary import Trigger


@require_POST
def start_run(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    fleet = access.role_for(request, slug, name, Action.RUN).fleet
    text, trial = request.POST.get("input", ""), "trial" in request.POST
    triggers.start_run(fleet, name, Trigger.MANUAL, text, actor=actor_of(request), trial=trial)
    if fleet.is_paused(name):
        messages.warning(request, f"{name} is queued, and starts once {fleet if fleet.paused else name} is resumed.")
        return back(request)
    return _done(request, f"A {'trial ' if trial else ''}run of {name} is on its way.")


@require_POST
def cancel_run(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = access.run_for(request, run_id, Action.RUN)
    controls.cancel(run, actor=actor_of(request))
    return _done(request, f"The run of {run.role} is cancelled.")


@require_POST
def retry_run(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = access.run_for(request, run_id, Action.RUN)
    triggers.retry(run, actor=actor_of(request))
    return _done(request, f"{run.role} is queued again, with the same input.")


@require_POST
def set_fleet_paused(request: HttpRequest, slug: str, paused: bool) -> HttpResponse:
    fleet = access.fleet_for(request, slug, Action.MANAGE)
    controls.set_fleet_paused(fleet, paused, actor=actor_of(request))
    return _done(request, _pause_message(slug, paused))


@require_POST
def set_role_paused(request: HttpRequest, slug: str, name: str, paused: bool) -> HttpResponse:
    role = access.role_for(request, slug, name, Action.EDIT_ROLE)
    controls.set_role_paused(role.fleet, name, paused, actor=actor_of(request))
    return _done(request, _pause_message(name, paused))


@require_POST
def deliver_again(request: HttpRequest, slug: str, handoff_id: UUID) -> HttpResponse:
    handoff = delivery.deliver_again(_handoff(request, slug, handoff_id), actor=actor_of(request))
    return _done(request, f"{handoff.contract} now fits its contract, and is {handoff.status}.")


@require_POST
def release_handoff(request: HttpRequest, slug: str, handoff_id: UUID) -> HttpResponse:
    handoff = delivery.release(_handoff(request, slug, handoff_id), actor=actor_of(request))
    if handoff.status == Handoff.Status.REJECTED:
        messages.error(request, f"{handoff.contract} no longer fits its contract. {handoff.problems}")
        return back(request)
    return _done(request, f"{handoff.contract} is {handoff.status}.")


def _handoff(request: HttpRequest, slug: str, handoff_id: UUID) -> Handoff:
    fleet = access.fleet_for(request, slug, Action.RUN)
    handoff = fleet.handoffs.filter(id=handoff_id).first()
    if handoff is None:
        raise NotFound(f"{fleet} has no such hand-off.")
    return handoff


def _pause_message(name: str, paused: bool) -> str:
    return f"{name} is paused. New runs wait until you resume it." if paused else f"{name} is resumed."


def _done(request: HttpRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    return back(request)
