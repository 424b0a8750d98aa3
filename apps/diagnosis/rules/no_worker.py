"""No worker took the run, or none saw it through."""

from collections.abc import Iterator

from apps.core import clock
from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.blocked_runs import blocked_runs
from apps.diagnosis.rules.shared import in_run, retry
from apps.diagnosis.wording import the
from apps.runs.vocabulary import Fault, Reason

_START_ONE = "Start a worker with `fleetdash worker` or `fleetdash up`; `fleetdash doctor` says what is wrong."
_ADD_ONE = "Start another worker, or raise FLEETDASH_WORKER_THREADS."
_READ_THE_LOG = "Look in the worker's log for the reason, then run it again."


def find(lineage: Lineage) -> Iterator[Cause]:
    for blocked in blocked_runs(lineage, Reason.NO_WORKER):
        run, busy = blocked.run, lineage.has_workers
        yield blocked.cause(
            Code.NO_WORKER,
            subjects=[str(run.id)],
            clause=f"no worker {'picked' if run.is_finished else 'has picked'} up {the(run.role)}",
            aside="" if run.is_finished else "all of them are busy" if busy else "none is running",
            fix=_ADD_ONE if busy else _START_ONE,
            remedies=retry(lineage, run),
        )
    for node in lineage.nodes:
        run = node.run
        if node.fault in (Fault.WORKER_LOST, Fault.INTERNAL_ERROR):
            clause, detail, fix = f"no worker could finish {the(node.role)}", run.error, _READ_THE_LOG
        elif node.until is None and run.lease_expires_at and run.lease_expires_at < clock.now():
            clause = f"the worker that ran {the(node.role)} has gone silent"
            detail, fix = "The next worker goes on from the last recorded step.", _START_ONE
        else:
            continue
        remedies = retry(lineage, run)
        yield in_run(
            Code.NO_WORKER, run, subjects=[run.worker], clause=clause, detail=detail, fix=fix, remedies=remedies
        )
