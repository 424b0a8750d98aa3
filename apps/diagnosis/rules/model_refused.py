"""The model declined the task."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.MODEL_REFUSED):
        yield node.cause_in_model_call(
            Code.MODEL_REFUSED,
            lineage.failed_model_calls.get(node.run.id),
            clause=_("the model refused the task of the {role}").format(role=node.role),
            aside=node.run.error.removeprefix("The model refused.").strip(),
            fix=_("Reword the prompt or the input, then run it again."),
            remedies=[edit_role(node.role, _("Edit the prompt")), *node.retry_links],
        )
