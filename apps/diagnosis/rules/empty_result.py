"""A tool gave nothing where it usually gives something, or no search of the documents found anything."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.agents.tools.knowledge import SearchKnowledge
from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import listing, particulars
from apps.evidence.records import Kind, Sign


def find(lineage: Lineage) -> Iterator[Cause]:
    # One question of many may have no answer. The tool works if it answered another in this chain.
    working = {tool for node in lineage.nodes for tool in _tools_that_gave_something(node)}
    ends_without_an_answer = any(lineage.showing(Kind.NON_ANSWER))
    for node in lineage.nodes:
        signs = node.signs(Kind.EMPTY_RESULT)
        if ends_without_an_answer and node.evidence and not node.found_something:
            signs += node.evidence.empty_on_first_use
        if empty := [sign for sign in signs if sign.same_input or sign.topic not in working]:
            fix = _("Make the call by hand. A key that has lost its rights, or a changed filter, often gives no error.")
            clause = _("the {role} got nothing from {tools}")
            if not node.run.is_observed and all(sign.topic == SearchKnowledge.kind for sign in empty):
                fix = _("Check that its collections hold the answer, in the words and the language that it searches.")
                clause = _("the {role} found nothing in its documents")
            yield node.cause_in_signs(
                Code.EMPTY_RESULT,
                empty,
                clause=clause.format(role=node.role, tools=listing(sign.topic for sign in empty)),
                aside=particulars(part for sign in empty for part in _particulars(sign)),
                effect=lineage.empty_handoff_effect(node),
                fix=fix,
            )


def _tools_that_gave_something(node: Node) -> set[str]:
    yields = node.evidence.yields if node.evidence else {}
    empty = {sign.topic for sign in node.signs(Kind.EMPTY_RESULT)}
    return {tool for tool, it in yields.items() if it.is_something and tool not in empty}


def _particulars(sign: Sign) -> Iterator[str]:
    if sign.topic == SearchKnowledge.kind:
        yield ngettext("{count:,} search", "{count:,} searches", sign.count).format(count=sign.count)
    elif sign.total:
        text = ngettext("the last good run got {count:,} item", "the last good run got {count:,} items", sign.total)
        yield text.format(count=sign.total)
    if sign.detail:
        yield _("it answered “{text}”").format(text=sign.detail)
