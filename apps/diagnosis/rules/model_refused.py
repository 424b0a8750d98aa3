"""The model declined the task."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in ended_by(lineage, Fault.MODEL_REFUSED):
        yield in_run(
            Code.MODEL_REFUSED,
            node.run,
            clause=f"the model refused the task of {the(node.role)}",
            aside=node.run.error.removeprefix("The model refused.").strip(),
            fix="Reword the prompt or the input, then run it again.",
            remedies=[edit_role(node.role, "Edit the prompt"), *retry(lineage, node.run)],
        )
