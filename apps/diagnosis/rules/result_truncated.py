"""fleetdash cut a result, and the model did not ask for the rest."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing, particulars, site_names
from apps.evidence.records import Kind


def find(lineage: Lineage) -> Iterator[Cause]:
    for node, signs in lineage.showing(Kind.RESULT_TRUNCATED):
        names = site_names({sign.subjects[0] for sign in signs})
        clause = _("the {role} saw only the start of {subjects}")
        share = _("{seen:,} of {length:,} characters")
        yield node.cause_in_signs(
            Code.RESULT_TRUNCATED,
            signs,
            clause=clause.format(role=node.role, subjects=listing(names[sign.subjects[0]] for sign in signs)),
            aside=particulars(share.format(seen=sign.count, length=sign.total) for sign in signs),
            effect=lineage.empty_handoff_effect(node),
            fix=_("Have it ask for less at a time or read on, or select the part of the page that matters."),
            remedies=[edit_role(node.role), *node.retry_links],
        )
