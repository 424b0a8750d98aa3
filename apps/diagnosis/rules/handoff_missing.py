"""A producer ended without even trying a hand-off that it owed."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, Stage, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import listing, the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in ended_by(lineage, Fault.HANDOFF_MISSING):
        tried = {call.subject for call in node.failed_calls}  # another rule says why those failed
        if owed := [contract for contract in node.run.fault_subjects if contract not in tried]:
            yield in_run(
                Code.HANDOFF_MISSING,
                node.run,
                subjects=owed,
                clause=f"{the(node.role)} ended without handing over {listing(owed)}, even after a reminder",
                fix="Say in its prompt that it must hand over, also when it found nothing, then run it again.",
                remedies=[*retry(lineage, node.run), edit_role(node.role)],
                stage=Stage.AFTER,
            )
