"""A schedule came due and started nothing."""

from collections.abc import Iterator

from apps.diagnosis.absences import Why
from apps.diagnosis.causes import Cause, Code, Link, Place
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import start
from apps.diagnosis.wording import the, when

_REASONS = {
    Why.NO_SCHEDULER: ("no scheduler was running", "Start one with `fleetdash scheduler` or `fleetdash up`."),
    Why.QUEUE_FULL: ("the fleet's queue was full", "Let the queue drain, then run it by hand."),
}


def find(lineage: Lineage) -> Iterator[Cause]:
    for absence in lineage.absences:
        if absence.why in _REASONS and absence.due_at:
            reason, fix = _REASONS[absence.why]
            yield Cause(
                code=Code.SCHEDULE_MISSED,
                role=absence.role,
                at=absence.due_at,
                subjects=[absence.due_at.isoformat()],
                clause=f"{the(absence.role)} did not start {when(absence.due_at, lineage.fleet)}",
                aside=reason,
                fix=fix,
                evidence=[Link("Schedulers and the next ticks", Place.QUEUE)],
                remedies=[start(absence.role)],
            )
