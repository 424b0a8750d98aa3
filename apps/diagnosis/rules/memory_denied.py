"""A role reached for memory that it has no grant for."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.rules.shared import empty_handoff_effect, in_calls, retry
from apps.diagnosis.wording import listing, the
from apps.runs.models import ToolCall
from apps.runs.vocabulary import Fault

_VERBS = {"memory_read": "read", "memory_list": "list", "memory_write": "write"}


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        calls = node.failed_calls
        if denied := [call for call in calls if call.fault == Fault.MEMORY_DENIED or lacked_the_tool(node, call)]:
            grants = node.run.role_version.spec.memory
            wishes = listing(f"{_VERBS.get(call.name, 'use')} {call.subject or 'shared memory'}" for call in denied)
            readable, writable = (listing(names) or "nothing" for names in (grants.read + grants.write, grants.write))
            yield in_calls(
                Code.MEMORY_DENIED,
                node.run,
                denied,
                clause=f"{the(node.role)} was not allowed to {wishes}",
                aside=f"it may read {readable} and write {writable}",
                effect=empty_handoff_effect(lineage, node),
                fix="Grant the role that namespace, or correct the key in its prompt, then run it again.",
                remedies=[edit_role(node.role, "Edit its grants"), *retry(lineage, node.run)],
            )


def lacked_the_tool(node: Node, call: ToolCall) -> bool:
    """A role without a grant is not offered the tool, so its call is recorded as a malformed one."""
    grants = node.run.role_version.spec.memory
    offered = grants.write if call.name == "memory_write" else grants.read + grants.write
    return call.fault == Fault.BAD_CALL and call.name in _VERBS and not offered
