"""Whether anything has happened in a fleet since someone last looked.

`Fleet.changes` rises with every edit and whenever the fleet's lock is taken, except for the steps of a run. So what
was worked out from its rows still holds if it was not at work then, and the count is the same now.
"""

from django.db.models import Exists, F, OuterRef, Q

from apps.fleets.models import Fleet
from apps.runs.models import Run
from apps.runs.states import PAUSED, Status


def count(fleet_id: int) -> None:
    """For a write without `locked_fleet`. It locks the same row, so it comes first in its transaction."""
    Fleet.objects.filter(pk=fleet_id).update(changes=F("changes") + 1)


def is_at_work() -> Exists:
    """For a query of fleets. Why a run is still queued also depends on the workers and on the time."""
    runs = Run.objects.filter(fleet=OuterRef("pk"), status__in=(Status.RUNNING, Status.QUEUED))
    return Exists(runs.exclude(Q(status=Status.QUEUED, wait_reason__in=PAUSED)))
