"""A person was asked and has not answered, or did not in time."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.approvals.models import Approval
from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code, Link, Page, Stage, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing, when


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        asked = lineage.approvals_of(node)
        pending = [approval for approval in asked if approval.status == Approval.Status.PENDING]
        expired = [approval for approval in asked if approval.status == Approval.Status.EXPIRED]
        if not (undecided := pending or expired):
            continue
        first = undecided[0]
        clause = _("nobody decided in time whether the {role} may go on with {tools}")
        if pending:
            clause = _("the {role} is waiting for a person to approve {tools}")
        yield node.cause(
            Code.APPROVAL_PENDING,
            span_id=first.span_id,
            at=first.created_at,
            subjects=[name for approval in undecided for name in (str(approval.id), *approval.hooks)],
            clause=clause.format(role=node.role, tools=listing(approval.tool for approval in undecided)),
            aside=_("asked {when}").format(when=when(first.created_at, lineage.fleet)),
            detail=clip(str(first.summary.get("cause") or ""), 300),
            fix=_("Approve or reject it.") if pending else _("Retry the run to request approval again."),
            evidence=[span_link(node.run, first.span_id, _("The approval request"))],
            remedies=[Link(_("Decide now"), Page.APPROVALS)] if pending else node.retry_links,
            stage=Stage.CALL,
        )
