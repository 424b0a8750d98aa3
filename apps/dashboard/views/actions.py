"""The buttons that many pages share. Each goes back to its page with a message."""

from uuid import UUID

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of
from apps.budgets import enforcement
from apps.core.errors import Invalid
from apps.core.text import storable
from apps.dashboard import access
from apps.dashboard.responses import back, back_with
from apps.engine import controls, delivery, joins, retries, triggers
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.handoffs.models import Handoff
from apps.runs.models import Run
from apps.runs.states import Trigger


@require_POST
def start_run(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    fleet = access.role_for(request, slug, name, Action.RUN).fleet
    text, trial = request.POST.get("input", ""), "trial" in request.POST
    run = triggers.start_run(fleet, name, Trigger.MANUAL, text, actor=actor_of(request), trial=trial)
    message = _("A trial run of {role} is on its way.") if trial else _("A run of {role} is on its way.")
    return _back_from_queuing(request, run, message.format(role=name))


@require_POST
def cancel_run(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = access.run_for(request, run_id, Action.RUN)
    controls.cancel(run, actor=actor_of(request))
    return back_with(request, _("The run of {role} is cancelled.").format(role=run.role))


@require_POST
def retry_run(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = access.run_for(request, run_id, Action.RUN)
    again = triggers.retry(run, actor=actor_of(request))
    return _back_from_queuing(request, again, _("{role} is queued again, with the same input.").format(role=run.role))


@require_POST
def retry_runs(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    try:
        run_ids = [UUID(text) for text in request.POST.get("runs", "").split()]
    except ValueError:
        raise Invalid(_("The list of runs is garbled. Load the page again.")) from None
    return _retry_together(request, fleet, fleet.runs.filter(id__in=run_ids[: triggers.MAX_RETRIED_TOGETHER]))


@require_POST
def retry_branches(request: HttpRequest, slug: str, trace_id: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    return _retry_together(request, fleet, retries.in_chain(fleet, storable(trace_id)))


@require_POST
def cancel_branches(request: HttpRequest, slug: str, trace_id: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug, Action.RUN)
    count = controls.cancel_all(retries.in_chain(fleet, storable(trace_id)), actor=actor_of(request))
    message = ngettext("{count:,} run is cancelled.", "{count:,} runs are cancelled.", count)
    return back_with(request, message.format(count=count))


@require_POST
def start_join(request: HttpRequest, run_id: UUID, name: str) -> HttpResponse:
    run = access.run_for(request, run_id)
    access.role_for(request, run.fleet.slug, name, Action.RUN)
    started = joins.start_without_missing(run, name, actor=actor_of(request))
    return _back_from_queuing(request, started, _("{role} is on its way, with what there is.").format(role=name))


@require_POST
def set_fleet_paused(request: HttpRequest, slug: str, paused: bool) -> HttpResponse:
    fleet = access.fleet_for(request, slug, Action.MANAGE)
    controls.set_fleet_paused(fleet, paused, actor=actor_of(request))
    return back_with(request, _pause_message(slug, paused))


@require_POST
def set_role_paused(request: HttpRequest, slug: str, name: str, paused: bool) -> HttpResponse:
    role = access.role_for(request, slug, name, Action.EDIT_ROLE)
    controls.set_role_paused(role.fleet, name, paused, actor=actor_of(request))
    return back_with(request, _pause_message(name, paused))


@require_POST
def deliver_again(request: HttpRequest, slug: str, handoff_id: UUID) -> HttpResponse:
    handoff = access.handoff_for(request, slug, handoff_id, Action.RUN)
    handoff = delivery.deliver_again(handoff, actor=actor_of(request), anyway="anyway" in request.POST)
    message = _("{contract} now fits its contract, and is {status}.")
    return back_with(request, message.format(contract=handoff.contract, status=handoff.status))


@require_POST
def release_handoff(request: HttpRequest, slug: str, handoff_id: UUID) -> HttpResponse:
    handoff = delivery.release(access.handoff_for(request, slug, handoff_id, Action.RUN), actor=actor_of(request))
    if handoff.status == Handoff.Status.REJECTED:
        message = _("{contract} no longer fits its contract. {problems}")
        messages.error(request, message.format(contract=handoff.contract, problems=handoff.problems))
        return back(request)
    return back_with(request, _("{contract} is {status}.").format(contract=handoff.contract, status=handoff.status))


def _retry_together(request: HttpRequest, fleet: Fleet, runs: QuerySet[Run]) -> HttpResponse:
    """A role's owner retries that role's runs."""
    if not (roles := access.runnable_roles(request, fleet)):
        access.enter(request, fleet, Action.RUN)
    run_ids = triggers.retryable_ids(runs.filter(role__in=roles))
    queued, skipped = triggers.retry_together(fleet, run_ids, actor=actor_of(request))
    for reason in set(skipped.values()):
        messages.warning(request, _("Not all of them could be retried. {reason}").format(reason=reason))
    if not queued:
        return back_with(request, _("None of these runs is left for you to retry."))
    message = ngettext("{count:,} run is queued again.", "{count:,} runs are queued again.", len(queued))
    return _back_from_queuing(request, queued[0], message.format(count=len(queued)))


def _back_from_queuing(request: HttpRequest, run: Run, if_all_is_well: str) -> HttpResponse:
    fleet, role = run.fleet, run.role.name
    if fleet.is_paused(role):
        message = _("{role} is queued, and starts once {paused} is resumed.")
        messages.warning(request, message.format(role=role, paused=fleet if fleet.paused else role))
    elif block := enforcement.find_block(run):
        messages.warning(request, _("{role} cannot run. {reason}").format(role=role, reason=block.message))
    else:
        return back_with(request, if_all_is_well)
    return back(request)


def _pause_message(name: str, paused: bool) -> str:
    message = _("{name} is paused. New runs wait until you resume it.") if paused else _("{name} is resumed.")
    return message.format(name=name)
