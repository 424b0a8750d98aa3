"""What a fleet has sent, with each attempt."""

from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of, user_of
from apps.dashboard import access, filtering
from apps.dashboard.pager import paginate
from apps.dashboard.responses import back_with
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.outbox import queueing
from apps.outbox.models import Message

PAGE_SIZE = 25
PREVIEW_CHARACTERS = 3000


def deliveries(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    rows = _visible(request, fleet)
    counts = dict(rows.values_list("status").annotate(Count("pk")))
    status = filtering.choice(request, "status", Message.Status.values)
    rows = rows.filter(status=status) if status else rows
    shown = (
        rows.annotate(preview=Left("text", PREVIEW_CHARACTERS + 1))
        .select_related("run__role")
        .defer("text", "run__input", "run__output")
        .prefetch_related("attempts")
    )
    context = {
        "page": paginate(request, shown, size=PAGE_SIZE),
        "selected": {status or "all": True},
        "counts": dict.fromkeys(Message.Status.values, 0) | counts,
        "preview_characters": PREVIEW_CHARACTERS,
    }
    return render(request, "dashboard/deliveries/page.html", context)


@require_POST
def send_again(request: HttpRequest, slug: str, message_id: UUID) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    found = _visible(request, fleet).filter(id=message_id)
    message = access.first_or_404(found, _("{fleet} has no such message.").format(fleet=fleet))
    access.enter(request, fleet, Action.RUN, message.run.role if message.run else None)
    queueing.send_again(message, actor=actor_of(request))
    return back_with(request, _("The message to {recipient} is on its way again.").format(recipient=message.recipient))


def _visible(request: HttpRequest, fleet: Fleet) -> QuerySet[Message]:
    """An invitation belongs to no fleet, so an administrator finds one that is stuck in every fleet's list."""
    wanted = Q(fleet=fleet)
    if permissions.is_administrator(user_of(request)):
        wanted |= Q(fleet=None, purpose=Message.Purpose.INVITATION) & ~Q(error="")
    return Message.objects.filter(wanted)
