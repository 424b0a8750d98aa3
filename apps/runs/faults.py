"""Which of a run's failed tool calls still matter."""

from collections.abc import Iterable

from apps.runs.models import ToolCall
from apps.runs.states import Fault


def unrecovered(calls: Iterable[ToolCall]) -> list[ToolCall]:
    """The last failure for each URL, key, contract, role or tool that no later call of the same run made good."""
    open_faults: dict[tuple[object, str], list[ToolCall]] = {}
    for call in sorted(calls, key=lambda call: (call.turn, call.position)):
        about = (call.run_id, call.subject or call.name)
        earlier = open_faults.get(about, [])
        if call.state == ToolCall.State.OK:
            open_faults[about] = [failed for failed in earlier if not _makes_good(call, failed)]
            open_faults.pop((call.run_id, call.name), None)  # a malformed call had no subject
        elif call.fault:
            open_faults[about] = [*(failed for failed in earlier if _ran_beside(call, failed)), call]
    return [call for failed in open_faults.values() for call in failed]


def _makes_good(call: ToolCall, failed: ToolCall) -> bool:
    # Reading a key does not make good a write to it that was denied.
    return not _ran_beside(call, failed) and (failed.fault != Fault.MEMORY_DENIED or failed.name == call.name)


def _ran_beside(call: ToolCall, failed: ToolCall) -> bool:
    """Sub-agents of one reply have different tasks, so none stands in for another."""
    return failed.fault == Fault.SUB_AGENT_FAILED and failed.turn == call.turn
