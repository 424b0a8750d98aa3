"""Payloads that a contract rejected for good, as the two contract rules see them."""

import re
from dataclasses import dataclass
from typing import Any

from apps.core.text import clip
from apps.diagnosis.causes import Action, Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.rules.shared import in_run
from apps.diagnosis.wording import particulars
from apps.handoffs.models import Handoff


@dataclass(frozen=True)
class Rejection:
    handoff: Handoff
    fitted_number: int | None  # of the earlier version that would have taken it

    @property
    def follows_a_change(self) -> bool:
        return self.fitted_number is not None or self.handoff.contract.archived

    @property
    def remedies(self) -> list[Link]:
        contract = self.handoff.contract
        if contract.archived or self.handoff.payloads_expired:
            return []
        again = Link("Deliver again", Action.DELIVER_AGAIN, (self.handoff.id,))
        return [again, Link("Edit the contract", Page.EDIT_CONTRACT, (contract.name,))]


def rejections(lineage: Lineage, node: Node) -> list[Rejection]:
    """A producer that is still at work may repair its payload. One that a person refused broke no contract."""
    found = []
    for last in lineage.handoffs_of(node) if node.run.is_finished else []:
        if last.status == Handoff.Status.REJECTED and not last.was_refused:
            # Its attempts at a repair may fit neither version, so the one that fitted stands for them all.
            tries = [other for other in lineage.records.handoffs[node.run.id] if other.contract == last.contract]
            fitted = [other for other in tries if other.fitted_version]
            handoff = fitted[-1] if fitted else last
            found.append(Rejection(handoff, handoff.fitted_version.number if handoff.fitted_version else None))
    return found


def in_rejections(code: Code, node: Node, found: list[Rejection], **fields: Any) -> Cause:
    handoffs = [rejection.handoff for rejection in found]
    errors = [error for handoff in handoffs for error in handoff.errors]
    # One complaint for each field, however many items have it.
    complaints = {re.sub(r"\[\d+\]", "", error["field"]): error["message"] for error in reversed(errors)}
    evidence = [
        link
        for handoff in handoffs
        for link in (
            Link("The rejected payload", Page.HANDOFF, (handoff.id,)),
            Link(f"Versions of {handoff.contract}", Page.CONTRACT, (handoff.contract.name,)),
        )
    ]
    named = [error["field"] for error in errors if error["field"]]
    return in_run(
        code,
        node.run,
        span_id=handoffs[0].span_id,
        at=handoffs[0].judged_at,
        subjects=list(dict.fromkeys(named or (handoff.contract.name for handoff in handoffs))),
        aside=particulars(
            f"{name}: {clip(text, 150)}".removeprefix(": ") for name, text in reversed(complaints.items())
        ),
        evidence=evidence,
        **fields,
    )
