"""The inbox of questions that agents and rules put to a person."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of
from apps.approvals.models import Approval
from apps.core.errors import Conflict, Invalid
from apps.core.text import clip
from apps.dashboard import access, responses
from apps.dashboard.pager import paginate
from apps.engine import decisions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action

PAGE_SIZE = 20


def approvals(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    rows = fleet.approvals.select_related("run__role", "handoff").defer("run__input", "run__output", "handoff__payload")
    pending = rows.filter(status=Approval.Status.PENDING)
    context = {
        "pending": paginate(request, pending, ("created_at", "pk"), size=PAGE_SIZE, parameter="after"),
        "history": paginate(request, rows.exclude(status=Approval.Status.PENDING), size=PAGE_SIZE),
        "note_limit": decisions.MAX_NOTE_CHARACTERS,
    }
    return render(request, "dashboard/approvals/page.html", context)


@require_POST
def decide(request: HttpRequest, slug: str, approval_id: UUID) -> HttpResponse:
    approval = _approval(access.fleet_for(request, slug, Action.DECIDE), approval_id)
    decision, note = request.POST.get("decision"), request.POST.get("note", "").strip()
    if decision not in ("approve", "reject"):
        raise Invalid(_("Choose Approve or Reject."))
    try:
        approval = decisions.decide(approval, approve=decision == "approve", actor=actor_of(request), note=note)
    except Conflict:
        approval.refresh_from_db()
        message = _("This has already been decided. {verdict}")
        if note:
            message = _("This has already been decided. {verdict} Your note was not saved: {note}")
        messages.warning(request, message.format(verdict=clip(approval.verdict, 300), note=clip(note, 500)))
        return responses.back(request)
    message = _("You approved {tool}.") if decision == "approve" else _("You rejected {tool}.")
    return responses.back_with(request, message.format(tool=approval.tool))


def download(request: HttpRequest, slug: str, approval_id: UUID) -> HttpResponse:
    approval = _approval(access.fleet_for(request, slug), approval_id)
    return responses.download({"summary": approval.summary, "input": approval.input}, f"approval-{approval.id}")


def _approval(fleet: Fleet, approval_id: UUID) -> Approval:
    found = fleet.approvals.filter(id=approval_id)
    return access.first_or_404(found, _("{fleet} has no such approval.").format(fleet=fleet))
