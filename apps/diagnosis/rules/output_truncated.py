"""A reply hit its token limit, or the conversation outgrew the model's context."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.OUTPUT_TRUNCATED):
        yield node.cause_in_model_call(
            Code.OUTPUT_TRUNCATED,
            lineage.failed_model_calls.get(node.run.id),
            clause=_("the answer of the {role} was cut off").format(role=node.role),
            aside=node.run.error,
            fix=_("Raise the role's max_tokens or ask for less at once, then run it again."),
            remedies=[edit_role(node.role, _("Raise max_tokens")), *node.retry_links],
        )
