"""A person rated the answer bad."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.core.text import clip, one_line
from apps.diagnosis.causes import Cause, Code, Stage, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing, particulars


def find(lineage: Lineage) -> Iterator[Cause]:
    """That an empty or a missing answer was of no use does not say why it is so."""
    for node in lineage.nodes:
        run = node.run
        if run.id not in lineage.records.rated_bad or run not in lineage.results:
            continue
        ratings = list(run.ratings.filter(good=False).select_related("user", "token").order_by("at"))
        if not ratings or not lineage.expectation.is_met_by(run):
            continue
        raters = [rating.rater for rating in ratings]
        clause = _("the answer of the {role} was rated as not useful by {raters}")
        yield node.cause(
            Code.RATED_BAD,
            at=ratings[0].at,
            subjects=raters,
            clause=clause.format(role=node.role, raters=listing(raters)),
            aside=particulars(clip(one_line(rating.note), 200) for rating in ratings),
            fix=_("Read the answer beside what the role was given, then change its prompt, or add an eval."),
            remedies=[edit_role(node.role), *node.retry_links],
            stage=Stage.AFTER,
        )
