"""A role's sources: testing one, narrowing it, and accepting what was taken for a wall."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice import page_tests
from apps.backoffice.page_tests import PageTest, SourceForm
from apps.core.errors import Conflict, NotFound
from apps.core.text import as_text, digest, storable
from apps.fleets import definitions, permissions
from apps.fleets.models import Role
from apps.fleets.permissions import Action
from apps.fleets.spec import RoleSpec, SourceSpec
from apps.memory import baselines
from apps.runs.models import ToolCall
from apps.runs.states import Fault

_RUNS_LOOKED_AT = 5


def sources(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    role = _editable_role(request, slug, name)
    calls = _latest_calls(role)
    accepted = baselines.accepted_at(role)
    rows = [(source, calls.get(url), accepted.get(url)) for url, source in _sources(role, calls).items()]
    return render(request, "backoffice/sources.html", {"fleet": role.fleet, "role": role, "rows": rows})


def source(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    role, url = _editable_role(request, slug, name), request.GET.get("url", "")
    saved = _sources(role, _latest_calls(role)).get(url)
    if saved is None:
        raise NotFound(f"That address is not one of the sources of {role}.")
    is_accepting = "accept" in request.POST
    is_edited = request.method == "POST" and not is_accepting
    form = SourceForm(request.POST, url=url) if is_edited else SourceForm.filled_in(saved)
    opened_with = request.POST.get("opened_with", digest(saved.as_written()))
    if "save" in request.POST and form.is_valid():
        if _save(request, role, form):
            return redirect(request.get_full_path())
        opened_with = digest(saved.as_written())  # they have been told, and may now replace it
    test = page_tests.read_one(form, baselines.current(role, url))
    if is_accepting:
        _accept(request, role, test)
        return redirect(request.get_full_path())
    context = {
        "fleet": role.fleet,
        "role": role,
        "test": test,
        "is_unlisted": url not in _listed(role),
        "is_unsaved": form.source.selection != saved.selection,
        "opened_with": opened_with,
    }
    return render(request, "backoffice/source.html", context)


def _editable_role(request: HttpRequest, slug: str, name: str) -> Role:
    fleet = permissions.fleet_for(user_of(request), Action.VIEW, slug)
    role = fleet.roles.filter(name=storable(name), archived=False).first()
    if role is None:
        raise NotFound(f"The fleet has no role {name!r}.")
    permissions.require(user_of(request), Action.EDIT_ROLE, fleet, role)
    return role


def _listed(role: Role) -> dict[str, SourceSpec]:
    return {source.url: source for source in role.fleet.spec.roles[role.name].sources}


def _sources(role: Role, calls: dict[str, ToolCall]) -> dict[str, SourceSpec]:
    """With the pages that it could not read lately, since a prompt may name others."""
    failed = {url: SourceSpec(url=url) for url, call in calls.items() if call.fault == Fault.SOURCE_UNREACHABLE}
    listed = _listed(role)
    return listed | {url: source for url, source in failed.items() if url not in listed}


def _latest_calls(role: Role) -> dict[str, ToolCall]:
    runs = list(role.runs.filter(replay=None).order_by("-created_at").values_list("id", flat=True)[:_RUNS_LOOKED_AT])
    calls = ToolCall.objects.filter(run__in=runs, name__in=("fetch_page", "watch_page"), ended_at__isnull=False)
    return {call.subject: call for call in calls.order_by("started_at") if call.subject.strip()}


def _save(request: HttpRequest, role: Role, form: SourceForm) -> bool:
    def narrow(definition: dict[str, Any]) -> None:
        section = definition["roles"].get(role.name)
        listed = {source.url: source for source in RoleSpec.model_validate(section).sources} if section else {}
        if form.url not in listed:
            raise NotFound(f"That address is no longer one of the sources of {role}.")
        current = listed[form.url].as_written()
        if digest(current) != request.POST.get("opened_with") and current != form.source.as_written():
            raise Conflict(f"Someone else changed this source to {as_text(current)}. Save again to replace that.")
        section["sources"] = [source.as_written() for source in (listed | {form.url: form.source}).values()]

    try:
        definitions.edit(role.fleet, narrow, actor=actor_of(request), note=f"Changed how {form.url} is read")
    except Conflict as conflict:
        messages.error(request, str(conflict))
        return False
    messages.success(request, "Saved. A page that is read in another way gets a new baseline at the next run.")
    return True


def _accept(request: HttpRequest, role: Role, test: PageTest) -> None:
    """Only the kind of wall that the owner saw, or a click in an old tab could swallow a real change."""
    if not test.problem:
        messages.success(request, "The page can be read now.")
    elif test.page and test.can_be_accepted and test.page.wall == request.POST["accept"]:
        baselines.accept(role, test.form.url, test.page, actor=actor_of(request))
        messages.success(request, "Accepted. The next run compares the page with this text.")
    else:
        messages.error(request, "The site now answers with something else, so nothing was accepted.")
