"""Asks a person whether a tool call may run."""

from collections.abc import Iterable
from typing import Any

from apps.agents.results import save_call
from apps.agents.schemas.translation import original_input
from apps.agents.tools.base import Call, ToolError
from apps.approvals import inbox
from apps.approvals.models import Approval
from apps.core.text import as_text, clip
from apps.fleets.spec import GUARD
from apps.llm.replies import text_of
from apps.runs.journal import Journal
from apps.runs.labels import Label
from apps.runs.models import Step
from apps.runs.states import Fault
from apps.runs.transcript import tool_uses

_INTERRUPTED = "A worker stopped while this call was under way, so it may or may not have taken effect."


def ask_for_rules(call: Call, journal: Journal, rules: dict[str, str]) -> None:
    """Rules that name different approvers ask one after the other, so that nobody decides for another's rule."""
    approvers = {hook.name: set(hook.approvers) for hook in call.run.fleet_spec.hooks}
    first = approvers.get(next(iter(rules)), set())
    rules = {name: reason for name, reason in rules.items() if approvers.get(name, set()) == first}
    said = text_of(journal.last_turn.content).strip() if journal.last_turn else ""
    recommendation = clip(said, 1000) or f"Allow {call.record.name} with {clip(as_text(call.input), 300)}."
    if GUARD in rules and Label.UNTRUSTED in call.labels:  # then the model's advice may be a page's
        quoted = f" The model says: {clip(said, 1000)}" if said else ""
        recommendation = f"Approve only if you want this call yourself.{quoted}"
    _ask(call, journal, Approval.Kind.HOOK, reasons_of(rules), recommendation, list(rules))


def reasons_of(rules: dict[str, str]) -> str:
    return " ".join(reason or f"The rule {name} asks for a decision." for name, reason in rules.items())


def ask_to_repeat(call: Call, journal: Journal) -> None:
    advice = f"Check whether {call.record.name} took effect. Approve to call it again; reject if it did."
    _ask(call, journal, Approval.Kind.REPEAT, _INTERRUPTED, advice, [])


def raise_unless_granted(call: Call) -> None:
    approval = call.record.approvals.latest("created_at")
    if approval.status != Approval.Status.APPROVED:
        outcome = f"{_INTERRUPTED} It was not repeated." if approval.kind == Approval.Kind.REPEAT else "It did not run."
        message = f"{outcome} {approval.verdict_for_model}"
        raise ToolError(message, Fault.NOT_APPROVED, brief=approval.verdict, subjects=approval.hooks)


def not_granted(call: Call, rules: dict[str, str]) -> dict[str, str]:
    """An approval holds only for the input and the rules that the person saw."""
    if call.record.pk is None or not rules:
        return rules
    approved = call.record.approvals.filter(kind=Approval.Kind.HOOK, status=Approval.Status.APPROVED)
    granted = {name for approval in approved if approval.approved_input == call.input for name in approval.hooks}
    return {name: reason for name, reason in rules.items() if name not in granted}


def apply_correction(call: Call, approvals: Iterable[Approval] | None) -> None:
    """Puts a person's newest correction in place of the model's input. A replay brings the recorded `approvals`."""
    if approvals is None:
        approvals = call.record.approvals.order_by("created_at") if call.record.pk else []
    for approval in approvals:
        if approval.correction is not None:
            call.input, call.is_corrected = approval.correction, True


def _ask(call: Call, journal: Journal, kind: Approval.Kind, cause: str, recommendation: str, hooks: list[str]) -> None:
    save_call(call.record)
    uses = [use for step in journal.history if step.kind == Step.Kind.REPLY for use in tool_uses(step)]
    earlier = [original_input(use, call.run.setup) for use in uses]
    summary = inbox.Summary(
        customer=inbox.find_field("customer", [call.input, *reversed(earlier)]),
        cause=cause,
        amount=inbox.find_field("amount", [call.input]),
        recommendation=recommendation,
    )
    where: dict[str, Any] = {"call": call.record, "below_span": call.record.span_id}
    inbox.ask(call.run, kind, summary, tool=call.record.name, input=call.input, hooks=hooks, **where)
