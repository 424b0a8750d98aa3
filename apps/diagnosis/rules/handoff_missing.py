"""A producer ended without even trying a hand-off that it owed."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, Stage, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.HANDOFF_MISSING):
        tried = {call.subject for call in node.failed_calls}  # another rule says why those failed
        if owed := [contract for contract in node.run.fault_subjects if contract not in tried]:
            clause = _("the {role} ended without handing over {contracts}, even after a reminder")
            fix = _("Say in its prompt that it must hand over, also when it found nothing, then run it again.")
            remedies = [*node.retry_links, edit_role(node.role)]
            if any(call.fault != Fault.CONTRACT_VIOLATED for call in node.failed_calls):
                # Told to hand over whatever happens, a model would make the payload up.
                fix = _("It may have had nothing to hand over, since a call failed. Fix that first.")
                remedies = node.retry_links
            yield node.cause(
                Code.HANDOFF_MISSING,
                subjects=owed,
                clause=clause.format(role=node.role, contracts=listing(owed)),
                fix=fix,
                remedies=remedies,
                stage=Stage.AFTER,
            )
