"""A run used up its turns."""

from collections.abc import Iterator

from apps.core.text import counted
from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in ended_by(lineage, Fault.MAX_TURNS):
        yield in_run(
            Code.MAX_TURNS,
            node.run,
            clause=f"{the(node.role)} was not done after {counted(node.run.role_version.spec.max_turns, 'turn')}",
            fix="Raise the role's max_turns or give it a smaller task, then run it again.",
            remedies=[edit_role(node.role, "Raise max_turns"), *retry(lineage, node.run)],
        )
