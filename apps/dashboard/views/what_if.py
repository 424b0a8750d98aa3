"""What if: one change to a finished chain, with its likely cost, before it is replayed."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of, user_of
from apps.agents.recording import RecordedCall
from apps.core.errors import Conflict, Forbidden, Invalid, NotFound
from apps.core.text import storable
from apps.dashboard import access
from apps.dashboard.replays.forms import ContractForm, ResultForm, RoleForm
from apps.diagnosis import explain
from apps.fleets import permissions
from apps.fleets.merge import differences
from apps.fleets.permissions import Action
from apps.fleets.spec import FleetSpec
from apps.replay import changes, estimates, model_choice, originals, replays, undoing
from apps.replay.changes import Changes
from apps.runs.models import Replay, Run, ToolCall

MAX_CALLS_OFFERED = 40


class WhatIf:
    """The things in a chain that this person may change, and the form for the one that the address names."""

    def __init__(self, request: HttpRequest, run: Run) -> None:
        self.request, self.run, fleet = request, run, run.fleet
        self.is_now = "now" in request.GET
        self.first = originals.first_run(run)
        self.recorded = FleetSpec.model_validate(originals.definition_for(self.first))
        self.spec = fleet.spec if self.is_now else self.recorded
        manages = Action.MANAGE in permissions.allowed(user_of(request), fleet)
        own = set(permissions.editable_roles(user_of(request)).filter(fleet=fleet).values_list("name", flat=True))
        ran = dict.fromkeys(originals.chain_of(run).values_list("role__name", flat=True))
        self.roles = [name for name in ran if name in self.spec.roles and (manages or name in own)]
        self.contracts = [it.handoff for it in self.spec.handoffs if manages and it.producer in ran]
        self.calls = [call for call in changes.replaceable_calls(run) if manages or call.run.role.name in own]

    @property
    def offered_calls(self) -> list[ToolCall]:
        """Those that failed first."""
        return sorted(self.calls, key=lambda call: call.state != ToolCall.State.ERROR)[:MAX_CALLS_OFFERED]

    @property
    def was_edited_since(self) -> bool:
        return bool(differences(self.recorded, self.run.fleet.spec))

    def chosen(self, data: Any) -> dict[str, Any]:
        """The form, and what the page says beside it."""
        asked = self.request.GET
        if "call" in asked:
            return self._result(data, asked["call"])
        if "contract" in asked:
            return self._contract(data, asked["contract"])
        if "role" in asked and asked["role"] not in self.roles:
            raise NotFound(_("This chain has no such role that you may change."))
        if not self.roles:
            return {}
        return self._role(data, asked.get("role") or self._likeliest_role)

    @property
    def _likeliest_role(self) -> str:
        """The one that Why blames, or else the run's own."""
        blamed = [cause.role for cause in explain.explain_run(self.run).causes if cause.code in undoing.OWN_DOING]
        return next((name for name in (*blamed, self.run.role.name) if name in self.roles), self.roles[0])

    def _role(self, data: Any, name: str) -> dict[str, Any]:
        spec, earlier = self.spec.roles[name], self._earlier_try
        form = RoleForm(data, name, spec, earlier.spec.roles.get(name, spec) if earlier else spec)
        estimate = estimates.after_change(self.run, roles=[name])
        models = model_choice.choices(name, [spec.model, form["model"].value()], [estimate])
        return {"form": form, "role": name, "estimate": estimate, "models": models}

    def _contract(self, data: Any, name: str) -> dict[str, Any]:
        spec, earlier = self.spec.handoff(name), self._earlier_try
        if spec is None or name not in self.contracts:
            raise NotFound(_("This chain has no such contract that you may change."))
        form = ContractForm(data, spec, (earlier.spec.handoff(name) if earlier else None) or spec)
        return {"form": form, "contract": name, "estimate": estimates.after_change(self.run, roles=[spec.producer])}

    def _result(self, data: Any, span_id: str) -> dict[str, Any]:
        call = next((call for call in self.calls if call.span_id == span_id), None)
        if call is None:
            raise NotFound(_("This chain has no such call that you may change."))
        recorded, earlier = RecordedCall.of(call), self._earlier_try
        text = recorded.text if recorded.result else ""
        tried = earlier.results.get(span_id) if earlier else None
        form = ResultForm(data, span_id, text, tried["shown"] if tried else text)
        return {"form": form, "call": call, "estimate": estimates.after_change(self.run, runs=[call.run_id])}

    @property
    def _earlier_try(self) -> Replay | None:
        """The replay whose change is being edited further."""
        try:
            return self.run.fleet.replays.filter(pk=UUID(self.request.GET.get("from", ""))).first()
        except ValueError:
            return None


def what_if(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = access.run_for(request, run_id)
    changes.require_right_to_run(user_of(request), run)
    page = WhatIf(request, run)
    context = page.chosen(request.POST if request.method == "POST" else None)
    form = context.get("form")
    if "unchanged" in request.POST:
        if not (form and form.is_edited) or request.POST["unchanged"] == "beside":  # in a new tab
            return _start(request, run, Changes(as_it_is_now=page.is_now))
        context["would_lose_the_edit"] = True
    elif form and form.is_valid():
        try:
            if not (changed := form.changes()):
                raise Invalid(_("Nothing is changed yet."))
            return _start(request, run, Changes(as_it_is_now=page.is_now, **changed))
        except (Conflict, Forbidden, Invalid) as error:
            form.add_error(None, str(error))
    status = 400 if form and form.errors else 200
    return render(request, "dashboard/replays/what_if.html", context | {"page": page, "run": run}, status=status)


@require_POST
def test_cause(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """The run is the one that Why was asked about, or with an `outcome` the first of its chain."""
    run, asked = access.run_for(request, run_id), storable(request.POST.dict())
    changes.require_right_to_run(user_of(request), run)
    outcome = asked.get("outcome")
    diagnosis = explain.explain_outcome(run.fleet, outcome, chain=run.id) if outcome else explain.explain_run(run)
    for cause in diagnosis.causes:
        is_meant = cause.run and (cause.code, str(cause.run.id)) == (asked.get("code"), asked.get("where"))
        if cause.run and is_meant and (undo := undoing.of(cause, diagnosis.last_good)):
            return _start(request, cause.run, undo.changes, cause=cause.code)
    raise Conflict(_("That cause cannot be tested any more."))


def _start(request: HttpRequest, run: Run, wanted: Changes, **purpose: Any) -> HttpResponse:
    changes.require_right(user_of(request), run, wanted)
    replay = replays.start(changes.plan(run, wanted), actor=actor_of(request), **purpose)
    return redirect("dashboard:replay", replay.id)
