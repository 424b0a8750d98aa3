"""A reply hit its token limit, or the conversation outgrew the model's context."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in ended_by(lineage, Fault.OUTPUT_TRUNCATED):
        yield in_run(
            Code.OUTPUT_TRUNCATED,
            node.run,
            clause=f"the answer of {the(node.role)} was cut off",
            aside=node.run.error,
            fix="Raise the role's max_tokens or ask for less at once, then run it again.",
            remedies=[edit_role(node.role, "Raise max_tokens"), *retry(lineage, node.run)],
        )
