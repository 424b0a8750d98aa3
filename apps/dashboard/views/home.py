from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import ngettext

from apps.accounts.signed_in import user_of
from apps.alerts import incidents
from apps.alerts.models import Incident
from apps.approvals import approvers
from apps.core import clock
from apps.dashboard import statuses
from apps.diagnosis import verdicts
from apps.diagnosis.verdicts import OutcomeVerdict
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.privacy import confidential
from apps.runs.models import Run
from apps.runs.states import Mode

SHOWN_APPROVALS = 5
RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Card:
    fleet: Fleet
    outcomes: list[tuple[OutcomeVerdict, statuses.Look]]
    runs: int
    troubled: int

    @property
    def recent_runs(self) -> str:
        return ngettext("{count:,} run in 7 days", "{count:,} runs in 7 days", self.runs).format(count=self.runs)

    @property
    def needs_attention(self) -> bool:
        return any(look.tone in ("warn", "bad") for _, look in self.outcomes)

    @property
    def rank(self) -> tuple[int, bool]:
        return statuses.severity(self.outcomes[0][1]) if self.needs_attention else 0, bool(self.troubled)


def home(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    visible = permissions.visible_fleets(user).select_related("owner").defer("last_applied").order_by("slug")
    confidential.enter(*visible)
    fleets = [fleet for fleet in visible if not fleet.archived_at]
    recent = Run.objects.filter(fleet__in=fleets, created_at__gte=clock.now() - RECENT, mode=Mode.REAL)
    rows = recent.values_list("fleet").annotate(all=Count("id"), troubled=Count("id", filter=statuses.TROUBLED))
    counts = {fleet_id: numbers for fleet_id, *numbers in rows}
    current = verdicts.of_fleets(fleets)
    cards = [Card(it, statuses.worst_first(current[it]), *counts.get(it.pk, (0, 0))) for it in fleets]
    pending = approvers.waiting_for(user)
    alerts = incidents.unread(user, fleets).exclude(kind__in=(Incident.Kind.APPROVAL, Incident.Kind.QUIET))
    context = {
        "visible": visible,
        "alerts": alerts.count(),
        "cards": sorted(cards, key=lambda card: card.rank, reverse=True),
        "approvals": pending.select_related("fleet", "run__role").order_by("expires_at")[:SHOWN_APPROVALS],
        "more_approvals": max(0, pending.count() - SHOWN_APPROVALS),
        "archived": [fleet for fleet in visible if fleet.archived_at],
        "may_create": permissions.may_create_fleet(user),
    }
    return render(request, "dashboard/home/page.html", context)
