"""A run used up its turns."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.MAX_TURNS):
        count = node.run.role_version.spec.max_turns
        yield node.cause(
            Code.MAX_TURNS,
            clause=ngettext(
                "the {role} was not done after {count:,} turn", "the {role} was not done after {count:,} turns", count
            ).format(role=node.role, count=count),
            fix=_("Raise the role's max_turns or give it a smaller task, then run it again."),
            remedies=[edit_role(node.role, _("Raise max_turns")), *node.retry_links],
        )
