from contextlib import suppress
from typing import Any
from uuid import UUID

from django import template
from django.http import HttpRequest

from apps.demo import faults, samples, stage
from apps.demo.views import LAST_ANSWERED
from apps.fleets.models import Fleet

register = template.Library()


@register.simple_tag
def breakage(request: HttpRequest, fleet: Fleet) -> dict[str, Any] | None:
    """What the panel shows, or nothing where it has no place."""
    if not stage.has_world() or fleet.slug not in samples.FIRST_RUNS:
        return None
    following, run_id = None, request.GET.get("broke", "")
    if run_id != request.session.get(LAST_ANSWERED):
        with suppress(ValueError):
            following = fleet.runs.filter(id=UUID(run_id)).first()
    # The demo opens on the watchlist, so all are offered there.
    offered = [fault for fault in faults.FAULTS.values() if fleet.slug in (fault.fleet, samples.WATCHLIST)]
    return {"faults": offered, "planted": faults.planted(fleet), "following": following}
