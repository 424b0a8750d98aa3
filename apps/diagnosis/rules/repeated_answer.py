"""A role gave the same answer as last time, from different input."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, Link, Page, Stage, edit_role, run_link
from apps.diagnosis.lineage import Lineage
from apps.evidence.records import Kind


def find(lineage: Lineage) -> Iterator[Cause]:
    for node, signs in lineage.showing(Kind.REPEATED_ANSWER):
        clause = _("the {role} gave the same answer as last time, though it was given something else")
        yield node.cause_in_signs(
            Code.REPEATED_ANSWER,
            signs,
            clause=clause.format(role=node.role),
            fix=_("Look for where it got the old answer, such as memory or its prompt, and take that away."),
            evidence=[run_link(node.run), Link(_("The run before"), Page.RUN, (signs[0].other_run_id,))],
            remedies=[edit_role(node.role), *node.retry_links],
            stage=Stage.AFTER,
        )
