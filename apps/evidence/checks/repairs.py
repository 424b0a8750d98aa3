"""A payload that came to fit its contract by losing items."""

from apps.evidence import lists
from apps.evidence.material import Material
from apps.evidence.records import MAX_SUBJECTS, Evidence, Kind, Sign
from apps.evidence.work import Work
from apps.handoffs.models import Handoff


def check(work: Work, _material: Material, evidence: Evidence) -> None:
    for accepted in work.handed_over:
        tries = [it for it in work.attempts if it.contract_id == accepted.contract_id]
        rejected = [it for it in tries if it.status == Handoff.Status.REJECTED]
        items = lists.items_of(accepted.payload)
        if not rejected or items is None:
            continue
        fullest = max(rejected, key=_count)
        if len(items) < _count(fullest):
            sign = Sign(kind=Kind.CONTRACT_VIOLATED, topic=accepted.contract.name, span_id=fullest.span_id)
            sign.subjects = list(dict.fromkeys(error["field"] for error in fullest.errors))[:MAX_SUBJECTS]
            sign.count, sign.total, sign.detail = len(items), _count(fullest), fullest.problems[:300]
            evidence.signs.append(sign)


def _count(handoff: Handoff) -> int:
    """To drop an item that stood there twice, or a blank one, is a real repair."""
    items = lists.items_of(handoff.payload) or []
    return len({repr(item) for item in items if not lists.is_void(item)})
