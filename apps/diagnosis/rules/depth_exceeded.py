"""A sub-agent tried to delegate beyond the fleet's limit."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import in_calls, retry
from apps.diagnosis.wording import listing, the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        if refused := node.failed(Fault.DEPTH_EXCEEDED):
            yield in_calls(
                Code.DEPTH_EXCEEDED,
                node.run,
                refused,
                clause=f"{the(node.role)} could not delegate to {listing(the(call.subject) for call in refused)}",
                aside=refused[0].error,
                fix="Raise max_delegation_depth, or have the role do the task itself, then run it again.",
                remedies=[Link("Raise the limit", Page.EDIT_FLEET), *retry(lineage, node.run)],
            )
