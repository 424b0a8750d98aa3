"""A tool answered with an error, or the model called it in a way that could not run."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.memory_denied import lacked_the_tool
from apps.diagnosis.wording import listing, particulars
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        failed = node.failed(Fault.TOOL_FAILED, Fault.BAD_CALL)
        if failed := [call for call in failed if not lacked_the_tool(node, call)]:
            fix, remedies = _("Check the service behind the tool, then run it again."), node.retry_links
            if all(call.fault == Fault.BAD_CALL for call in failed):
                fix = _("Check that the role has the tool and that its prompt says how to call it, then run it again.")
                remedies.append(edit_role(node.role))
            named = (name for call in failed for name in (call.name, call.subject, *call.fault_subjects))
            tools = listing(call.name for call in failed)
            yield node.cause_in_calls(
                Code.TOOL_FAILED,
                failed,
                subjects=list(dict.fromkeys(filter(None, named))),
                clause=_("the {role} could not use {tools}").format(role=node.role, tools=tools),
                aside=particulars(clip(call.error, 200) for call in failed),
                effect=lineage.empty_handoff_effect(node),
                fix=fix,
                remedies=remedies,
            )
