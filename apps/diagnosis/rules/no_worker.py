"""No worker took the run, or none saw it through."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.core import clock
from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.blocked_runs import blocked_runs
from apps.runs.states import Fault, Reason


def find(lineage: Lineage) -> Iterator[Cause]:
    start_one = _("Start a worker with `fleetdash worker` or `fleetdash up`; `fleetdash doctor` says what is wrong.")
    for blocked in blocked_runs(lineage, Reason.NO_WORKER):
        run = blocked.node.run
        clause, aside, fix = _("no worker has picked up the {role}"), _("none is running"), start_one
        if lineage.has_workers:
            aside, fix = _("all of them are busy"), _("Start another worker, or raise FLEETDASH_WORKER_THREADS.")
        if run.is_finished:
            clause, aside = _("no worker picked up the {role}"), ""
        clause = clause.format(role=run.role)
        yield blocked.cause(Code.NO_WORKER, subjects=[str(run.id)], clause=clause, aside=aside, fix=fix)
    for node in lineage.nodes:
        run = node.run
        if node.fault == Fault.WORKER_LOST:
            clause = _("no worker could finish the {role}").format(role=node.role)
            detail, fix = run.error, _("Look in the worker's log for the reason, then run it again.")
        elif node.until is None and run.lease_expires_at and run.lease_expires_at < clock.now():
            clause = _("the worker that ran the {role} has stopped responding").format(role=node.role)
            detail, fix = _("The next worker goes on from the last recorded step."), start_one
        else:
            continue
        yield node.cause(Code.NO_WORKER, subjects=[run.worker], clause=clause, detail=detail, fix=fix)
