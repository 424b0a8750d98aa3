"""A fault in fleetdash itself ended the run."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.INTERNAL_ERROR):
        yield node.cause(
            Code.INTERNAL_ERROR,
            subjects=[node.run.worker],
            clause=_("the {role} was stopped by an error inside fleetdash").format(role=node.role),
            detail=node.run.error,
            fix=_("Run it again. If it happens again, report the error from the worker's log."),
        )
