"""Following words through a chain, and the way from a figure to its span."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from apps.core.text import storable
from apps.dashboard import access
from apps.diagnosis import topics
from apps.provenance.inquiries import inquire


def follow(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run, text = access.run_for(request, run_id), storable(request.GET.get("text", ""))
    inquiry = inquire(run, text)
    is_a_question = not inquiry.is_known and text.rstrip().endswith("?")
    if is_a_question and (asked := topics.topics(run.fleet.spec, text)):
        _topic, inquiry = topics.look_into(run, asked)
    return render(request, "dashboard/sources/followed.html", {"inquiry": inquiry})


def run_span(request: HttpRequest, run_id: UUID, span_id: str) -> HttpResponse:
    """A figure may come from an earlier chain, so only its run knows the trace."""
    run = access.run_for(request, run_id)
    return redirect("dashboard:span", run.fleet.slug, run.trace_id, span_id)
