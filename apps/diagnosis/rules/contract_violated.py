"""A payload broke its contract, and was never repaired."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, Stage, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.rejections import in_rejections, rejections
from apps.diagnosis.rules.shared import retry
from apps.diagnosis.wording import listing, the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        if broken := [found for found in rejections(lineage, node) if not found.follows_a_change]:
            handoff = broken[0].handoff
            # A key that is not there, or a run that something else ended before it could repair, comes first.
            follows = handoff.missing_keys or node.fault not in ("", Fault.CONTRACT_VIOLATED, Fault.HANDOFF_MISSING)
            yield in_rejections(
                Code.CONTRACT_VIOLATED,
                node,
                broken,
                clause=f"what {the(node.role)} handed over broke the contract {handoff.contract}",
                effect=f"{listing(map(the, handoff.contract_version.spec.consumer))} received nothing",
                fix="Mend its prompt and run it again, or loosen the contract and deliver again.",
                remedies=[*retry(lineage, node.run), edit_role(node.role), *broken[0].remedies],
                stage=Stage.AFTER if follows else Stage.ENDING,
            )
