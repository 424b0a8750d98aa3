"""Erasing a text, and deleting a chain or the fleet. The text is only ever in a POST's body, never in an address."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of
from apps.core.errors import Invalid
from apps.dashboard import access
from apps.dashboard.pager import paginate
from apps.erasure import chains, erasures, findings, fleets, needle
from apps.erasure.models import Erasure
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.traces import reading

LISTED_RUNS = 10


@sensitive_post_parameters("text")
def erasing(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug, Action.MANAGE)
    context: dict[str, Any] = {"text": request.POST.get("text", ""), "limits": needle}
    if request.method == "POST":
        try:
            search = erasures.start(fleet, context["text"], dry_run=True, actor=actor_of(request))
            return redirect("dashboard:erasure", slug, search.pk)
        except Invalid as problem:
            context["problem"] = str(problem)
    page = paginate(request, fleet.erasures.all())
    context |= {"page": page, "rows": [(erasure, erasures.progress_of(erasure)) for erasure in page]}
    return render(request, "dashboard/erasing/page.html", context, status=400 if "problem" in context else 200)


@never_cache
def erasure(request: HttpRequest, slug: str, erasure_id: UUID) -> HttpResponse:
    shown = _erasure_for(request, slug, erasure_id)
    progress, awaits_a_decision = erasures.progress_of(shown), shown.status == Erasure.Status.FOUND
    runs = shown.fleet.runs.filter(pk__in=progress.run_ids).select_related("role").defer("input", "output")
    context = {
        "erasure": shown,
        "progress": progress,
        "has_ended": not shown.is_under_way,
        "text": erasures.needle_of(shown).text if awaits_a_decision else "",
        "found": findings.with_excerpts(shown) if awaits_a_decision else findings.counted(progress.found),
        "kept": findings.counted(progress.kept),
        "runs": runs.order_by("-created_at")[:LISTED_RUNS],
        "out_of_reach": findings.OUT_OF_REACH,
    }
    return render(request, "dashboard/erasing/erasure.html", context)


def export(request: HttpRequest, slug: str, erasure_id: UUID) -> StreamingHttpResponse:
    return findings.export(_erasure_for(request, slug, erasure_id), actor=actor_of(request))


@require_POST
def confirm(request: HttpRequest, slug: str, erasure_id: UUID) -> HttpResponse:
    erasures.confirm(_erasure_for(request, slug, erasure_id), actor=actor_of(request))
    return redirect("dashboard:erasure", slug, erasure_id)


@require_POST
def discard(request: HttpRequest, slug: str, erasure_id: UUID) -> HttpResponse:
    erasures.discard(_erasure_for(request, slug, erasure_id))
    messages.success(request, _("The search is discarded. Nothing was changed."))
    return redirect("dashboard:erasing", slug)


def delete_run(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = access.run_for(request, run_id, Action.MANAGE)
    return _delete_chain(request, run.fleet, run.trace_id)


def delete_trace(request: HttpRequest, slug: str, trace_id: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug, Action.MANAGE)
    return _delete_chain(request, fleet, reading.get_trace(fleet.pk, trace_id).trace_id)


def _delete_chain(request: HttpRequest, fleet: Fleet, trace_id: str) -> HttpResponse:
    chain = chains.Chain(fleet, trace_id)
    first = chain.runs.select_related("role").order_by("created_at").first()
    if request.method != "POST":
        chain.require_finished()
        return render(request, "dashboard/erasing/delete_chain.html", {"chain": chain, "first": first})
    chains.delete(fleet, trace_id, actor=actor_of(request))
    messages.success(request, _("The chain is deleted.") if first else _("The trace is deleted."))
    return redirect("dashboard:runs" if first else "dashboard:traces", fleet.slug)


def delete_fleet(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug, Action.MANAGE)
    if request.method == "POST" and request.POST.get("slug", "").strip() == slug:
        fleets.delete(fleet, actor=actor_of(request))
        messages.success(request, _("{fleet} is deleted.").format(fleet=fleet.title))
        return redirect("dashboard:home")
    mistyped = request.method == "POST"
    context = {"mistyped": mistyped, "unfinished": fleet.runs.filter(ended_at=None).count()}
    return render(request, "dashboard/erasing/delete_fleet.html", context, status=400 if mistyped else 200)


def _erasure_for(request: HttpRequest, slug: str, erasure_id: UUID) -> Erasure:
    rows = access.fleet_for(request, slug, Action.MANAGE).erasures.filter(pk=erasure_id)
    return access.first_or_404(rows, _("There is no such erasure. A search is forgotten after an hour."))
