"""The model made the same call with the same result, turn after turn."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import listing, the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in ended_by(lineage, Fault.LOOP_DETECTED):
        yield in_run(
            Code.LOOP_DETECTED,
            node.run,
            clause=f"{the(node.role)} was stopped for calling {listing(node.run.fault_subjects)} over and over",
            aside="the same input and the same result each time, although it was warned",
            fix="Say in its prompt what to do when that call does not help, then run it again.",
            remedies=[edit_role(node.role, "Edit the prompt"), *retry(lineage, node.run)],
        )
