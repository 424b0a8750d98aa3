"""A payload was rejected that the contract's version before would have taken."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.rejections import Rejection, cause_in_rejections, rejections
from apps.diagnosis.wording import sentence, when


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        if not (changed := [found for found in rejections(lineage, node) if found.follows_a_change]):
            continue
        first = changed[0]
        contract, version = first.handoff.contract, first.handoff.contract_version
        clause = _("what the {role} handed over was rejected after the contract {contract} was removed from the fleet")
        notes = [_("The note on the change: {note}").format(note=version.note)] if version.note else []
        if not contract.archived:
            clause = _("what the {role} handed over was rejected after {author} changed the contract {contract} {when}")
            fits = _("The payload fits version {old} and not version {new}.")
            notes.insert(0, fits.format(old=first.fitted_number, new=version.number))
        moment = when(version.created_at, lineage.fleet)
        fix = _("Restore the contract and deliver the payload again, or update the {role} to match the new one.")
        yield cause_in_rejections(
            Code.CONTRACT_CHANGED,
            node,
            changed,
            clause=clause.format(role=node.role, author=version.author, contract=contract, when=moment),
            detail=" ".join(map(sentence, notes)),
            fix=fix.format(role=node.role),
            remedies=[*_restore_links(first), *first.remedies, *node.retry_links],
        )


def _restore_links(rejection: Rejection) -> list[Link]:
    contract = rejection.handoff.contract
    if contract.archived or contract.current_id != rejection.handoff.contract_version_id:
        return []
    label = _("Restore version {number} of the contract").format(number=rejection.fitted_number)
    return [Link(label, Page.RESTORE_CONTRACT, (contract.name, rejection.fitted_number))]
