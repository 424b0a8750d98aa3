"""A payload broke its contract, and was never repaired, or only by leaving items out."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.causes import Cause, Code, Link, Page, Stage, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.rejections import cause_in_rejections, follows_a_change, redelivery_links, rejections
from apps.evidence.records import Kind
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        if broken := [found for found in rejections(lineage, node) if not follows_a_change(found)]:
            handoff = broken[0]
            # A key that is not there, or a run that something else ended before it could repair, comes first.
            follows = handoff.missing_keys or node.fault not in ("", Fault.CONTRACT_VIOLATED, Fault.HANDOFF_MISSING)
            clause = _("what the {role} handed over broke the contract {contract}")
            yield cause_in_rejections(
                Code.CONTRACT_VIOLATED,
                node,
                broken,
                clause=clause.format(role=node.role, contract=handoff.contract),
                fix=_("Fix its prompt and run it again, or loosen the contract and deliver again."),
                remedies=[*node.retry_links, edit_role(node.role), *redelivery_links(handoff)],
                stage=Stage.AFTER if follows else Stage.ENDING,
            )
        elif signs := node.signs(Kind.CONTRACT_VIOLATED):
            sign = signs[0]
            clause = ngettext(
                "the {role} left out its {count:,} item to fit the contract {contract}",
                "the {role} left out {lost:,} of {count:,} items to fit the contract {contract}",
                sign.total,
            )
            yield node.cause_in_signs(
                Code.CONTRACT_VIOLATED,
                signs,
                clause=clause.format(
                    role=node.role, lost=sign.total - sign.count, count=sign.total, contract=sign.topic
                ),
                aside=sign.detail,
                fix=_("Say in its prompt how to repair an item, or loosen the contract, then run it again."),
                remedies=[edit_role(node.role), *_edit_contract(lineage, sign.topic), *node.retry_links],
                stage=Stage.AFTER,
            )


def _edit_contract(lineage: Lineage, name: str) -> list[Link]:
    return [Link(_("Edit the contract"), Page.EDIT_CONTRACT, (name,))] if lineage.fleet.spec.handoff(name) else []
