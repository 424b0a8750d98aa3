"""The answer holds a figure that its source does not. It is laid at the role that first wrote it."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, Stage, edit_role, run_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing
from apps.evidence.records import Kind


def find(lineage: Lineage) -> Iterator[Cause]:
    for writer, last, signs in lineage.arising_elsewhere(Kind.UNSUPPORTED_FIGURE):
        misquoted = [sign for sign in signs if sign.detail]
        clause = _("the {role} wrote {figures}, which it was not given")
        if len(misquoted) == len(signs):
            clause = _("the {role} wrote {figures} where its source says {given}")
        figures, given = listing(sign.subjects[0] for sign in signs), listing(sign.detail for sign in signs)
        yield writer.cause_in_signs(
            Code.UNSUPPORTED_FIGURE,
            signs,
            shown_in=last.run,
            clause=clause.format(role=writer.role, figures=figures, given=given),
            fix=_("Check the figure against its source. Say in the prompt that figures are to be copied exactly."),
            evidence=[run_link(writer.run), run_link(last.run)],
            remedies=[edit_role(writer.role, _("Edit the prompt")), *writer.retry_links],
            stage=Stage.AFTER,
        )
