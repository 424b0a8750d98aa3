"""Calls whose reply was a failure, though it raised no error."""

from apps.evidence import failed_replies, lists, phrasing, terms
from apps.evidence.material import Material
from apps.evidence.records import WEB_PAGE, Evidence, Kind, Sign
from apps.evidence.terms import Terms
from apps.evidence.work import Call, Work
from apps.runs.states import Origin
from apps.validation import expressions

_SHORT_MESSAGE = 12  # words
_LONGEST_MESSAGE = 1000  # characters


def check(work: Work, _material: Material, evidence: Evidence) -> None:
    calls = (call for call in work.replies if call.record.origin != Origin.KNOWLEDGE)
    evidence.signs += filter(None, (_failure(work, call, evidence) for call in calls))


def _failure(work: Work, call: Call, evidence: Evidence) -> Sign | None:
    name, tool = call.service, work.run.fleet_spec.tool(call.record.name)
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
    elif complaint is None and (_lost_its_list(work, call) or _is_an_unheeded_notice(work, call)):
        complaint = failed_replies.quote(call.reply)
    sign.detail = complaint or ""
    return None if complaint is None else sign


def _lost_its_list(work: Work, call: Call) -> bool:
    """A message in any language where the usual list stood. "No results" is only an empty list in words."""
    usual = work.usual(call.service)
    if usual is None or not usual[1].items or usual[1].path in dict(lists.lists_in(call.reply)):
        return False
    message = failed_replies.message(call.reply)
    says_none = len(message.split()) <= _SHORT_MESSAGE and phrasing.NOTHING.search(message)
    return bool(message) and not says_none and _came_to_nothing(work, call)


def _is_an_unheeded_notice(work: Work, call: Call) -> bool:
    """A long message and no data, which is about nothing that was asked, and of which the run made no use."""
    message = Terms(failed_replies.notice(call.reply))
    if len(message.words) <= _SHORT_MESSAGE or call in work.effects or phrasing.NOTHING.search(message.text):
        return False
    return message.stems.isdisjoint(Terms(terms.text_of(call.input)).stems) and _came_to_nothing(work, call)


def _came_to_nothing(work: Work, call: Call) -> bool:
    """Whether the run passed on nothing of the reply as data. A service may well have changed its format."""
    reply = Terms(terms.text_of(call.reply)[:_LONGEST_MESSAGE])
    is_passed_on = any(map(work.answer.holds, reply.figures)) or len(reply.pairs & work.answer.pairs) > 1
    return len(reply.text) < _LONGEST_MESSAGE and (work.handed_over_an_empty_list or not is_passed_on)


def _answered_with_json(work: Work, tool: str) -> bool:
    return any(earlier.yields[tool].is_json for earlier in work.earlier.values() if tool in earlier.yields)
