from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from ninja import Query, Router, Schema

from apps.alerts import incidents
from apps.alerts.models import Incident
from apps.api.access import actor, fleet_for, parse_id, token_of
from apps.api.lists import Listing, Paging, listing
from apps.core.errors import NotFound
from apps.fleets import permissions
from apps.web import links

router = Router()


class AlertOut(Schema):
    id: UUID
    kind: Incident.Kind
    status: Literal["open", "closed"]
    title: str
    text: str
    url: str
    role: str | None
    run_id: UUID | None
    times: int
    created_at: datetime
    last_seen_at: datetime
    closed_at: datetime | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None


class AlertFilter(Paging):
    status: Literal["open", "closed"] | None = None


@router.get("/fleets/{fleet}/alerts", response=Listing[AlertOut])
def list_alerts(request: HttpRequest, fleet: str, query: Query[AlertFilter]) -> Any:
    """An alert closes by itself once its cause has gone."""
    alerts = fleet_for(request, fleet).incidents.select_related("role")
    if query.status:
        alerts = alerts.filter(closed_at__isnull=query.status == "open")
    return listing(alerts, "-created_at", query, lambda rows: [_present(alert) for alert in rows])


@router.post("/alerts/{alert_id}/acknowledge", response=AlertOut)
def acknowledge_alert(request: HttpRequest, alert_id: str) -> Any:
    """Keeps the backup owner from being notified. The first acknowledgement counts."""
    alert = incidents.visible_to(token_of(request)).filter(id=parse_id(alert_id)).first()
    if alert is None:
        raise NotFound(f"There is no alert {alert_id}.")
    permissions.require(token_of(request), incidents.needed_to_acknowledge(alert), alert.fleet, alert.role)
    incidents.acknowledge(alert, actor=actor(request))
    alert.refresh_from_db()
    return _present(alert)


def _present(alert: Incident) -> dict[str, Any]:
    return vars(alert) | {
        "status": "closed" if alert.closed_at else "open",
        "url": links.absolute(alert.link),
        "role": alert.role.name if alert.role else None,
        "acknowledged_by": alert.acknowledged_by or None,
    }
