"""A payload broke its contract, and was never repaired."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, Stage, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.rejections import cause_in_rejections, follows_a_change, redelivery_links, rejections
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
