"""A payload was rejected that the contract's version before would have taken."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.rejections import Rejection, in_rejections, rejections
from apps.diagnosis.rules.shared import retry
from apps.diagnosis.wording import listing, sentence, the, when


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        if not (changed := [found for found in rejections(lineage, node) if found.follows_a_change]):
            continue
        first = changed[0]
        contract, version = first.handoff.contract, first.handoff.contract_version
        if contract.archived:
            clause, detail = f"the contract {contract} was removed from the fleet", ""
        else:
            clause = f"{version.author} changed the contract {contract} {when(version.created_at, lineage.fleet)}"
            detail = f"The payload fits version {first.fitted_number} and not version {version.number}."
        yield in_rejections(
            Code.CONTRACT_CHANGED,
            node,
            changed,
            clause=f"what {the(node.role)} handed over was rejected after {clause}",
            effect=f"{listing(map(the, version.spec.consumer))} received nothing",
            detail=f"{detail} {sentence(f'The note on the change: {version.note}') if version.note else ''}".strip(),
            fix=f"Restore the contract and deliver the payload again, or teach {the(node.role)} the new one.",
            remedies=[*_restore(first), *first.remedies, *retry(lineage, node.run)],
        )


def _restore(rejection: Rejection) -> list[Link]:
    contract = rejection.handoff.contract
    if contract.archived or contract.current_id != rejection.handoff.contract_version_id:
        return []
    number = rejection.fitted_number
    return [Link(f"Restore version {number} of the contract", Page.RESTORE_CONTRACT, (contract.name, number))]
