"""The Tests page, keeping a chain as a test, and a role's models compared on the tests."""

from dataclasses import dataclass
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of, user_of
from apps.core.errors import Conflict, Forbidden, Invalid, NotFound, Refused, TooMany
from apps.core.text import storable
from apps.dashboard import access
from apps.dashboard.replays.forms import CaseForm
from apps.dashboard.responses import back, back_with
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.replay import cases, changes, drafts, estimates, model_choice, originals
from apps.replay.cases import Result
from apps.replay.changes import Changes
from apps.replay.models import Case
from apps.replay.report import Answer, Report
from apps.runs.models import Replay

RECENT_REPLAYS = 10


@dataclass(frozen=True)
class Row:
    case: Case
    result: Result | None  # none if it has not been replayed on the current versions
    may_delete: bool


def tests(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    rows = _rows(request, fleet)
    results = [row.result for row in rows if row.result]
    recent = fleet.replays.filter(purpose__case=None).select_related("original__role").order_by("-created_at")
    context = {
        "rows": rows,
        "passed": sum(result.passed for result in results),
        "failed": sum(bool(result.failures) for result in results),
        "untried": len(rows) - len(results),
        "settled": all(result.report.is_done for result in results),
        "may_run": bool(access.runnable_roles(request, fleet)),
        "recent": [(replay, _what_changed(replay)) for replay in recent[:RECENT_REPLAYS]],
    }
    return render(request, "dashboard/replays/tests.html", context)


def _what_changed(replay: Replay) -> str:
    changed = changes.of_replay(replay)
    if changed.roles:
        return _("With an edit of {roles}").format(roles=", ".join(changed.roles))
    if changed.results:
        return _("With another result of a tool")
    if changed.file is not None:
        return _("With an edit of the fleet")
    return _("With the edits made since") if replay.later_definition else _("With no change")


@require_POST
def run_tests(request: HttpRequest, slug: str) -> HttpResponse:
    """Those that are not under way. It says which cannot be replayed, or not by this person."""
    fleet, user = access.fleet_for(request, slug), user_of(request)
    if not access.runnable_roles(request, fleet):
        permissions.require(user, Action.RUN, fleet)
    only, newest = request.POST.get("case"), cases.newest_replays(fleet)
    for case in fleet.cases.select_related("run").order_by("name"):
        under_way = case.pk in newest and not Report(newest[case.pk]).is_done
        if only in (None, str(case.pk)) and not under_way:
            try:
                changes.require_right(user, case.run, Changes())
                cases.start(case, Changes(), actor=actor_of(request))
            except Refused as refusal:
                messages.error(request, f"{case}: {refusal}")
    return back(request)


@require_POST
def delete(request: HttpRequest, slug: str, case_id: UUID) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    case = access.first_or_404(fleet.cases.filter(pk=case_id), _("That test has been deleted already."))
    cases.require_right(user_of(request), fleet, case.expect)
    cases.delete(case, actor=actor_of(request))
    return back_with(request, _("The test {name} is deleted.").format(name=case))


def keep(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run, user = access.run_for(request, run_id), user_of(request)
    fleet, chain = run.fleet, originals.chain_of(run)
    editable = permissions.editable_roles(user).filter(pk__in=chain.values("role")).order_by("name")
    if not (roles := list(editable.values_list("name", flat=True))):
        raise Forbidden(_("Only the fleet's owners, and the owners of this chain's roles, may keep it as a test."))
    first = originals.first_run(run)
    outcome_roles = [outcome.role for outcome in fleet.spec.outcomes.values() if outcome.role in roles]
    role = outcome_roles[0] if outcome_roles and run == first else run.role.name
    name = f"{role}, {timezone.localdate(first.created_at).isoformat()}"
    answered = chain.filter(role__name=storable(request.POST.get("role", role))).last()
    has_unsourced = bool(answered and Answer(answered).unsourced)
    form = CaseForm(request.POST or None, roles, {"role": role, "name": name, "sourced": has_unsourced})
    if form.is_valid():
        try:
            cases.require_right(user, fleet, form.expect())
            case = cases.keep(run, form.cleaned_data["name"], form.expect(), actor=actor_of(request))
        except (Conflict, Forbidden, Invalid, TooMany) as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, _("The chain is kept as the test {name}.").format(name=case))
            return redirect("dashboard:tests", fleet.slug)
    context = {"form": form, "run": run, "first": first, "answered": answered}
    return render(request, "dashboard/replays/keep.html", context, status=400 if form.errors else 200)


def models(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    role = access.role_for(request, slug, name, Action.EDIT_ROLE)
    if role.current is None or role.archived or role.fleet.spec.is_observed(name):
        raise NotFound(_("{role} has no model to choose.").format(role=role))
    if request.method == "POST":
        definition = role.fleet.definition["roles"][name] | {"model": storable(request.POST.get("model", ""))}
        trial = drafts.start(role, definition, actor=actor_of(request))
        return redirect("admin:fleets_role_trial", role.pk, trial.pk)
    own, present = list(drafts.cases_of(role)), role.current.spec.model
    tried = model_choice.tried_models(role)
    replays = [estimates.after_change(case.run, roles=[name]) for case in own]
    rows = [row for row in _rows(request, role.fleet) if row.case in own]
    results, not_run = [row.result for row in rows if row.result], [row.case for row in rows if not row.result]
    context = {
        "role": role,
        "present": present,
        "tests": len(own),
        "as_it_is": drafts.Tried(results, [], dict.fromkeys(not_run, "")),
        "models": [
            (it, *tried.get(it.model, (None, None))) for it in model_choice.choices(name, [present, *tried], replays)
        ],
    }
    return render(request, "dashboard/replays/models.html", context)


def _rows(request: HttpRequest, fleet: Fleet) -> list[Row]:
    user, newest = user_of(request), cases.newest_replays(fleet)
    manages = Action.MANAGE in permissions.allowed(user, fleet)
    own = set(permissions.editable_roles(user).filter(fleet=fleet).values_list("name", flat=True))
    rows = []
    for case in fleet.cases.select_related("run").order_by("name"):
        replay = newest.get(case.pk)
        result = Result(case, Report(replay)) if replay and cases.is_current(replay, fleet) else None
        rows.append(Row(case, result, manages or (bool(case.expect) and own.issuperset(case.expect))))
    return rows
