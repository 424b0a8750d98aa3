"""A role saw changes or received items, and did not pass them all on."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.causes import Cause, Code, Stage, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing, site_names
from apps.evidence.records import Kind


def find(lineage: Lineage) -> Iterator[Cause]:
    for node, signs in lineage.showing(Kind.FINDINGS_DROPPED):
        lost, total = sum(sign.count for sign in signs), signs[0].total
        clause = ngettext(
            "the {role} left out the finding that it was given",
            "the {role} left out {lost:,} of the {count:,} findings that it was given",
            total,
        )
        if all(sign.topic in node.pages for sign in signs):
            clause = ngettext(
                "the {role} saw a change and did not pass it on",
                "the {role} saw changes on {count:,} sites and left out {lost:,} of them",
                total,
            )
        names = site_names(node.pages)
        yield node.cause_in_signs(
            Code.FINDINGS_DROPPED,
            signs,
            clause=clause.format(role=node.role, lost=lost, count=total),
            aside=listing(names.get(subject, subject) for sign in signs for subject in sign.subjects),
            fix=_("If they matter, say in its prompt what it must pass on, then run it again."),
            remedies=[edit_role(node.role, _("Edit the prompt")), *node.retry_links],
            stage=Stage.LAST,
        )
