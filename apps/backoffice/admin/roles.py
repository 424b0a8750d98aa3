from functools import cache
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern

from apps.accounts.models import User
from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice import role_changes
from apps.backoffice.admin.base import DefinitionAdmin
from apps.backoffice.admin.filters import FleetFilter
from apps.backoffice.admin.site import site
from apps.backoffice.editors.base import MAX_NOTE
from apps.backoffice.editors.fields import Name, Text, Ticks
from apps.backoffice.editors.role import RoleEditor, tool_choices
from apps.backoffice.reports import report
from apps.backoffice.versions import history_page
from apps.core import cron
from apps.core.errors import Conflict, Forbidden, Invalid, NotFound, TooMany
from apps.evals import scores, trials
from apps.fleets import changes, permissions, saving
from apps.fleets.definitions import Applied, InvalidDefinition
from apps.fleets.models import Fleet, Role
from apps.fleets.permissions import Action
from apps.replay import drafts
from apps.runs.models import Run


class NewRoleForm(forms.Form):
    """Opened from a fleet's map, it knows that fleet and its tools."""

    wide = ("prompt", "tools")

    fleet = forms.ModelChoiceField(Fleet.objects.none(), empty_label=None)
    name = Name(example="weekly-summary")
    prompt = Text(rows=10, required=True, help_text="What it is to do, as you would tell a new colleague.")
    tools = Ticks()

    def __init__(self, data: Any, fleets: QuerySet[Fleet], chosen: Fleet | None) -> None:
        super().__init__(data, initial={"fleet": chosen})
        self.fields["fleet"].queryset = fleets.order_by("slug")  # type: ignore[attr-defined]
        if chosen:
            self.fields["fleet"].widget = forms.HiddenInput()
            self.fields["tools"].choices = list(tool_choices(chosen.spec).items())  # type: ignore[attr-defined]
        else:
            del self.fields["tools"]


@admin.register(Role, site=site)
class RoleAdmin(DefinitionAdmin):
    heading = "Roles"
    icon = "role"
    list_display = ("name", "fleet", "role_owner", "version", "schedule")
    list_filter = (FleetFilter,)
    list_select_related = ("fleet", "owner", "current")
    search_fields = ("name",)
    ordering = ("fleet__slug", "name")

    def rows_for(self, user: User) -> QuerySet[Role]:
        return permissions.editable_roles(user)

    def is_open_to(self, user: User) -> bool:
        return permissions.may_create_fleet(user) or self.rows_for(user).exists()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return permissions.managed_fleets(user_of(request)).exists()

    def own_routes(self) -> list[URLPattern]:
        return [
            *super().own_routes(),
            self.route("add/", self.add, "add"),
            self.route("<int:pk>/trials/<uuid:trial_id>/", self.trial, "trial"),
            self.route("<int:pk>/trials/<uuid:draft>/change/", self.edit, "draft"),
            self.route("<int:pk>/history/", self.history, "history"),
            self.route("<int:pk>/restore/<int:number>/", self.restore, "restore"),
        ]

    @admin.display(description="Owner")
    def role_owner(self, role: Role) -> User | None:
        return role.owner

    def version(self, role: Role) -> str:
        return f"{role.current.number}, by {role.current.author}" if role.current else ""

    def schedule(self, role: Role) -> str | None:
        return "; ".join(cron.describe(line) for line in _schedule(role.fleet, role)) or None

    def edit(self, request: HttpRequest, pk: int, draft: UUID | None = None) -> HttpResponse:
        role = _editable(request, pk)
        editor = RoleEditor(role, user_of(request))
        if request.method != "POST" and draft:
            editor.open_draft(get_object_or_404(role.trials, pk=draft))
        elif request.method != "POST":
            editor.open()
        elif applied := editor.bind(request.POST).save(dry_run="try" in request.POST):
            if "try" not in request.POST:
                return self._published(request, role, applied)
            try:
                definition = applied.fleet.definition["roles"][role.name]
                trial = drafts.start(role, definition, actor=actor_of(request), note=editor.note)
            except (Invalid, TooMany) as error:
                editor.problems.append(str(error))
            else:
                return redirect("admin:fleets_role_trial", pk, trial.pk)
        open_trials = role.trials.filter(base=role.current).select_related("draft").order_by("-created_at")
        context: dict[str, Any] = {
            "scores": scores.for_role(role),
            "drop": scores.drop_after_edit(role),
            "trials": open_trials[:3],
        }
        return self.editor_page(request, "role", role.name, editor, role=role, **context)

    def trial(self, request: HttpRequest, pk: int, trial_id: UUID) -> HttpResponse:
        role = _editable(request, pk)
        trial = get_object_or_404(role.trials.select_related("base", "draft"), pk=trial_id)
        if "input" in request.POST:
            trials.try_input(trial, request.POST["input"], actor=actor_of(request))
            return redirect(request.path)
        if "replay" in request.POST:
            drafts.try_on(trial, _ticked_runs(request, role), actor=actor_of(request))
            return redirect(request.path)
        if request.method == "POST":  # a refusal goes back to this page, with its message
            note = request.POST.get("note", "").strip()[:MAX_NOTE]
            return self._published(request, role, role_changes.publish(trial, note=note, user=user_of(request)))
        context: dict[str, Any] = {
            "role": role,
            "fleet": role.fleet,
            "trial": trial,
            "comparison": (comparison := trials.compare(trial)),
            "tried": (tried := drafts.tried(trial)),
            "settled": comparison.is_done and tried.is_done,
            "chains": cache(lambda: drafts.offered_chains(trial)),  # not for a poll
        }
        # A version from an earlier release lacks the keys that have been added since.
        context["changes"] = changes.between(*(saving.version_definition(it.spec) for it in (trial.base, trial.draft)))
        return self.page(request, "role_trial", f"Trial of {role}", **context)

    def add(self, request: HttpRequest) -> HttpResponse:
        if not self.has_add_permission(request):
            raise Forbidden("Only a fleet's owners may add a role.")
        slug = request.GET.get("fleet")
        chosen = permissions.fleet_for(user_of(request), Action.MANAGE, slug) if slug else None
        form = NewRoleForm(request.POST or None, permissions.managed_fleets(user_of(request)), chosen)
        if form.is_valid():
            try:
                role = role_changes.add(**form.cleaned_data, actor=actor_of(request))
            except InvalidDefinition as error:
                form.add_error("name", [problem.message for problem in error.problems])
            except (Conflict, Invalid) as error:
                form.add_error("name", str(error))
            else:
                if chosen:
                    messages.success(request, f"Added the role {role}.")
                    return redirect("dashboard:overview", role.fleet.slug)
                messages.success(request, f"Added {role}. Give it a schedule, tools and evals here.")
                return redirect("admin:fleets_role_change", role.pk)
        return self.page(request, "new_role", "New role", form=form, fleet=chosen)

    def history(self, request: HttpRequest, pk: int) -> HttpResponse:
        role = _editable(request, pk)
        page = history_page(role.versions.filter(draft=False), request.GET.get("page"))
        found = scores.for_role(role)
        by_version = {score.version.pk: score for score in found.versions}
        for version in page:
            version.score = by_version.get(version.pk)
        return self.page(
            request, "role_history", role.name, subject=role, fleet=role.fleet, versions=page, scores=found
        )

    def restore(self, request: HttpRequest, pk: int, number: int) -> HttpResponse:
        role, problem = _editable(request, pk), None
        version = get_object_or_404(role.versions, draft=False, number=number)
        if request.method == "POST":
            try:
                applied = role_changes.restore(version, seen=request.POST.get("seen", ""), user=user_of(request))
            except (Conflict, Invalid) as error:
                problem, role = error, _editable(request, pk)
            else:
                return self._published(request, role, applied)
        assert role.current is not None
        context: dict[str, Any] = {"role": role, "fleet": role.fleet, "version": version, "problem": problem}
        context["changes"] = changes.between(role.current.definition, version.definition)
        return self.page(request, "role_restore", role.name, problem.http_status if problem else 200, **context)

    def _published(self, request: HttpRequest, role: Role, applied: Applied) -> HttpResponse:
        number = Role.objects.values_list("current__number", flat=True).get(pk=role.pk)
        report(request, applied, f"Published version {number}. New runs use it from now on.")
        if _schedule(role.fleet, role) != _schedule(applied.fleet, role):
            for name, outcome in applied.fleet.spec.outcomes.items():
                if outcome.due:
                    advice = "If it follows from this schedule, a fleet owner should move it, under Outcomes."
                    messages.warning(request, f"The outcome {name} is still due {cron.describe(outcome.due)}. {advice}")
        return redirect("admin:fleets_role_change", role.pk)


def _editable(request: HttpRequest, pk: int) -> Role:
    role = Role.objects.select_related("fleet", "current").filter(pk=pk, archived=False).first()
    if role is None:
        raise NotFound("Not found.")
    permissions.require(user_of(request), Action.EDIT_ROLE, role.fleet, role)
    return role


def _ticked_runs(request: HttpRequest, role: Role) -> list[Run]:
    """Newer chains may have taken their place among the recent ones since the page was opened."""
    try:
        ticked = {UUID(text) for text in request.POST.getlist("chain")[: drafts.OFFERED_CHAINS]}
    except ValueError:
        ticked = set()
    if not ticked:
        raise Invalid("Tick the chains to try the draft on.")
    if len(runs := list(role.runs.filter(id__in=ticked))) < len(ticked):
        raise Conflict("One of those chains has been deleted since. Tick the others again.")
    return runs


def _schedule(fleet: Fleet, role: Role) -> list[str]:
    return [trigger.cron for trigger in fleet.spec.roles[role.name].triggers if trigger.cron]
