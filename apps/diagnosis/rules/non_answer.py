"""A role had material, and its answer holds none of it."""

from collections.abc import Iterator
from uuid import UUID

from django.utils.translation import gettext as _

from apps.core.text import clip, one_line
from apps.diagnosis.causes import Cause, Code, Stage, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.evidence.records import Form, Kind


def find(lineage: Lineage) -> Iterator[Cause]:
    clauses: dict[str, str] = {
        Form.BLANK: _("the {role} had material, and gave a blank answer"),
        Form.QUESTION: _("the {role} had material, and asked a question instead of using it"),
        Form.EXCUSE: _("the {role} had material, and wrote about itself instead of using it"),
        Form.POINTER: _("the {role} had material, and its answer holds none of it"),
    }
    unanswered = {node.run.id for node, _signs in lineage.showing(Kind.NON_ANSWER)}
    for node, signs in lineage.showing(Kind.NON_ANSWER):
        if _was_read_from_memory(lineage, node) or _was_asked_again(lineage, node, unanswered):
            continue
        said = "" if lineage.records.handoffs[node.run.id] else clip(one_line(node.run.output[:500]), 120)
        yield node.cause_in_signs(
            Code.NON_ANSWER,
            signs,
            clause=clauses[signs[0].detail].format(role=node.role),
            aside=f"“{said}”" if said else "",
            fix=_("Say in its prompt that its last message is the whole answer, and that nobody will reply to it."),
            remedies=[edit_role(node.role, _("Edit the prompt")), *node.retry_links],
            stage=Stage.AFTER,
        )


def _was_read_from_memory(lineage: Lineage, node: Node) -> bool:
    """A pointer is an answer to whoever follows it."""
    readers = (other for other in lineage.nodes if other is not node)
    return any(read.version and read.version.run_id == node.run.id for other in readers for read in other.reads)


def _was_asked_again(lineage: Lineage, node: Node, unanswered: set[UUID]) -> bool:
    calls = lineage.records.calls[node.run.parent_id] if node.run.parent_id else []
    turn = next((call.turn for call in calls if call.child_id == node.run.id), 0)
    later = (call for call in calls if call.child_id and call.subject == node.role and call.turn > turn)
    return any(not call.fault and call.child_id not in unanswered for call in later)
