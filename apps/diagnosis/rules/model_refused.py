"""The model declined the task."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for member in ended_by(lineage, Fault.MODEL_REFUSED):
        yield in_run(
            Code.MODEL_REFUSED,
            member.run,
            clause=f"the model refused the task of {the(member.role)}",
            aside=member.run.error.removeprefix("The model refused.").strip(),
            fix="Reword the prompt or the input, then run it again.",
            remedies=[edit_role(member.role, "Edit the prompt"), *retry(lineage, member.run)],
        )
