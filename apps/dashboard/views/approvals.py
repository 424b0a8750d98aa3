"""The inbox of questions that agents and rules put to a person."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of, user_of
from apps.approvals import approvers
from apps.approvals.models import Approval
from apps.core import clock
from apps.core.errors import Conflict, Invalid, NotFound
from apps.core.text import as_text, clip, storable
from apps.dashboard import access, approval_cards, payload_tables, responses
from apps.dashboard.approval_cards import Card
from apps.dashboard.correction_form import FieldsForm, JsonForm
from apps.dashboard.pager import paginate
from apps.dashboard.unchanged import skipped_while_unchanged
from apps.engine import corrections, decisions
from apps.fleets import permissions
from apps.fleets.permissions import Action
from apps.privacy import confidential

PAGE_SIZE = 20
DECIDED_STAY = timedelta(hours=1)
DECIDED_SHOWN = 60


@skipped_while_unchanged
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
    requests = paginate(request, rows.filter(in_place), ("created_at", "pk"), size=size, parameter="after")
    context = {
        "requests": requests,
        "cards": _cards(request, requests.rows),
        "history": paginate(request, rows.exclude(in_place), size=PAGE_SIZE),
        "here": f"{request.path}?{query.urlencode()}",
        "note_limit": decisions.MAX_NOTE_CHARACTERS,
    }
    return render(request, "dashboard/approvals/page.html", context)


@skipped_while_unchanged
def approval(request: HttpRequest, slug: str, approval_id: UUID) -> HttpResponse:
    found = _approval_for(request, slug, approval_id, Action.VIEW)
    context = {"card": _cards(request, [found], items=payload_tables.MAX_ROWS)[0], "here": request.path}
    return render(request, "dashboard/approvals/one.html", context | _about(found))


@require_POST
def decide(request: HttpRequest, slug: str, approval_id: UUID) -> HttpResponse:
    approval = _approval_for(request, slug, approval_id, Action.DECIDE)
    decision = request.POST.get("decision")
    if decision not in ("approve", "reject"):
        raise Invalid(_("Choose Approve or Reject."))
    _decide(request, approval, approve=decision == "approve")
    return responses.back(request)


def correct(request: HttpRequest, slug: str, approval_id: UUID) -> HttpResponse:
    approval = _approval_for(request, slug, approval_id, Action.DECIDE)
    page = reverse("dashboard:approval", args=[slug, approval_id])
    if approval.status != Approval.Status.PENDING:
        _say_that_it_is_decided(request, approval)
        return redirect(page)
    if not approval.can_be_corrected:
        messages.warning(request, _("This request can be approved or rejected, but not corrected."))
        return redirect(page)
    asked, data = corrections.Request(approval), request.POST if request.method == "POST" else None
    if "open" in request.POST:  # from the approval's own form, which brings the notes along
        data = None
    fits = FieldsForm.fits(asked.written, asked.schema)
    form: JsonForm | FieldsForm = JsonForm(data, asked.written)
    if fits and "json" not in request.GET:
        form = FieldsForm(data, asked.written, asked.schema, start=request.POST.get("start", ""))
    try:
        if "switch" in request.POST:
            form = _other_form(form, asked)
        elif form.is_valid():
            _decide(request, approval, approve=True, input=form.corrected)
            return redirect(page)
    except Invalid as error:
        form.add_error(None, str(error))
    context = {
        "card": _cards(request, [approval])[0],
        "form": form,
        "as_json": isinstance(form, JsonForm),
        "is_unsaved": data is not None or any(_notes(request).values()),
        "fits": fits,
        "is_rewritten": asked.written != approval.input,
        "page": page,
    }
    return render(request, "dashboard/approvals/correct.html", context | _about(approval))


def _other_form(form: JsonForm | FieldsForm, asked: corrections.Request) -> JsonForm | FieldsForm:
    """With what was typed into this one. If that cannot be read, this one stays, and says why."""
    if isinstance(form, FieldsForm):
        return JsonForm(None, form.corrected) if form.is_readable else form
    return FieldsForm(None, asked.written, asked.schema, start=form.data["json"]) if form.is_valid() else form


def download(request: HttpRequest, slug: str, approval_id: UUID) -> HttpResponse:
    approval = _approval_for(request, slug, approval_id, Action.VIEW)
    confidential.require_readable(approval)
    whole = {"summary": approval.summary, "input": approval.input}
    if approval.correction is not None:
        whole["corrected_input"] = approval.corrected_input
    return responses.download(whole, f"approval-{approval.id}")


def _approval_for(request: HttpRequest, slug: str, approval_id: UUID, action: Action) -> Approval:
    """A named approver who has no other access gets a page without `fleet`, and so with no way into it."""
    found = Approval.objects.select_related("fleet", "run__role").filter(fleet__slug=storable(slug), id=approval_id)
    approval, user = found.first(), user_of(request)
    if approval and approvers.is_named(user, approval):
        if permissions.allowed(user, approval.fleet):
            access.enter(request, approval.fleet)
        timezone.activate(approval.fleet.zone)
        confidential.enter(approval.fleet)
        confidential.admit(approval.run_id)
        return approval
    fleet = access.fleet_for(request, slug, action)
    if approval is None:
        raise NotFound(_("{fleet} has no such approval.").format(fleet=fleet))
    return approval


def _cards(request: HttpRequest, approvals: list[Approval], **options: int) -> list[Card]:
    is_owner = access.context(request).get("can", {}).get("decide", False)
    return approval_cards.cards(approvals, user_of(request), is_owner=is_owner, **options)


def _about(approval: Approval) -> dict[str, object]:
    return {"approval": approval, "note_limit": decisions.MAX_NOTE_CHARACTERS}


def _decide(request: HttpRequest, approval: Approval, *, approve: bool, input: Any = None) -> None:
    try:
        decided = decisions.decide(approval, approve=approve, actor=actor_of(request), input=input, **_notes(request))
    except Conflict:
        approval.refresh_from_db()
        _say_that_it_is_decided(request, approval)
        return
    message = _("You approved {subject}.") if approve else _("You rejected {subject}.")
    if decided.correction is None:
        messages.success(request, message.format(subject=_subject(approval)))
    else:
        messages.success(request, _("You corrected and approved {tool}.").format(tool=approval.tool))


def _say_that_it_is_decided(request: HttpRequest, approval: Approval) -> None:
    message = _("{subject} has already been decided. {verdict}")
    if typed := clip(" / ".join(filter(None, _notes(request).values())), 500):
        message = _("{subject} has already been decided. {verdict} Your note was not saved: {note}")
    verdict = clip(approval.verdict, 300)
    messages.warning(request, message.format(subject=_subject(approval), verdict=verdict, note=typed))


def _notes(request: HttpRequest) -> dict[str, str]:
    return {name: request.POST.get(name, "").strip() for name in ("note", "private_note")}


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
