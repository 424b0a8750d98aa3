"""Reasons to stop a run that the model would carry on."""

from collections import Counter

from apps.agents.tools.base import Tool
from apps.agents.tools.handoffs import HandoffTool
from apps.handoffs import staging
from apps.runs.journal import Journal
from apps.runs.models import Run, Step, ToolCall
from apps.runs.states import Ending, Fault, Status

MAX_REJECTIONS = 3
REPEATS_BEFORE_WARNING = 2
WARNED_TURNS_BEFORE_STOP = 3
WARNED = "repeat"  # the tag of a result that carried the warning


def after_tool_calls(journal: Journal) -> Ending | None:
    return _rejected_too_often(journal) or _going_in_circles(journal)


def is_repetition(journal: Journal, call: ToolCall) -> bool:
    """Whether earlier turns have made this call, and got this result, often enough for a warning."""
    same = (call.request_digest, call.result_digest)
    turns = {other.turn for other in journal.calls.values() if (other.request_digest, other.result_digest) == same}
    return len(turns - {call.turn}) >= REPEATS_BEFORE_WARNING


def budget_refusal(journal: Journal) -> ToolCall | None:
    """A call that was refused for a spent budget. After one, the model gets a last turn."""
    return next((call for call in journal.calls.values() if call.fault == Fault.BUDGET_EXCEEDED), None)


def over_budget(error: str, subjects: list[str], *, output: str) -> Ending:
    return Ending(Status.OVER_BUDGET, output, error, Fault.BUDGET_EXCEEDED, subjects)


def owed_handoffs(run: Run, tools: dict[str, Tool]) -> dict[str, str]:
    """The required contracts that have no payload yet, by their tool's name."""
    required = {
        spec.handoff for spec in run.fleet_spec.handoffs if spec.producer == run.role.name and not spec.optional
    }
    offered = {name: tool.contract for name, tool in tools.items() if isinstance(tool, HandoffTool)}
    if not offered:
        return {}
    owed = required - set(staging.staged_for(run).values_list("contract__name", flat=True))
    return {name: contract for name, contract in offered.items() if contract in owed}


def _rejected_too_often(journal: Journal) -> Ending | None:
    rejected = [call for call in journal.calls.values() if call.fault == Fault.CONTRACT_VIOLATED]
    counts = Counter(call.subject for call in rejected)
    for call in sorted(rejected, key=lambda call: (call.turn, call.position), reverse=True):
        if counts[call.subject] >= MAX_REJECTIONS:
            error = f"The contract {call.subject} rejected {MAX_REJECTIONS} payloads. The last: {call.error}"
            return Ending.failure(Fault.CONTRACT_VIOLATED, error, *call.fault_subjects)
    return None


def _going_in_circles(journal: Journal) -> Ending | None:
    results = [step for step in journal.steps if step.kind == Step.Kind.RESULT]
    recent = sorted({step.turn for step in results})[-WARNED_TURNS_BEFORE_STOP:]
    if any(step.tag != WARNED for step in results if step.turn in recent):
        return None
    names = sorted({call.name for call in journal.calls.values() if call.turn in recent})
    error = f"The run kept calling {', '.join(names)} with the same input and result, although it was warned."
    return Ending.failure(Fault.LOOP_DETECTED, error, *names)
