"""A run's time ran out."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import in_run, retry
from apps.diagnosis.wording import listing, the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        run = node.run
        # A sub-agent shares its caller's deadline, and which of the two is stopped first is chance.
        caller = lineage.records.runs[run.parent_id] if run.parent_id else None
        shared = caller and caller.fault == Fault.TIMED_OUT and run.started_at and lineage.ended_with_its_caller(run)
        if node.fault == Fault.TIMED_OUT or (shared and node.fault == Fault.CANCELLED):
            yield in_run(
                Code.TIMED_OUT,
                run,
                clause=f"{the(node.role)} ran out of time",
                aside=f"it was waiting for {listing(run.fault_subjects)}" if run.fault_subjects else "",
                detail=run.error,
                fix="Run it again. If it needs this long every time, raise its timeout, and its callers' too.",
                remedies=[*retry(lineage, run), edit_role(node.role, "Raise the timeout")],
            )
