"""One run against another: by default, its role's last good one."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.dashboard import access
from apps.dashboard.explorer import comparison
from apps.runs.models import Run


def compare(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run, wanted = access.run_for(request, run_id), request.GET.get("with", "").strip()
    chosen = _named(run, wanted)
    other = chosen or comparison.last_good_run(run)
    context = {
        "run": run,
        "other": other,
        "is_default": chosen is None,
        "unknown": wanted if chosen is None else "",
        "candidates": comparison.candidates(run, other),
        "comparison": comparison.Comparison(other, run) if other else None,
    }
    return render(request, "dashboard/compare/page.html", context)


def _named(run: Run, run_id: str) -> Run | None:
    try:
        return run.fleet.runs.filter(id=UUID(run_id)).first()
    except ValueError:
        return None
