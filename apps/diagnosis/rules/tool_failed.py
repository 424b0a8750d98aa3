"""A tool answered with an error, or the model called it in a way that could not run."""

from collections.abc import Iterator

from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.memory_denied import lacked_the_tool
from apps.diagnosis.rules.shared import empty_handoff_effect, in_calls, retry
from apps.diagnosis.wording import listing, particulars, the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        failed = node.failed(Fault.TOOL_FAILED, Fault.BAD_CALL)
        if failed := [call for call in failed if not lacked_the_tool(node, call)]:
            misused = all(call.fault == Fault.BAD_CALL for call in failed)
            named = (name for call in failed for name in (call.name, call.subject, *call.fault_subjects))
            yield in_calls(
                Code.TOOL_FAILED,
                node.run,
                failed,
                subjects=list(dict.fromkeys(filter(None, named))),
                clause=f"{the(node.role)} could not use {listing(call.name for call in failed)}",
                aside=particulars(clip(call.error, 200) for call in failed),
                effect=empty_handoff_effect(lineage, node),
                fix="Check that the role has the tool and that its prompt says how to call it, then run it again."
                if misused
                else "Check the service behind the tool, then run it again.",
                remedies=[*retry(lineage, node.run), *([edit_role(node.role)] if misused else [])],
            )
