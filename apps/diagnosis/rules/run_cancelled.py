"""Someone cancelled the run."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.core import clock
from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.blocked_runs import blocked_runs
from apps.diagnosis.wording import when
from apps.runs.states import PAUSED, Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    cancelled = lineage.ended_by(Fault.CANCELLED)
    paused = {blocked.node.run for blocked in blocked_runs(lineage, *PAUSED)} if cancelled else set()
    for node in cancelled:
        run = node.run
        if run in paused or lineage.ended_with_its_caller(run):
            continue
        by_whom = run.error.removeprefix("Cancelled ").rstrip(".")
        yield node.cause(
            Code.RUN_CANCELLED,
            subjects=[str(run.id)],
            clause=_("the run of the {role} was cancelled").format(role=node.role),
            aside=f"{by_whom} {when(run.ended_at or clock.now(), lineage.fleet)}",
            fix=_("Run it again if its work is still wanted."),
        )
