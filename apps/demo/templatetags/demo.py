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
    if not stage.has_world() or fleet.slug != samples.WATCHLIST:
        return None
    following, run_id = None, request.GET.get("broke", "")
    if run_id != request.session.get(LAST_ANSWERED):
        with suppress(ValueError):
            following = fleet.runs.filter(id=UUID(run_id)).first()
    return {"faults": faults.FAULTS.values(), "planted": faults.planted(fleet), "following": following}
