"""Which of a run's failed tool calls still matter."""

from collections.abc import Iterable

from apps.runs.models import ToolCall
from apps.runs.vocabulary import Fault


def unrecovered(calls: Iterable[ToolCall]) -> list[ToolCall]:
    """The last failure for each URL, key, contract, role or tool that no later call of the same run made good."""
    open_faults: dict[tuple[object, str], ToolCall] = {}
    for call in sorted(calls, key=lambda call: (call.turn, call.position)):
        about = (call.run_id, call.subject or call.name)
        if call.state == ToolCall.State.OK:
            earlier = open_faults.get(about)
            # Reading a key does not make good a write to it that was denied.
            if earlier and (earlier.fault != Fault.MEMORY_DENIED or earlier.name == call.name):
                del open_faults[about]
            open_faults.pop((call.run_id, call.name), None)  # a malformed call had no subject
        elif call.fault:
            open_faults[about] = call
    return list(open_faults.values())
