"""Payloads that a contract rejected in the end, as the two contract rules see them."""

import re
from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from apps.core.text import clip
from apps.diagnosis.causes import Action, Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import particulars, role_listing
from apps.handoffs.models import Handoff


def follows_a_change(handoff: Handoff) -> bool:
    """An earlier version of the contract would have taken it, or the contract was removed."""
    return handoff.fitted_version is not None or handoff.contract.archived


def redelivery_links(handoff: Handoff) -> list[Link]:
    if handoff.contract.archived or handoff.payloads_expired:
        return []
    again = Link(_("Deliver again"), Action.DELIVER_AGAIN, (handoff.id,))
    if handoff.newer.exists():  # the payload's own page warns of it, and can deliver anyway
        again = Link(_("A newer payload exists"), Page.HANDOFF, (handoff.id,))
    return [again, Link(_("Edit the contract"), Page.EDIT_CONTRACT, (handoff.contract.name,))]


def rejections(lineage: Lineage, node: Node) -> Iterator[Handoff]:
    """A producer that is still at work may repair its payload. One that a person refused broke no contract."""
    for last in lineage.handoffs_of(node) if node.run.is_finished else []:
        if node.run.is_observed and last.errors:  # it is checked, and nothing holds it back
            yield last
        elif last.status == Handoff.Status.REJECTED and not last.was_refused:
            # Its attempts at a repair may fit neither version, so the one that fitted stands for them all.
            tries = [other for other in lineage.records.handoffs[node.run.id] if other.contract == last.contract]
            fitted = [other for other in tries if other.fitted_version]
            yield fitted[-1] if fitted else last


def cause_in_rejections(code: Code, node: Node, handoffs: list[Handoff], **fields: Any) -> Cause:
    errors = [error for handoff in handoffs for error in handoff.errors]
    # One message for each field, however many items have it.
    messages = {re.sub(r"\[\d+\]", "", error["field"]): error["message"] for error in reversed(errors)}
    problems = [f"{name}: {clip(text, 150)}".removeprefix(": ") for name, text in reversed(messages.items())]
    evidence = []
    for handoff in handoffs:
        name = handoff.contract.name
        label = _("The payload") if node.run.is_observed else _("The rejected payload")
        evidence.append(Link(label, Page.HANDOFF, (handoff.id,)))
        evidence.append(Link(_("Versions of {name}").format(name=name), Page.CONTRACT, (name,)))
    named = [error["field"] for error in errors if error["field"]]
    effect = _("{roles} received nothing").format(roles=role_listing(handoffs[0].contract_version.spec.consumer))
    return node.cause(
        code,
        span_id=handoffs[0].span_id,
        at=handoffs[0].judged_at,
        subjects=list(dict.fromkeys(named or (handoff.contract.name for handoff in handoffs))),
        aside=particulars(problems),
        effect="" if node.run.is_observed else effect,
        evidence=evidence,
        **fields,
    )
