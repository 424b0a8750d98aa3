"""The numbers in the sidebar. A poll that draws its page anew brings them along, so that they agree with the page."""

from django.http import HttpRequest, HttpResponse
from django_htmx.http import trigger_client_event

from apps.accounts.models import User
from apps.alerts import incidents
from apps.approvals import inbox
from apps.dashboard import access
from apps.fleets import permissions
from apps.fleets.models import Fleet


def listed_fleets(user: User) -> list[Fleet]:
    return list(permissions.visible_fleets(user).filter(archived_at=None).order_by("slug").only("slug", "title"))


def send_with(request: HttpRequest, response: HttpResponse) -> None:
    if not isinstance(user := request.user, User):
        return
    counts = {"alerts": incidents.unread(user, listed_fleets(user)).count()}
    if fleet := access.context(request).get("fleet"):
        counts["approvals"] = inbox.count_pending(fleet)
    trigger_client_event(response, "fleetdash:counts", counts)
