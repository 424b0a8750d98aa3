"""An agent that runs elsewhere, or the program around it, failed, and in none of the calls that it reported."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage
from apps.runs.states import Fault, Status


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.PROGRAM_FAILED):
        clause, error = _("the {role} stopped with an error").format(role=node.role), node.run.error
        subjects = []
        if node.run.status == Status.SUCCEEDED:  # the last run holds a failure that lies in none
            span, error = node.run.fault_subjects
            clause = _("the program around the {role} failed in {span}").format(role=node.role, span=span)
            subjects = [span]
        fix = _("Open the span for its error, and fix it in the program that sent the trace.")
        yield node.cause(Code.PROGRAM_FAILED, clause=clause, aside=clip(error, 300), subjects=subjects, fix=fix)
