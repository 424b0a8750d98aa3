"""A tool answered with an error or said in its reply that it failed, or the model's call could not run."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.memory_denied import lacked_the_tool
from apps.diagnosis.wording import listing, particulars
from apps.evidence.records import WEB_PAGE, Kind, Sign
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        failed = node.failed(Fault.TOOL_FAILED, Fault.BAD_CALL)
        signs = node.signs(Kind.TOOL_FAILED)
        if failed := [call for call in failed if not lacked_the_tool(node, call)]:
            fix, remedies = _("Check the service behind the tool, then run it again."), node.retry_links
            if all(call.fault == Fault.BAD_CALL for call in failed):
                fix = _("Check that the role has the tool and that its prompt says how to call it, then run it again.")
                remedies.append(edit_role(node.role))
            named = (name for call in failed for name in (call.name, call.subject, *call.fault_subjects))
            tools = listing([*(call.name for call in failed), *(sign.topic for sign in signs)])
            yield node.cause_in_calls(
                Code.TOOL_FAILED,
                failed,
                subjects=list(dict.fromkeys(filter(None, [*named, *(sign.topic for sign in signs)]))),
                clause=_("the {role} could not use {tools}").format(role=node.role, tools=tools),
                aside=particulars([*(clip(call.error, 200) for call in failed), *map(_reply, signs)]),
                effect=lineage.empty_handoff_effect(node),
                fix=fix,
                remedies=remedies,
            )
        elif signs:
            clause = _("the {role} got a failure from {tools} that raised no error")
            yield node.cause_in_signs(
                Code.TOOL_FAILED,
                signs,
                clause=clause.format(role=node.role, tools=listing(sign.topic for sign in signs)),
                aside=particulars(map(_reply, signs)),
                effect=lineage.empty_handoff_effect(node),
                fix=_("Check the service and its key, then run it again. The tool's settings say what is a failure."),
            )


def _reply(sign: Sign) -> str:
    if sign.detail == WEB_PAGE:
        return _("it answered with a web page instead of JSON")
    return _("it answered “{text}”").format(text=sign.detail) if sign.detail else ""
