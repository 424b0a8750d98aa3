"""A fleet's parts: listing them, adding a hand-off or a tool, editing a tool, and removing any."""

import uuid
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from apps.accounts.signed_in import actor_of, user_of
from apps.agents.openapi import loading
from apps.agents.openapi.operations import DocumentFailure
from apps.agents.tools.listing import MAX_LISTING_SECONDS
from apps.backoffice import removal, tool_tests
from apps.backoffice.editors.base import Editor
from apps.backoffice.editors.contract import NewContractEditor
from apps.backoffice.editors.fleet import TABS
from apps.backoffice.editors.tool import KINDS, ToolEditor, kind_of, users
from apps.backoffice.reports import report
from apps.core.db import release_connection
from apps.core.errors import Conflict, Invalid, NotFound
from apps.core.text import storable
from apps.fleets import permissions
from apps.fleets.definitions import InvalidDefinition
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.privacy.secrets import mask


def parts(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = _managed(request, slug)
    spec = fleet.spec
    roles = {role.name: role for role in fleet.roles.filter(archived=False)}
    contracts = {contract.name: contract for contract in fleet.contracts.filter(archived=False)}
    context = {
        "roles": [(roles[name], role) for name, role in spec.roles.items()],
        "handoffs": [(contracts[handoff.handoff], handoff) for handoff in spec.handoffs],
        "tools": [(name, KINDS.get(kind_of(tool), "Python"), users(spec, name)) for name, tool in spec.tools.items()],
    }
    return render(request, "backoffice/parts.html", context | {"fleet": fleet, "tabs": TABS, "tab": "parts"})


def new_handoff(request: HttpRequest, slug: str) -> HttpResponse:
    editor = NewContractEditor(_managed(request, slug), user_of(request))
    if request.method != "POST":
        editor.open()
    elif applied := editor.bind(request.POST).save():
        report(request, applied, f"Added the hand-off {applied.fleet.spec.handoffs[-1].handoff}.")
        return redirect("dashboard:overview", slug)
    return _editor_page(request, "new_handoff", "New hand-off", editor)


def new_tool(request: HttpRequest, slug: str, kind: str) -> HttpResponse:
    fleet = _managed(request, slug)
    if kind not in KINDS:
        raise NotFound("There is no such kind of tool.")
    return _edit_tool(request, ToolEditor(fleet, user_of(request), kind=kind))


def tool(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    return _edit_tool(request, ToolEditor(_managed(request, slug), user_of(request), name=name))


def remove(request: HttpRequest, slug: str, kind: str, name: str) -> HttpResponse:
    fleet, problem = _managed(request, slug), None
    if request.method == "POST":
        try:
            applied = removal.remove(fleet, kind, name, seen=request.POST.get("seen", ""), actor=actor_of(request))
        except (Conflict, Invalid) as error:
            problem, fleet = error, _managed(request, slug)
        else:
            report(request, applied, f"Removed the {removal.NOUNS[kind]} {name}.")
            return redirect("backoffice:parts", slug)
    plan = removal.plan(fleet.definition, kind, name)
    context = {"fleet": fleet, "plan": plan, "kind": kind, "noun": removal.NOUNS[kind], "name": name}
    context |= {"consequences": [*plan.consequences, *removal.under_way(fleet, kind, name)], "problem": problem}
    return render(request, "backoffice/remove.html", context, status=problem.http_status if problem else 200)


def _edit_tool(request: HttpRequest, editor: ToolEditor) -> HttpResponse:
    if request.method != "POST":
        editor.open()
    elif "list" in request.POST:
        return _panel(request, "operation_list", _operations, editor.bind(request.POST))
    elif "try" in request.POST and editor.kind in KINDS:
        return _panel(request, "tool_test", _test, editor.bind(request.POST))
    elif applied := editor.bind(request.POST).save():
        if editor.name:
            report(request, applied, "Saved. New runs use it from now on.")
            return redirect(request.path)
        report(request, applied, f"Added the tool {editor.typed_name}.")
        return redirect("dashboard:overview", editor.fleet.slug)
    return _editor_page(request, "tool", editor.name or "New tool", editor, kinds=KINDS)


def _panel(request: HttpRequest, template: str, fill: Any, editor: ToolEditor) -> HttpResponse:
    """Each has a number of its own, or asking the same again would count as a form that was sent twice."""
    context: dict[str, Any] = {"number": uuid.uuid4().hex, "picked": request.POST.getlist("operations")}
    try:
        with editor.fleet.load_secrets().masked():
            context |= fill(request, editor)
    except InvalidDefinition as error:
        context["problems"] = [problem.message for problem in error.problems]
    except Invalid as error:
        context["problems"] = str(error).splitlines()
    return render(request, f"backoffice/admin/{template}.html", context)


def _operations(request: HttpRequest, editor: ToolEditor) -> dict[str, Any]:
    document, secrets = editor.draft().openapi, editor.fleet.load_secrets()
    if document is None:
        raise NotFound("Only an OpenAPI document has operations.")
    release_connection()
    try:
        found = loading.operations(document, secrets, timeout=MAX_LISTING_SECONDS, schemas=False)
    except DocumentFailure as failure:
        raise Invalid(f"The document could not be read: {failure}.") from failure
    if not found:
        raise Invalid("The document has no operations.")
    listed = [mask(storable(vars(operation))) | {"only_reads": operation.only_reads} for operation in found]
    names = {operation.name for operation in found}
    return {"operations": listed, "gone": [name for name in document.operations if name not in names]}


def _test(request: HttpRequest, editor: ToolEditor) -> dict[str, Any]:
    draft = editor.draft()
    if draft.openapi and not draft.openapi.operations and not editor.name:
        raise Invalid("List the operations first, and tick those that you want.")
    name = storable(editor.typed_name[:40]) or "tool"
    return {"test": tool_tests.run(editor.fleet, name, draft, request.POST, actor=actor_of(request))}


def _editor_page(request: HttpRequest, template: str, title: str, editor: Editor, **more: Any) -> HttpResponse:
    context = {"title": title, "editor": editor, "fleet": editor.fleet} | more
    return render(request, f"backoffice/admin/{template}.html", context, status=409 if editor.other_edit else 200)


def _managed(request: HttpRequest, slug: str) -> Fleet:
    return permissions.fleet_for(user_of(request), Action.MANAGE, slug)
