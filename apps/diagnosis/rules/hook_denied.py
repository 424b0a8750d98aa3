"""A rule, or the person whom it asked, said no."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.approvals.models import Approval
from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code, Link, Page, Stage, edit_fleet
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import listing, particulars
from apps.fleets.spec import GUARD
from apps.runs.labels import Label
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        denied = node.failed(Fault.HOOK_DENIED)
        rejected = [asked for asked in lineage.approvals_of(node) if asked.status == Approval.Status.REJECTED]
        hooks = [name for call in denied for name in call.fault_subjects]
        subjects = list(dict.fromkeys(hooks + [name for asked in rejected for name in asked.hooks or [asked.tool]]))
        reasons = particulars([*(call.error for call in denied if call.error), *(asked.verdict for asked in rejected)])
        if set(hooks) == {GUARD} and _is_the_guard_s(node):
            clause = _("the guard did not let the {role} use {tools}")
            yield node.cause_in_calls(
                Code.HOOK_DENIED,
                denied,
                subjects=subjects,
                clause=clause.format(role=node.role, tools=listing(call.name for call in denied)),
                aside=reasons,
                effect=lineage.empty_handoff_effect(node),
                fix=_fix_for_the_guard(node),
                remedies=[edit_fleet(_("Edit the guard"), "guard"), *node.retry_links],
            )
        elif denied:
            clause = _("the rule {hooks} did not let the {role} use {tools}")
            yield node.cause_in_calls(
                Code.HOOK_DENIED,
                denied,
                subjects=subjects,
                clause=clause.format(hooks=listing(hooks), role=node.role, tools=listing(call.name for call in denied)),
                aside=reasons,
                effect=lineage.empty_handoff_effect(node),
                fix=_("If the call should have been allowed, change the rule and run it again."),
                remedies=[edit_fleet(_("Edit the rules"), "hooks"), *node.retry_links],
            )
        elif rejected:
            tools = listing(asked.tool for asked in rejected)
            guarded = [asked for asked in rejected if GUARD in asked.hooks and _is_the_guard_s(node)]
            yield node.cause(
                Code.HOOK_DENIED,
                span_id=rejected[0].span_id,
                at=rejected[0].decided_at,
                subjects=subjects,
                clause=_("the {role} was refused approval for {tools}").format(role=node.role, tools=tools),
                aside=reasons,
                detail=clip(str(guarded[0].summary.get("cause") or ""), 300) if guarded else "",
                fix=_fix_for_a_rejection(guard_asked=bool(guarded)),
                remedies=[] if guarded else node.retry_links,  # a retry would be given the same text
                evidence=[Link(_("The decision"), Page.APPROVALS)],
                stage=Stage.CALL,
            )


def _is_the_guard_s(node: Node) -> bool:
    """While the guard is off, a fleet's own hook may have its name."""
    return Label.UNTRUSTED in node.run.labels and all(hook.name != GUARD for hook in node.run.fleet_spec.hooks)


def _fix_for_a_rejection(*, guard_asked: bool) -> str:
    if guard_asked:
        return _(
            "The guard asked, and the call was not made. If the outside text asked for it, "
            "stop reading that source, or let no free text from it reach this role."
        )
    return _("Resolve the reason for the rejection, then retry.")


def _fix_for_the_guard(node: Node) -> str:
    if Label.CONFIDENTIAL in node.run.labels:
        return _(
            "Check whether the outside text asked for the call. If the call was right, let the guard ask a person, "
            "or give the outside text and the confidential data to different roles."
        )
    return _(
        "Check whether the outside text asked for the call. If the call was right, let the guard ask a person, "
        "or add a hook that allows and trusts such calls."
    )
