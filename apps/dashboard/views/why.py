"""The Why page: one sentence, then the chain from cause to symptom."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of, user_of
from apps.core.text import storable
from apps.dashboard import access, filtering, statuses
from apps.dashboard.fixes import Button, Buttons
from apps.dashboard.responses import back_with
from apps.dashboard.unchanged import skipped_while_unchanged
from apps.diagnosis import explain, questions
from apps.diagnosis.causes import Link
from apps.diagnosis.explain import Diagnosis
from apps.diagnosis.traces import explain_trace
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.followup import reviews


@skipped_while_unchanged
def why(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    name, role, question = (storable(request.GET.get(key, "")) for key in ("outcome", "role", "q"))
    chain = filtering.chain(request)
    if name:
        diagnosis = explain.explain_outcome(fleet, name, chain=chain)
    else:
        diagnosis = explain.explain_role(fleet, role) if role else explain.answer(fleet, question)
    return _page(request, fleet, diagnosis, question=question, pinned=chain is not None)


def run_why(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = access.run_for(request, run_id)
    return _page(request, run.fleet, explain.explain_run(run), pinned=True)


@skipped_while_unchanged
def trace_why(request: HttpRequest, slug: str, trace_id: str) -> HttpResponse:
    fleet, trace_id = access.fleet_for(request, slug), storable(trace_id).lower()
    return _page(request, fleet, explain_trace(fleet, trace_id), trace_id=trace_id)


@require_POST
def dismiss(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run, from_now_on = access.run_for(request, run_id, Action.EDIT_ROLE), "from_now_on" in request.POST
    reviews.dismiss(run, request.POST.get("code", ""), from_now_on=from_now_on, actor=actor_of(request))
    message = _("It is dismissed for the {role} from now on.") if from_now_on else _("It is dismissed for this run.")
    return back_with(request, message.format(role=run.role))


@require_POST
def restore(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = access.run_for(request, run_id, Action.EDIT_ROLE)
    reviews.restore(run, request.POST.get("code", ""), actor=actor_of(request))
    return back_with(request, _("It counts as a suspect again."))


def _page(request: HttpRequest, fleet: Fleet, diagnosis: Diagnosis, **context: Any) -> HttpResponse:
    buttons, root = Buttons(user_of(request), fleet), next(iter(diagnosis.causes), None)
    rerun = diagnosis.rerun
    fixed, being_fixed = bool(rerun and rerun.fixed), bool(rerun and rerun.under_way)
    offered: set[str] = set()

    def offer(remedies: list[Link]) -> list[Button]:
        """Each only where it first appears, and none while pressing it would do the work twice."""
        new = {button.url: button for button in buttons.of(remedies) if button.url not in offered}
        offered.update(new)
        return [] if fixed or being_fixed else list(new.values())

    context |= {
        "diagnosis": diagnosis,
        "look": statuses.FIXED if fixed else statuses.of_outcome(diagnosis),
        "root": root,
        "remedies": offer(root.remedies if root else diagnosis.remedies),
        "steps": [(step, buttons.of(step.evidence), offer(step.remedies)) for step in diagnosis.steps],
        "changes": [(change, buttons.of([change.link] if change.link else [])) for change in diagnosis.changes],
        "incidental": [(cause, buttons.of(cause.evidence)) for cause in diagnosis.incidental],
        "may_dismiss": _roles_to_dismiss_for(request, fleet, diagnosis),
        "permalink": request.build_absolute_uri(_permalink(request, fleet, diagnosis)),
        "settled": not (
            diagnosis.under_way or being_fixed or (diagnosis.held_answer and diagnosis.held_answer.is_waiting)
        ),
        "findings": _findings(diagnosis),
        "longest_question": questions.MAX_QUESTION_CHARACTERS,
    }
    return render(request, "dashboard/why/page.html", context)


def _findings(diagnosis: Diagnosis) -> tuple[object, ...]:
    """What a reader must not take from a page that has been open for long. The times may lag."""
    runs = [run and run.id for run in (diagnosis.start, diagnosis.run)]
    since = diagnosis.rerun and (diagnosis.rerun.fixed or diagnosis.rerun.run.id)
    return runs, since, diagnosis.state, diagnosis.verdict, [cause.code for cause in diagnosis.causes]


def _roles_to_dismiss_for(request: HttpRequest, fleet: Fleet, diagnosis: Diagnosis) -> set[str]:
    if not (diagnosis.dismissed or any(cause.suspect for cause in diagnosis.causes)):
        return set()
    return set(permissions.editable_roles(user_of(request)).filter(fleet=fleet).values_list("name", flat=True))


def _permalink(request: HttpRequest, fleet: Fleet, diagnosis: Diagnosis) -> str:
    """It leads to this answer next week too, when the same question gets another."""
    if diagnosis.outcome and diagnosis.start and diagnosis.start != diagnosis.run:
        query = {"outcome": diagnosis.outcome, "chain": str(diagnosis.start.id)}
        return reverse("dashboard:why", args=[fleet.slug], query=query)
    run = diagnosis.run or diagnosis.start
    return reverse("dashboard:run_why", args=[run.id]) if run else request.get_full_path()
