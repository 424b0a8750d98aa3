"""The inbox of questions that agents and rules put to a person."""

from datetime import datetime, timedelta
from uuid import UUID

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of
from apps.approvals.models import Approval
from apps.core import clock
from apps.core.errors import Conflict, Invalid
from apps.core.text import as_text, clip, storable
from apps.dashboard import access, responses
from apps.dashboard.pager import paginate
from apps.engine import decisions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action

PAGE_SIZE = 20
DECIDED_STAY = timedelta(hours=1)
DECIDED_SHOWN = 60


def approvals(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    rows = fleet.approvals.select_related("run__role", "handoff").defer("run__input", "run__output", "handoff__payload")
    opened = _opened_at(request)
    # What is decided while the page is open keeps its place, or the next request's buttons would take it.
    lately = rows.filter(decided_at__gte=max(opened, clock.now() - DECIDED_STAY))
    staying = list(lately.order_by("-decided_at").values_list("pk", flat=True)[:DECIDED_SHOWN])
    in_place = Q(status=Approval.Status.PENDING) | Q(pk__in=staying)
    size = PAGE_SIZE + len(staying)
    query = request.GET.copy()
    query["opened"] = opened.isoformat()
    context = {
        "requests": paginate(request, rows.filter(in_place), ("created_at", "pk"), size=size, parameter="after"),
        "history": paginate(request, rows.exclude(in_place), size=PAGE_SIZE),
        "here": f"{request.path}?{query.urlencode()}",
        "note_limit": decisions.MAX_NOTE_CHARACTERS,
    }
    return render(request, "dashboard/approvals/page.html", context)


@require_POST
def decide(request: HttpRequest, slug: str, approval_id: UUID) -> HttpResponse:
    approval = _approval(access.fleet_for(request, slug, Action.DECIDE), approval_id)
    decision = request.POST.get("decision")
    notes = {name: request.POST.get(name, "").strip() for name in ("note", "private_note")}
    if decision not in ("approve", "reject"):
        raise Invalid(_("Choose Approve or Reject."))
    try:
        approval = decisions.decide(approval, approve=decision == "approve", actor=actor_of(request), **notes)
    except Conflict:
        approval.refresh_from_db()
        message = _("{subject} has already been decided. {verdict}")
        if typed := clip(" / ".join(filter(None, notes.values())), 500):
            message = _("{subject} has already been decided. {verdict} Your note was not saved: {note}")
        verdict = clip(approval.verdict, 300)
        messages.warning(request, message.format(subject=_subject(approval), verdict=verdict, note=typed))
        return responses.back(request)
    message = _("You approved {subject}.") if decision == "approve" else _("You rejected {subject}.")
    return responses.back_with(request, message.format(subject=_subject(approval)))


def download(request: HttpRequest, slug: str, approval_id: UUID) -> HttpResponse:
    approval = _approval(access.fleet_for(request, slug), approval_id)
    return responses.download({"summary": approval.summary, "input": approval.input}, f"approval-{approval.id}")


def _approval(fleet: Fleet, approval_id: UUID) -> Approval:
    found = fleet.approvals.filter(id=approval_id)
    return access.first_or_404(found, _("{fleet} has no such approval.").format(fleet=fleet))


def _opened_at(request: HttpRequest) -> datetime:
    try:
        opened = datetime.fromisoformat(request.GET.get("opened", ""))
    except ValueError:
        return clock.now()
    return opened if opened.tzinfo else clock.now()


def _subject(approval: Approval) -> str:
    """What tells this request from the others for the same tool."""
    values = {name: approval.summary.get(name) for name in ("customer", "amount")}
    known = {name: storable(clip(as_text(value), 80)) for name, value in values.items() if value not in (None, "")}
    wording: dict[tuple[str, ...], str] = {
        ("customer", "amount"): _("{tool} for {customer}, amount {amount}"),
        ("customer",): _("{tool} for {customer}"),
        ("amount",): _("{tool}, amount {amount}"),
        (): "{tool}",
    }
    return wording[tuple(known)].format(tool=approval.tool, **known)
