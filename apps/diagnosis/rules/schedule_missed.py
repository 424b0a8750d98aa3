"""A schedule came due and started nothing."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import start
from apps.diagnosis.skipped_starts import Why
from apps.diagnosis.wording import the, when

_REASONS = {
    Why.NO_SCHEDULER: ("no scheduler was running", "Start one with `fleetdash scheduler` or `fleetdash up`."),
    Why.QUEUE_FULL: ("the fleet's queue was full", "Let the queue drain, then run it by hand."),
}


def find(lineage: Lineage) -> Iterator[Cause]:
    for skip in lineage.skips:
        if skip.why in _REASONS and skip.due_at:
            reason, fix = _REASONS[skip.why]
            yield Cause(
                code=Code.SCHEDULE_MISSED,
                role=skip.role,
                at=skip.due_at,
                subjects=[skip.due_at.isoformat()],
                clause=f"{the(skip.role)} did not start {when(skip.due_at, lineage.fleet)}",
                aside=reason,
                fix=fix,
                evidence=[Link("Schedulers and the next ticks", Page.QUEUE)],
                remedies=[start(skip.role)],
            )
