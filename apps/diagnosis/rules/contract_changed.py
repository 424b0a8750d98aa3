"""A payload was rejected that the contract's version before would have taken."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.rejections import (
    cause_in_rejections,
    follows_a_change,
    redelivery_links,
    rejections,
)
from apps.diagnosis.wording import sentence, when


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        if not (changed := [found for found in rejections(lineage, node) if follows_a_change(found)]):
            continue
        first = changed[0]
        contract, version = first.contract, first.contract_version
        clause = _("what the {role} handed over was rejected after the contract {contract} was removed from the fleet")
        notes = [_("The note on the change: {note}").format(note=version.note)] if version.note else []
        remedies = [*redelivery_links(first), *node.retry_links]
        if first.fitted_version and not contract.archived:
            old = first.fitted_version.number
            clause = _("what the {role} handed over was rejected after {author} changed the contract {contract} {when}")
            fits = _("The payload fits version {old} and not version {new}.")
            notes.insert(0, fits.format(old=old, new=version.number))
            if contract.current_id == version.pk:
                label = _("Restore version {number} of the contract").format(number=old)
                remedies.insert(0, Link(label, Page.RESTORE_CONTRACT, (contract.name, old)))
        moment = when(version.created_at, lineage.fleet)
        fix = _("Restore the contract and deliver the payload again, or update the {role} to match the new one.")
        yield cause_in_rejections(
            Code.CONTRACT_CHANGED,
            node,
            changed,
            clause=clause.format(role=node.role, author=version.author, contract=contract, when=moment),
            detail=" ".join(map(sentence, notes)),
            fix=fix.format(role=node.role),
            remedies=remedies,
        )
