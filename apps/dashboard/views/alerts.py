"""What people were notified of, across every fleet that they can see."""

from dataclasses import dataclass
from functools import cache
from uuid import UUID

from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from django.views.decorators.http import require_POST

from apps.accounts.models import User
from apps.accounts.signed_in import actor_of, user_of
from apps.alerts import incidents
from apps.alerts.models import Incident, Notice
from apps.dashboard import access
from apps.dashboard.pager import paginate
from apps.dashboard.responses import back_with
from apps.dashboard.statuses import Look
from apps.fleets import permissions
from apps.fleets.models import Fleet, Role
from apps.outbox.models import Message
from apps.privacy import confidential
from apps.vault.connections import Setting

# Tone, icon, and the words on the link.
_KINDS: dict[str, tuple[str, str, str]] = {
    Incident.Kind.OUTCOME: ("bad", "warning", gettext_noop("See why")),
    Incident.Kind.QUIET: ("idle", "circle", gettext_noop("See why")),
    Incident.Kind.RUN: ("bad", "x-circle", gettext_noop("See why")),
    Incident.Kind.APPROVAL: ("warn", "clock", gettext_noop("See approvals")),
    Incident.Kind.BUDGET: ("warn", "spend", gettext_noop("See spend")),
    Incident.Kind.SCORE: ("warn", "warning", gettext_noop("See versions")),
}


@dataclass(frozen=True)
class Row:
    incident: Incident
    can_acknowledge: bool

    @property
    def look(self) -> Look:
        tone, icon, _label = _KINDS[self.incident.kind]
        word = self.incident.get_kind_display()
        return Look("idle", "check-circle", word) if self.incident.closed_at else Look(tone, icon, word)

    @property
    def link_label(self) -> str:
        return _(_KINDS[self.incident.kind][2])

    @property
    def notified(self) -> list[User]:
        return [notice.user for notice in self.incident.notices.all()]

    @property
    def paragraphs(self) -> list[str]:
        return [part for part in self.incident.text.split("\n") if part != self.incident.title]


def alerts(request: HttpRequest) -> HttpResponse:
    user, closed = user_of(request), request.GET.get("show") == "closed"
    visible = incidents.visible_to(user)
    listed = visible.filter(closed_at__isnull=not closed).select_related("fleet__backup_owner", "role")
    notices = Prefetch("notices", Notice.objects.select_related("user"))
    messages = Prefetch("messages", Message.objects.defer("text").order_by("created_at"))
    page = paginate(request, listed.prefetch_related(notices, messages))
    confidential.enter(*(incident.fleet for incident in page))
    managed = set(permissions.managed_fleets(user).values_list("pk", flat=True))

    @cache
    def allowed(fleet: Fleet, role: Role | None) -> set[permissions.Action]:
        return permissions.allowed(user, fleet, role)

    def can_acknowledge(incident: Incident) -> bool:
        if incident.closed_at or incident.acknowledged_at:
            return False
        needed = incidents.needed_to_acknowledge(incident)
        return incident.fleet_id in managed or needed in allowed(incident.fleet, incident.role)

    context = {
        "page": page,
        "rows": [Row(incident, can_acknowledge(incident)) for incident in page],
        "closed": closed,
        "open_count": visible.filter(closed_at=None).count(),
        "has_mail": Setting.MAIL_SERVER.is_set,
    }
    return render(request, "dashboard/alerts/page.html", context)


@require_POST
def acknowledge(request: HttpRequest, incident_id: UUID) -> HttpResponse:
    found = incidents.visible_to(user_of(request)).filter(id=incident_id)
    incident = access.first_or_404(found, _("There is no such alert, or its fleet has not been shared with you."))
    access.enter(request, incident.fleet, incidents.needed_to_acknowledge(incident), incident.role)
    incidents.acknowledge(incident, actor=actor_of(request))
    return back_with(request, _("Acknowledged. The alert closes by itself once its cause has gone."))
