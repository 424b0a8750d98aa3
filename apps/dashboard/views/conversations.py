"""Chatting with a role, and the conversations that came of it."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of
from apps.core.errors import Invalid, NotFound, Refused
from apps.dashboard import access, chat_turns, filtering, responses
from apps.dashboard.pager import paginate
from apps.engine import triggers
from apps.fleets.models import Role
from apps.fleets.permissions import Action
from apps.privacy import confidential
from apps.runs import conversations as branching
from apps.runs.creation import require_not_observed
from apps.runs.models import Conversation, Run
from apps.runs.states import Trigger

PAGE_SIZE = 25
TURNS_ON_A_PAGE = 20
SHOWN_BRANCHES = 20


def conversations(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    roles = list(fleet.roles.filter(archived=False).order_by("name"))
    role_name = filtering.choice(request, "role", [role.name for role in roles])
    rows = fleet.conversations.filter(role__name=role_name) if role_name else fleet.conversations.all()
    page = paginate(request, rows.select_related("role", "source"), size=PAGE_SIZE)
    last = Run.objects.filter(conversation=OuterRef("pk")).order_by("-conversation_turn").values("id")[:1]
    last_ids = rows.filter(pk__in=[row.pk for row in page]).annotate(last=Subquery(last)).values("last")
    runs = fleet.runs.defer("input", "output").annotate(asked=Left("input", 200))
    last_runs = {run.conversation_id: run for run in runs.filter(id__in=last_ids)}
    context = {
        "page": page,
        "rows": [(row, last_runs.get(row.pk)) for row in page],
        "roles": roles,
        "role_name": role_name,
        "runnable": access.runnable_roles(request, fleet),
    }
    return render(request, "dashboard/conversations/page.html", context)


def chat(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """A conversation that begins with its first message."""
    role = access.role_for(request, slug, name, Action.RUN if request.method == "POST" else Action.VIEW)
    require_not_observed(role)
    recent = role.fleet.conversations.filter(role=role).order_by("-created_at")[:5]
    return _show_or_send(request, role, None, "dashboard/conversations/new.html", {"recent": recent})


def conversation(request: HttpRequest, slug: str, conversation_id: int) -> HttpResponse:
    found = _find(request, slug, conversation_id, Action.RUN if request.method == "POST" else Action.VIEW)
    total, start = chat_turns.count(found), chat_turns.first_number(found)
    last = filtering.number(request, "turn", total) or total
    first = max(start, last - TURNS_ON_A_PAGE + 1)
    turns = chat_turns.between(found, first, last)
    context = {
        "conversation": found,
        "turns": turns,
        "earlier": first - 1 if first > start else None,
        "later": last < total,
        "answering": any(not turn.run.is_finished for turn in turns),
        "branches": list(found.branches.order_by("-created_at")[:SHOWN_BRANCHES]),
    }
    return _show_or_send(request, found.role, found, "dashboard/conversations/conversation.html", context)


@require_POST
def branch(request: HttpRequest, slug: str, conversation_id: int, restart: bool) -> HttpResponse:
    source, actor = _find(request, slug, conversation_id, Action.RUN), actor_of(request)
    name = request.POST.get("name", "").strip() or branching.unused_name(source.fleet, source.name)
    if restart:
        made = branching.restart(source, name, actor=actor)
    else:
        turn = request.POST.get("turn", "")
        if turn and not (turn.isdecimal() and len(turn) < 10):
            raise Invalid(_("The turn to fork from must be a number."))
        made = branching.fork(source, name, actor=actor, turn=int(turn) if turn else None)
    messages.success(request, _("This is the new conversation. {source} stays as it was.").format(source=source))
    return redirect("dashboard:conversation", slug, made.pk)


def call(request: HttpRequest, run_id: UUID, call_id: int) -> HttpResponse:
    """A tool call's input and result, which load when its fold is opened."""
    run = access.run_for(request, run_id)
    found = access.first_or_404(run.calls.filter(pk=call_id), _("This run has no such tool call."))
    if run.payloads_expired:
        raise NotFound(_("The input and result of this call have expired."))
    exchange = chat_turns.exchange(found)
    if "download" in request.GET:
        confidential.require_readable(run)
        return responses.download(exchange, f"call-{found.pk}")
    return render(request, "dashboard/conversations/call.html", {"run": run, "call": found, **exchange})


def download_turn(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = access.run_for(request, run_id)
    confidential.require_readable(run)
    return responses.download({"input": run.input, "output": run.output}, f"turn-{run.short_id}")


def _show_or_send(
    request: HttpRequest, role: Role, found: Conversation | None, template: str, context: dict[str, Any]
) -> HttpResponse:
    """Shows the page, or sends its message. A message that is refused stays in the box."""
    context |= {"role": role, "message_limit": triggers.MAX_INPUT_CHARACTERS}
    if request.method != "POST":
        return render(request, template, context)
    text = request.POST.get("message", "").replace("\r\n", "\n").strip()
    try:
        run = _send(request, role, found, text)
    except Refused as refusal:
        return render(request, template, context | {"draft": text, "refusal": refusal}, status=refusal.http_status)
    return redirect("dashboard:conversation", role.fleet.slug, run.conversation_id)


def _send(request: HttpRequest, role: Role, found: Conversation | None, text: str) -> Run:
    if not text:
        raise Invalid(_("Write a message first."))
    name = found.name if found else request.POST.get("name", "").strip() or branching.unused_name(role.fleet, text)
    return triggers.start_run(role.fleet, role.name, Trigger.CHAT, text, actor=actor_of(request), conversation=name)


def _find(request: HttpRequest, slug: str, conversation_id: int, action: Action) -> Conversation:
    fleet = access.fleet_for(request, slug)
    rows = fleet.conversations.select_related("role__current", "source").filter(pk=conversation_id)
    found = access.first_or_404(rows, _("{fleet} has no such conversation.").format(fleet=fleet))
    found.role.fleet = fleet
    access.enter(request, fleet, action, found.role)
    return found
