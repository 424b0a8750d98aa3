"""A sub-agent tried to delegate beyond the fleet's limit."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, edit_fleet
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import role_listing
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        if refused := node.failed(Fault.DEPTH_EXCEEDED):
            others = role_listing(call.subject for call in refused)
            yield node.cause_in_calls(
                Code.DEPTH_EXCEEDED,
                refused,
                clause=_("the {role} could not delegate to {others}").format(role=node.role, others=others),
                aside=refused[0].error,
                fix=_("Raise max_delegation_depth, or have the role do the task itself, then run it again."),
                remedies=[
                    edit_fleet(_("Raise the limit"), "limits", "limits__max_delegation_depth"),
                    *node.retry_links,
                ],
            )
