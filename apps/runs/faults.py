"""Which of a run's failed tool calls still matter."""

from collections import defaultdict
from collections.abc import Iterable

from apps.privacy import confidential
from apps.runs.models import ToolCall
from apps.runs.states import Fault


@confidential.unrestricted()
def unrecovered(calls: Iterable[ToolCall]) -> list[ToolCall]:
    """The last failure for each URL, key, contract, role or input that no later call of the same run made good."""
    open_faults: defaultdict[tuple[object, ...], list[ToolCall]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: (call.turn, call.position)):
        if call.state == ToolCall.State.OK:
            for about in {_about(call), _tool_of(call)} & open_faults.keys():
                open_faults[about] = [failed for failed in open_faults[about] if not makes_good(call, failed)]
        elif call.fault:
            about = _about(call)
            open_faults[about] = [*(failed for failed in open_faults[about] if _ran_beside(call, failed)), call]
    return [call for failed in open_faults.values() for call in failed]


def harmful(calls: Iterable[ToolCall]) -> list[ToolCall]:
    """Without those that the diagnosis found to have changed nothing."""
    return [call for call in unrecovered(calls) if not call.harmless]


def makes_good(call: ToolCall, failed: ToolCall) -> bool:
    """Whether a later call that succeeded did what this one failed to."""
    if _is_malformed(failed):  # its repair has another input, and comes once the model has seen the error
        return call.name == failed.name and call.turn > failed.turn
    if failed.fault == Fault.MEMORY_DENIED and call.name != failed.name:  # a read does not make good a write
        return False
    return _about(call) == _about(failed) and not _ran_beside(call, failed)


def _about(call: ToolCall) -> tuple[object, ...]:
    if _is_malformed(call):
        return _tool_of(call)
    return (call.run_id, call.subject) if call.subject else (call.run_id, call.name, call.request_digest)


def _tool_of(call: ToolCall) -> tuple[object, ...]:
    return call.run_id, call.name, None


def _is_malformed(call: ToolCall) -> bool:
    return call.fault == Fault.BAD_CALL and not call.subject


def _ran_beside(call: ToolCall, failed: ToolCall) -> bool:
    """Sub-agents of one reply have different tasks, so none stands in for another."""
    return failed.fault == Fault.SUB_AGENT_FAILED and failed.turn == call.turn
