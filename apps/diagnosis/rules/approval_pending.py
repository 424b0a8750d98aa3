"""A person was asked and has not answered, or did not in time."""

from collections.abc import Iterator

from apps.approvals.models import Approval
from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code, Link, Page, Stage, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import in_run, retry
from apps.diagnosis.wording import listing, the, when

Status = Approval.Status


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        asked = lineage.approvals_of(node)
        pending = [approval for approval in asked if approval.status == Status.PENDING]
        if not (undecided := pending or [approval for approval in asked if approval.status == Status.EXPIRED]):
            continue
        first, tools = undecided[0], listing(approval.tool for approval in undecided)
        yield in_run(
            Code.APPROVAL_PENDING,
            node.run,
            span_id=first.span_id,
            at=first.created_at,
            subjects=[name for approval in undecided for name in (str(approval.id), *approval.hooks)],
            clause=f"{the(node.role)} is waiting for a person to approve {tools}"
            if pending
            else f"nobody decided in time whether {the(node.role)} may go on with {tools}",
            aside=f"asked {when(first.created_at, lineage.fleet)}",
            detail=clip(str(first.summary.get("cause") or ""), 300),
            fix="Approve or reject it." if pending else "Run it again to ask anew.",
            evidence=[span_link(node.run, first.span_id, "The question")],
            remedies=[Link("Decide now", Page.APPROVALS)] if pending else retry(lineage, node.run),
            stage=Stage.CALL,
        )
