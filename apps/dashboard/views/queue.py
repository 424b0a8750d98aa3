"""Who holds the fleet's slots, who waits for them, and what is due next."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from apps.accounts.signed_in import actor_of
from apps.core import clock, cron
from apps.dashboard import access
from apps.dashboard.limits_form import LimitsForm
from apps.engine import queue as fleet_queue
from apps.engine.models import Process, Tick
from apps.fleets import definitions
from apps.fleets.models import Fleet, Schedule
from apps.fleets.permissions import Action
from apps.runs.models import Run, Wait
from apps.runs.states import Status

SHOWN_RUNS = 50
SHOWN_FREE_SLOTS = 6
SHOWN_EVENTS = 10
RECENT_RUNS = 200  # whose waits count as recent
RECENT_TICKS = timedelta(days=14)


@require_http_methods(["GET", "HEAD", "POST"])
def queue(request: HttpRequest, slug: str) -> HttpResponse:
    posted = request.method == "POST"
    fleet = access.fleet_for(request, slug, Action.MANAGE if posted else Action.VIEW)
    form = LimitsForm(request.POST if posted else None, initial=fleet.spec.limits.as_meant())
    if form.is_valid():
        definitions.edit(fleet, form.write_to, actor=actor_of(request))
        messages.success(request, _("The limits are saved."))
        return redirect("dashboard:queue", fleet.slug)
    context = {"form": form, "runnable": access.runnable_roles(request, fleet)}
    return render(request, "dashboard/queue/page.html", context | _runs(fleet) | _processes(fleet))


def _runs(fleet: Fleet) -> dict[str, Any]:
    now = fleet_queue.look(fleet, limit=SHOWN_RUNS)
    waiting = fleet.runs.filter(status=Status.WAITING, replay=None)
    recent = fleet.runs.filter(replay=None).order_by("-created_at").values("id")[:RECENT_RUNS]
    ended = Wait.objects.filter(run__in=recent, ended_at__isnull=False)
    waits = list(ended.select_related("run__role").defer("run__input", "run__output").order_by("-pk")[:SHOWN_EVENTS])
    ids = [*(entry.waits_for for entry in now.queued), *(wait.holder_ids for wait in waits)]
    holders = fleet.runs.select_related("role").defer("input", "output").in_bulk({it for some in ids for it in some})
    slots = fleet.spec.limits.max_parallel_runs
    return {
        "running": now.running,
        "slots": slots,
        "slots_taken": len(now.running) / slots,
        "free_slots": range(min(slots - len(now.running), SHOWN_FREE_SLOTS)),
        "queued": [(entry, _pick(holders, entry.waits_for)) for entry in now.queued],
        "queued_count": now.queued_count,
        "longest": max((clock.now() - entry.run.created_at for entry in now.queued), default=None),
        "waiting": list(waiting.select_related("role").order_by("created_at")[:SHOWN_RUNS]),
        "waiting_count": waiting.count(),
        "waits": [(w, (w.ended_at or clock.now()) - w.started_at, _pick(holders, w.holder_ids)) for w in waits],
    }


def _pick(runs: dict[UUID, Run], ids: Iterable[UUID | str]) -> list[Run]:
    return [run for each in ids if (run := runs.get(UUID(str(each))))]


def _processes(fleet: Fleet) -> dict[str, Any]:
    schedules = Schedule.objects.filter(role__fleet=fleet).select_related("role").order_by("next_at")
    ticks = Tick.objects.filter(role__fleet=fleet, due_at__gte=clock.now() - RECENT_TICKS)
    return {
        "workers": list(Process.objects.alive(Process.Kind.WORKER).order_by("name")),
        "schedulers": list(Process.objects.alive(Process.Kind.SCHEDULER).order_by("name")),
        "schedules": [(each, cron.describe(each.cron), fleet.is_paused(each.role.name)) for each in schedules],
        "missed": ticks.exclude(result=Tick.Result.FIRED).select_related("role").order_by("-due_at")[:SHOWN_EVENTS],
    }
