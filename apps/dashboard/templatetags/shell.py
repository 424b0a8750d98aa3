"""What base.html needs to know. It asks by tag, so that any app's page gets the shell by extending it."""

from typing import Any

from django import template
from django.conf import settings
from django.http import HttpRequest
from django.template import Context

from apps.accounts.models import User
from apps.alerts import incidents
from apps.approvals import inbox
from apps.dashboard import counts, live
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.llm.client import missing_credentials

SWITCHER_FLEETS = 50

register = template.Library()
register.simple_tag(inbox.count_pending, name="pending_approvals")


@register.filter
def is_poll(request: HttpRequest | str) -> bool:
    return isinstance(request, HttpRequest) and bool(live.polled_region(request))


@register.simple_tag
def installation() -> dict[str, Any]:
    simulated = settings.FLEETDASH_SIMULATED_MODEL
    return {
        "demo": settings.FLEETDASH_DEMO,
        "simulated": simulated,
        "missing_key": "" if simulated or settings.FLEETDASH_DEMO else missing_credentials(),
    }


@register.simple_tag
def fleets_and_alerts(user: User) -> dict[str, Any]:
    """In one tag, so that a page works out only once which fleets the user may see."""
    fleets = counts.listed_fleets(user)
    names = [(fleet.slug, fleet.title) for fleet in fleets[:SWITCHER_FLEETS]]
    return {"fleets": names, "unread": incidents.unread(user, fleets).count()}


@register.simple_tag
def may_manage(user: User, fleet: Fleet, can: dict[str, bool] | str) -> bool:
    return can["manage"] if isinstance(can, dict) else permissions.Action.MANAGE in permissions.allowed(user, fleet)


@register.inclusion_tag("components/nav_link.html", takes_context=True)
def nav_link(
    context: Context, url: str, label: str, icon: str, *, exact: bool = False, also: str = "", count: int | None = None
) -> dict[str, Any]:
    """Current on its own address and those below it, and on the pages whose URL names are in `also`."""
    request = context["request"]
    here = request.path == url if exact else request.path.startswith(url)
    match = request.resolver_match
    related = match and not {match.url_name, match.view_name}.isdisjoint(also.split())
    return {"url": url, "label": label, "symbol": icon, "current": here or related, "count": count}
