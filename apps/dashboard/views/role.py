"""One role: what it is, how well it does, and how it was changed."""

from collections.abc import Iterator
from typing import Any

from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.core import cron
from apps.dashboard import access, edits, filtering, live, role_figures
from apps.evals import scores
from apps.fleets.models import Fleet, Role
from apps.fleets.spec import RoleSpec

PERIODS = ("7", "30", "90")
DEFAULT_PERIOD = "30"
RECENT_RUNS = 10


def role(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    found = access.role_for(request, slug, name)
    fleet = found.fleet
    runs = found.runs.filter(replay=None).select_related("role_version")
    runs = runs.defer("input", "output").annotate(asked=Left("input", 200))
    context: dict[str, Any] = {"role": found, "runs": runs.order_by("-created_at")[:RECENT_RUNS]}
    if live.polled_region(request):
        return render(request, "dashboard/role/runs.html", context)
    assert found.current is not None
    spec = found.current.spec
    period = filtering.choice(request, "period", PERIODS) or DEFAULT_PERIOD
    context |= edits.history(request, found.versions.filter(draft=False))
    context |= {
        "spec": spec,
        "paused": name in fleet.spec.roles and fleet.spec.roles[name].paused,
        "period": period,
        "periods": PERIODS,
        "figures": role_figures.of_role(found, int(period)),
        "drop": scores.drop_after_edit(found),
        "triggers": list(_triggers(fleet, found, spec)),
        "destinations": [to.slack or to.email or edits.host_of(to.webhook or "") for to in spec.deliver],
        "produces": [handoff.handoff for handoff in fleet.spec.handoffs if handoff.producer == name],
    }
    return render(request, "dashboard/role/page.html", context)


def _triggers(fleet: Fleet, role: Role, spec: RoleSpec) -> Iterator[tuple[str, str]]:
    """Each way in which it starts by itself, with an icon."""
    for trigger in spec.triggers:
        if trigger.cron:
            yield "calendar", cron.describe(trigger.cron)
        elif trigger.slack:
            yield "slack", _("A mention in {channel}").format(channel=trigger.slack)
        else:
            yield "webhook", _("The webhook {name}").format(name=trigger.webhook)
    for handoff in fleet.spec.handoffs:
        if role.name in handoff.consumer:
            yield "handoffs", _("{contract} from {role}").format(contract=handoff.handoff, role=handoff.producer)
    for name, other in fleet.spec.roles.items():
        if role.name in other.delegates:
            yield "fork", _("A task from {role}").format(role=name)
