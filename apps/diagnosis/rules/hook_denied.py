"""A rule, or the person whom it asked, said no."""

from collections.abc import Iterator

from apps.approvals.models import Approval
from apps.diagnosis.causes import Cause, Code, Link, Page, Stage
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import empty_handoff_effect, in_calls, in_run, retry
from apps.diagnosis.wording import listing, particulars, the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        denied = node.failed(Fault.HOOK_DENIED)
        rejected = [asked for asked in lineage.approvals_of(node) if asked.status == Approval.Status.REJECTED]
        hooks = [name for call in denied for name in call.fault_subjects]
        subjects = list(dict.fromkeys(hooks + [name for asked in rejected for name in asked.hooks or [asked.tool]]))
        reasons = particulars([*(call.error for call in denied if call.error), *(asked.verdict for asked in rejected)])
        if denied:
            tools = listing(call.name for call in denied)
            yield in_calls(
                Code.HOOK_DENIED,
                node.run,
                denied,
                subjects=subjects,
                clause=f"the rule {listing(hooks)} did not let {the(node.role)} use {tools}",
                aside=reasons,
                effect=empty_handoff_effect(lineage, node),
                fix="If the call should have been allowed, change the rule and run it again.",
                remedies=[Link("Edit the rules", Page.EDIT_FLEET), *retry(lineage, node.run)],
            )
        elif rejected:
            yield in_run(
                Code.HOOK_DENIED,
                node.run,
                span_id=rejected[0].span_id,
                at=rejected[0].decided_at,
                subjects=subjects,
                clause=f"{the(node.role)} was refused approval for {listing(asked.tool for asked in rejected)}",
                aside=reasons,
                fix="Settle the objection, then run it again to ask anew.",
                evidence=[Link("The decision", Page.APPROVALS)],
                remedies=retry(lineage, node.run),
                stage=Stage.CALL,
            )
