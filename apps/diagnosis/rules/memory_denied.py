"""A role reached for memory that it has no grant for."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import listing
from apps.runs.models import ToolCall
from apps.runs.states import Fault

_MEMORY_TOOLS = ("memory_read", "memory_list", "memory_write")


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        calls = node.failed_calls
        if denied := [call for call in calls if call.fault == Fault.MEMORY_DENIED or lacked_the_tool(node, call)]:
            grants = node.run.role_version.spec.memory
            attempts = listing(map(_attempt, denied))
            readable = listing(grants.read + grants.write) or _("nothing")
            writable = listing(grants.write) or _("nothing")
            yield node.cause_in_calls(
                Code.MEMORY_DENIED,
                denied,
                clause=_("the {role} was not allowed to {attempts}").format(role=node.role, attempts=attempts),
                aside=_("it may read {readable} and write {writable}").format(readable=readable, writable=writable),
                effect=lineage.empty_handoff_effect(node),
                fix=_("Grant the role that namespace, or correct the key in its prompt, then run it again."),
                remedies=[edit_role(node.role, _("Edit its grants")), *node.retry_links],
            )


def _attempt(call: ToolCall) -> str:
    templates = {"memory_read": _("read {key}"), "memory_list": _("list {key}"), "memory_write": _("write {key}")}
    return templates.get(call.name, _("use {key}")).format(key=call.subject or _("shared memory"))


def lacked_the_tool(node: Node, call: ToolCall) -> bool:
    """A role without a grant is not offered the tool, so its call is recorded as a malformed one."""
    grants = node.run.role_version.spec.memory
    offered = grants.write if call.name == "memory_write" else grants.read + grants.write
    return call.fault == Fault.BAD_CALL and call.name in _MEMORY_TOOLS and not offered
