"""A replay beside its original, and what can be done with it."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of, user_of
from apps.agents.recording import RecordedCall
from apps.core.errors import Invalid
from apps.core.text import as_text
from apps.dashboard import access, edits, statuses
from apps.dashboard.responses import back_with
from apps.diagnosis.causes import Code
from apps.fleets import changes as fields
from apps.fleets import permissions
from apps.fleets.changes import Change
from apps.fleets.permissions import Action
from apps.fleets.spec import FleetSpec
from apps.replay import changes, replays, wording
from apps.replay.cases import Result
from apps.replay.changes import Changes
from apps.replay.models import Purpose
from apps.replay.report import Report
from apps.runs.models import Replay, ToolCall

MAX_RUNS_SHOWN = 30
MAX_NOTE_LENGTH = 500


def replay(request: HttpRequest, replay_id: UUID) -> HttpResponse:
    found = access.replay_for(request, replay_id)
    report, changed, user = Report(found), changes.of_replay(found), user_of(request)
    purpose = Purpose.objects.filter(replay=found).select_related("case", "trial").first()
    pairs = report.pairs
    if len(pairs) > MAX_RUNS_SHOWN:
        pairs = sorted(pairs, key=lambda pair: not pair.changed)[:MAX_RUNS_SHOWN]
    edited = _edited(found, is_owner=Action.MANAGE in permissions.allowed(user, found.fleet))
    context = {
        "replay": found,
        "report": report,
        "conclusion": wording.conclusion(report),
        "purpose": purpose,
        "cause": Code(purpose.cause).label if purpose and purpose.cause else "",
        "result": Result(purpose.case, report) if purpose and purpose.case else None,
        "changes": edited + _other_results(found),
        "pairs": pairs,
        "more_pairs": len(report.pairs) - len(pairs),
        "expired": found.original.payloads_expired,
        "may_repeat": changes.is_allowed(user, found.original, changed),
        "edit_url": _edit_url(found, changed),
        "may_publish": edited and changes.is_allowed(user, found.original, replace(changed, results={})),
        "is_published": edited and replays.is_published(found),
        "longest_note": MAX_NOTE_LENGTH,
    }
    if report.is_done:
        context |= {"outcomes": _outcomes(report), "samples": _samples(found)}
    return render(request, "dashboard/replays/replay.html", context)


@require_POST
def repeat(request: HttpRequest, replay_id: UUID) -> HttpResponse:
    found = access.replay_for(request, replay_id)
    changes.require_right(user_of(request), found.original, changes.of_replay(found))
    return redirect("dashboard:replay", replays.repeat(found, actor=actor_of(request)).id)


@require_POST
def stop(request: HttpRequest, replay_id: UUID) -> HttpResponse:
    found = access.replay_for(request, replay_id)
    changes.require_right_to_run(user_of(request), found.original)
    replays.stop(found, actor=actor_of(request))
    return back_with(request, _("The replay is stopped."))


@require_POST
def publish(request: HttpRequest, replay_id: UUID) -> HttpResponse:
    found = access.replay_for(request, replay_id)
    changes.require_right(user_of(request), found.original, replace(changes.of_replay(found), results={}))
    if not replays.edits(found):
        raise Invalid(_("This replay changed nothing that could be published."))
    replays.publish(found, actor=actor_of(request), note=request.POST.get("note", "").strip()[:MAX_NOTE_LENGTH])
    return back_with(request, _("The change is published. New runs use it from now on."))


def _edited(replay: Replay, *, is_owner: bool) -> list[Change]:
    def shown(spec: FleetSpec) -> dict[str, Any]:
        meant = spec.as_meant()
        roles = {name: edits.without_secrets(role) for name, role in meant["roles"].items()}
        return meant | {"roles": roles, "handoffs": {handoff["handoff"]: handoff for handoff in meant["handoffs"]}}

    found = fields.between(shown(replays.base_of(replay)), shown(replay.spec))
    hidden = _("Only the fleet's owners see this change.")
    return [it if is_owner or it.field.startswith(("roles", "handoffs")) else Change(it.field, hidden) for it in found]


def _other_results(replay: Replay) -> list[Change]:
    found = []
    for call in ToolCall.objects.filter(run__in=replay.recorded_runs, span_id__in=list(replay.results)):
        recorded = RecordedCall.of(call)
        before = recorded.text if recorded.result and recorded.result.content else ""
        field = _("The result of {tool} {subject}").format(tool=call.name, subject=call.subject)
        found += [
            replace(it, field=field) for it in fields.between(before, as_text(replay.results[call.span_id]["shown"]))
        ]
    return found


def _outcomes(report: Report) -> list[dict[str, Any]]:
    before = report.original_outcomes
    return [
        {
            "name": name,
            "sides": [(side, statuses.of_outcome(side) if side else None) for side in (before.get(name), after)],
        }
        for name, after in report.outcomes.items()
    ]


def _samples(replay: Replay) -> list[tuple[Replay, wording.Conclusion]]:
    """Nothing where it stands alone."""
    repeats = replays.repeats(replay)
    return [(other, wording.conclusion(Report(other))) for other in reversed(repeats)] if len(repeats) > 1 else []


def _edit_url(replay: Replay, changed: Changes) -> str:
    query = {"from": str(replay.id)} | ({"now": "1"} if replay.later_definition else {})
    contracts = [it.handoff for it in replay.spec.handoffs if it != replays.base_of(replay).handoff(it.handoff)]
    for kind, names in (("role", changed.roles), ("call", changed.results), ("contract", contracts)):
        if names:
            query[kind] = next(iter(names))
    return reverse("dashboard:what_if", args=[replay.original_id], query=query)
