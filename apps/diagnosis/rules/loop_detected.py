"""The model made the same call with the same result, turn after turn."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.LOOP_DETECTED):
        tools = listing(node.run.fault_subjects)
        yield node.cause(
            Code.LOOP_DETECTED,
            clause=_("the {role} was stopped for calling {tools} over and over").format(role=node.role, tools=tools),
            aside=_("the same input and the same result each time, although it was warned"),
            fix=_("Say in its prompt what to do when that call does not help, then run it again."),
            remedies=[edit_role(node.role, _("Edit the prompt")), *node.retry_links],
        )
