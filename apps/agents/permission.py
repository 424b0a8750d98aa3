"""Asks a person whether a tool call may run."""

from typing import Any

from apps.agents.results import save_call
from apps.agents.schemas.translation import original_input
from apps.agents.tools.base import Call, ToolError
from apps.approvals import inbox
from apps.approvals.models import Approval
from apps.core.text import as_text, clip
from apps.llm.replies import text_of
from apps.runs.journal import Journal
from apps.runs.models import Step
from apps.runs.states import Fault
from apps.runs.transcript import tool_uses

_INTERRUPTED = "A worker stopped while this call was under way, so it may or may not have taken effect."


def ask_for_rules(call: Call, journal: Journal, rules: dict[str, str]) -> None:
    cause = " ".join(reason or f"The rule {name} asks for a decision." for name, reason in rules.items())
    said = text_of(journal.last_turn.content).strip() if journal.last_turn else ""
    recommendation = clip(said, 1000) or f"Allow {call.record.name} with {clip(as_text(call.input), 300)}."
    _ask(call, journal, Approval.Kind.HOOK, cause, recommendation, list(rules))


def ask_to_repeat(call: Call, journal: Journal) -> None:
    advice = f"Check whether {call.record.name} took effect. Approve to call it again; reject if it did."
    _ask(call, journal, Approval.Kind.REPEAT, _INTERRUPTED, advice, [])


def raise_unless_granted(call: Call) -> None:
    approval = call.record.approvals.latest("created_at")
    if approval.status != Approval.Status.APPROVED:
        outcome = f"{_INTERRUPTED} It was not repeated." if approval.kind == Approval.Kind.REPEAT else "It did not run."
        message = f"{outcome} {approval.verdict_for_model}"
        raise ToolError(message, Fault.NOT_APPROVED, brief=approval.verdict, subjects=approval.hooks)


def was_granted(call: Call, rules: dict[str, str]) -> bool:
    """An approval holds only for the input and the rules that the person saw."""
    if call.record.pk is None:
        return False
    granted = call.record.approvals.filter(kind=Approval.Kind.HOOK, status=Approval.Status.APPROVED)
    return any(approval.input == call.input and rules.keys() <= set(approval.hooks) for approval in granted)


def _ask(call: Call, journal: Journal, kind: Approval.Kind, cause: str, recommendation: str, hooks: list[str]) -> None:
    save_call(call.record)
    uses = [use for step in journal.history if step.kind == Step.Kind.REPLY for use in tool_uses(step)]
    earlier = [original_input(use, call.run.setup) for use in uses]
    summary = inbox.Summary(
        customer=_find("customer", [call.input, *reversed(earlier)]),
        cause=cause,
        amount=_find("amount", [call.input]),
        recommendation=recommendation,
    )
    where: dict[str, Any] = {"call": call.record, "below_span": call.record.span_id}
    inbox.ask(call.run, kind, summary, tool=call.record.name, input=call.input, hooks=hooks, **where)


def _find(word: str, inputs: list[Any]) -> Any:
    fields = (field for fields in inputs if isinstance(fields, dict) for field in fields.items())
    return next((value for name, value in fields if word in name.lower()), None)
