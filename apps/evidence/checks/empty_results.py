"""Tools that gave nothing, where they usually give something."""

from collections import defaultdict
from typing import Any

from apps.agents.tools.knowledge import SearchKnowledge
from apps.core.text import as_text
from apps.evidence import failed_replies, lists
from apps.evidence.material import Material
from apps.evidence.records import MAX_SUBJECTS, NOTE_CHARACTERS, Evidence, Kind, Sign, Yield
from apps.evidence.work import OUTSIDE, Call, Work

_COLLAPSE = 4  # a note is also so many times shorter than the usual text


def check(work: Work, _material: Material, evidence: Evidence) -> None:
    failed = {sign.span_id for sign in evidence.of_kind(Kind.TOOL_FAILED)}
    by_service: defaultdict[str, list[Call]] = defaultdict(list)
    for call in work.replies:
        if call.record.span_id not in failed:
            by_service[call.service].append(call)
    for tool, calls in by_service.items():
        evidence.yields[tool] = _yield(calls)
        if tool == SearchKnowledge.kind and not work.run.is_observed:  # another program's tool may have that name
            evidence.signs += [] if evidence.yields[tool].items else [_sign(calls)]
        elif (usual := work.usual(tool)) and (empty := _unusually_empty(work, calls, usual[1])):
            sign = _sign(empty)
            sign.other_run_id, sign.total = usual[0], usual[1].items
            sign.same_input = empty[0].record.request_digest in usual[1].requests
            evidence.signs.append(sign)
            evidence.yields[tool] = usual[1]  # however long the fault lasts, it never becomes the usual
        elif not any(map(_has_content, calls)) and not any(tool in it.yields for it in work.earlier.values()):
            evidence.empty_on_first_use.append(_sign(calls))


def _sign(empty: list[Call]) -> Sign:
    first, tool = empty[0], empty[0].service
    said = "" if lists.listed(first.reply) else failed_replies.quote(first.reply)
    span_id = first.record.span_id
    return Sign(kind=Kind.EMPTY_RESULT, subjects=[tool], topic=tool, span_id=span_id, count=len(empty), detail=said)


def _unusually_empty(work: Work, calls: list[Call], usual: Yield) -> list[Call]:
    empty = [call for call in calls if _is_empty(call.reply, usual)]
    if asked_before := [call for call in empty if call.record.request_digest in usual.requests]:
        return asked_before
    # One new question among others may well have no answer: a customer has no open orders.
    others = [call for call in work.results(*OUTSIDE) if call not in calls and _has_content(call)]
    may_be_the_answer = len(calls) == 1 and others and not work.handed_over_an_empty_list
    return empty if len(empty) == len(calls) and not may_be_the_answer else []


def _is_empty(reply: Any, usual: Yield) -> bool:
    if lists.is_void(reply):
        return True
    if isinstance(reply, str):
        return len(reply) < min(NOTE_CHARACTERS, usual.size / _COLLAPSE)
    if listing := lists.listed(reply):
        return not dict(lists.lists_in(reply)).get(usual.path, listing[1])
    return bool(usual.items) and len(as_text(reply)) < usual.size / 2 and not any(lists.lists_in(reply))


def _has_content(call: Call) -> bool:
    reply = call.page if call.reply is None else call.reply
    listing = lists.listed(reply)
    return bool(listing[1]) if listing else not lists.is_void(reply)


def _yield(calls: list[Call]) -> Yield:
    listings = {call.record.request_digest: it for call in calls if (it := lists.listed(call.reply)) and it[1]}
    return Yield(
        items=sum(len(items) for _path, items in listings.values()),
        path=next((path for path, _items in listings.values()), ""),
        requests=list(listings)[:MAX_SUBJECTS],
        size=max(len(as_text(call.reply)) for call in calls),
        is_json=any(isinstance(call.reply, dict | list) for call in calls),
    )
