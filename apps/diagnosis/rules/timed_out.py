"""A run's time ran out."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        run = node.run
        # A sub-agent shares its caller's deadline, and which of the two is stopped first is chance.
        caller = lineage.records.runs[run.parent_id] if run.parent_id else None
        shared = caller and caller.fault == Fault.TIMED_OUT and run.started_at and lineage.ended_with_its_caller(run)
        if node.fault == Fault.TIMED_OUT or (shared and node.fault == Fault.CANCELLED):
            awaited = listing(run.fault_subjects)
            yield node.cause(
                Code.TIMED_OUT,
                clause=_("the {role} ran out of time").format(role=node.role),
                aside=_("it was waiting for {subjects}").format(subjects=awaited) if awaited else "",
                detail=run.error,
                fix=_("Run it again. If it needs this long every time, raise its timeout, and its callers' too."),
                remedies=[*node.retry_links, edit_role(node.role, _("Raise the timeout"))],
            )
