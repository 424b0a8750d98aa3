"""An agent that runs elsewhere, or the program around it, failed in its own code and not in a call."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage
from apps.runs.states import Fault, Status


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.PROGRAM_FAILED):
        run, subjects = node.run, []
        clause, error = _("the {role} failed in its own code").format(role=node.role), run.error
        if run.status == Status.SUCCEEDED:  # it is the last run before a failure that lies in none
            span, error = run.fault_subjects
            clause, subjects = (
                _("{span} failed after the {role} had finished").format(span=span, role=node.role),
                [span],
            )
        yield node.cause(Code.PROGRAM_FAILED, clause=clause, aside=clip(error, 300), subjects=subjects, fix="")
