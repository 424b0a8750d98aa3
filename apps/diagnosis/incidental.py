"""Faults that changed nothing. They are listed, and colour nothing."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing
from apps.runs.states import Fault

_CODES: dict[str, Code] = {
    Fault.SOURCE_UNREACHABLE: Code.SOURCE_UNREACHABLE,
    Fault.MEMORY_MISS: Code.MEMORY_NEVER_WRITTEN,
    Fault.MEMORY_DENIED: Code.MEMORY_DENIED,
    Fault.BAD_CALL: Code.TOOL_FAILED,
}


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        for fault, code in _CODES.items():
            if calls := [call for call in node.harmless_calls if call.fault == fault]:
                subjects = listing(call.subject or call.name for call in calls)
                clause = _clause(code, len(calls)).format(role=node.role, subjects=subjects)
                yield node.cause_in_calls(code, calls, clause=clause, fix=_("Nothing needs doing."), remedies=[])


def _clause(code: Code, count: int) -> str:
    return {
        Code.SOURCE_UNREACHABLE: ngettext(
            "the {role} guessed an address, and no page is there: {subjects}",
            "the {role} guessed addresses, and no pages are there: {subjects}",
            count,
        ),
        Code.MEMORY_NEVER_WRITTEN: _("the {role} looked in memory for {subjects}, found nothing, and went on"),
        Code.MEMORY_DENIED: _("the {role} was not allowed to use {subjects} in memory, which nobody needed"),
        Code.TOOL_FAILED: _("the {role} asked for a tool that does not exist, and went on without it: {subjects}"),
    }[code]
