"""Calls whose reply was a failure, though it raised no error."""

from apps.evidence import failed_replies
from apps.evidence.material import Material
from apps.evidence.records import WEB_PAGE, Evidence, Kind, Sign
from apps.evidence.work import Call, Work
from apps.fleets.spec import ToolSpec
from apps.runs.states import Origin
from apps.validation import expressions


def check(work: Work, _material: Material, evidence: Evidence) -> None:
    calls = (call for call in work.replies if call.record.origin != Origin.KNOWLEDGE)
    evidence.signs += filter(None, (_failure(work, call, evidence) for call in calls))


def _failure(work: Work, call: Call, evidence: Evidence) -> Sign | None:
    name, tool = call.service, _spec(work, call)
    sign = Sign(kind=Kind.TOOL_FAILED, subjects=[name], topic=name, span_id=call.record.span_id)
    complaint = failed_replies.complaint(call.reply)
    if tool and tool.fails_when:
        try:
            fails = expressions.holds(tool.fails_when, {"output": call.reply, "input": call.input})
        except expressions.TooSlow:
            evidence.incomplete = True
            return None
        except expressions.ExpressionError:  # most often it reads a field that only a failure has
            return None
        sign.detail, sign.certain = complaint or failed_replies.quote(call.reply), True
        return sign if fails else None
    if complaint is None and failed_replies.is_web_page(call.reply) and _answered_with_json(work, name):
        complaint = WEB_PAGE
    sign.detail = complaint or ""
    return None if complaint is None else sign


def _spec(work: Work, call: Call) -> ToolSpec | None:
    """A server's or a document's tools have its name before theirs."""
    tools, name = work.run.fleet_spec.tools, call.record.name
    return tools.get(name) or tools.get(name.partition("__")[0])


def _answered_with_json(work: Work, tool: str) -> bool:
    return any(earlier.yields[tool].is_json for earlier in work.earlier.values() if tool in earlier.yields)
