"""One run against another: by default, its role's last good one."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.dashboard import access, typed_ids
from apps.dashboard.explorer import comparison
from apps.privacy import confidential
from apps.runs.models import Run


def compare(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run, wanted = access.run_for(request, run_id), request.GET.get("with", "").strip()
    named = _named(run, wanted)
    chosen = named[0] if len(named) == 1 else None
    other = chosen or comparison.last_good_run(run)
    confidential.require_readable(run, other)  # two placeholders would look the same
    context = {
        "run": run,
        "other": other,
        "is_default": chosen is None,
        "unknown": wanted if chosen is None else "",
        "is_ambiguous": len(named) > 1,
        "candidates": comparison.candidates(run, other),
        "comparison": comparison.Comparison(other, run) if other else None,
    }
    return render(request, "dashboard/compare/page.html", context)


def _named(run: Run, text: str) -> list[Run]:
    """Two at most, which is enough to know that the text is ambiguous."""
    ids = typed_ids.id_range(text)
    return list(typed_ids.runs_within(ids, [run.fleet_id])[:2]) if ids else []
