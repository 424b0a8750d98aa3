"""An answer with nothing of what the run had: a blank, an excuse, a question, a pointer, or the last one again."""

from uuid import UUID

from apps.core.text import digest
from apps.evidence import lists, phrasing, terms
from apps.evidence.material import Material
from apps.evidence.records import Evidence, Form, Kind, Sign
from apps.evidence.terms import Terms
from apps.evidence.work import Work
from apps.llm.replies import text_of
from apps.runs.models import Step

_LONGEST_EXCUSE = 1500  # characters
_LONGEST_REPLY = 600
_LONGEST_POINTER = 200
_SHORTEST_REPEAT = 40  # a shorter answer is a verdict, of which there are few
_SHORT_TEXT = 3000  # a longer one holds most common words
_COLLAPSE = 5  # times shorter than any earlier answer


def check(work: Work, material: Material, evidence: Evidence) -> None:
    if not work.has_an_answer:
        return
    answer = work.answer
    evidence.answer_digest, evidence.answer_size = digest(terms.words(answer.text)), len(answer.text)
    if not material.everything.text or not _is_judged(work):
        return
    if repeated := _repeated_run(work, material, evidence):
        _note(evidence, Sign(kind=Kind.REPEATED_ANSWER, other_run_id=repeated))
    elif form := _form(work, material, evidence):
        _note(evidence, Sign(kind=Kind.NON_ANSWER, detail=form, certain=form == Form.BLANK))


def _repeated_run(work: Work, material: Material, evidence: Evidence) -> UUID | None:
    """The last run, if it gave this answer, and a real one, for other input."""
    run_id, last = next(iter(work.earlier.items()), (None, Evidence()))
    if len(work.answer.text) < _SHORTEST_REPEAT or work.is_chat or last.of_kind(Kind.NON_ANSWER):
        return None
    if evidence.findings.total and not (last.findings.total or last.found or last.of_kind(Kind.REPEATED_ANSWER)):
        return None  # that was its way of saying "no news", so the fault is that it left the news out
    is_repeat = last.answer_digest == evidence.answer_digest and last.input_digest != evidence.input_digest
    return run_id if is_repeat and not _still_fits(work, material, evidence) else None


def _note(evidence: Evidence, sign: Sign) -> None:
    """That such an answer leaves its findings out is no second fault."""
    evidence.signs = [*(other for other in evidence.signs if other.kind != Kind.FINDINGS_DROPPED), sign]


def _is_judged(work: Work) -> bool:
    """Not where the work lies elsewhere, and nobody reads the answer."""
    if work.outcomes:
        return True
    if work.is_producer:
        payloads = [handoff.payload for handoff in work.handed_over]
        has_text = any(isinstance(leaf, str) for leaf in terms.leaves(payloads))
        points_at_memory = any(terms.mentions(work.answer.text, key) for key in work.written)
        return has_text and not points_at_memory and any(lists.items_of(payload) != [] for payload in payloads)
    return bool(work.run.parent_id or work.role.deliver) or not (work.written or work.effects)


def _form(work: Work, material: Material, evidence: Evidence) -> Form | None:
    text = work.answer.text
    for key in work.written:
        text = text.replace(key, " ")
    answer = Terms(text)
    if not terms.words(text):
        has_other_fields = work.is_producer and not work.outcomes and "\n" in text
        return None if has_other_fields or (work.effects and not work.outcomes) else Form.BLANK
    if len(text) > _LONGEST_EXCUSE:
        return None
    form = _form_if_empty(work, material, evidence, answer)
    return None if form is None or _draws_on(answer, material, work) else form  # the costly question last


def _form_if_empty(work: Work, material: Material, evidence: Evidence, answer: Terms) -> Form | None:
    text = answer.text
    is_reply = work.is_chat or (not material.items and phrasing.FIRST_PERSON.search(work.run.input[:_SHORT_TEXT]))
    if work.effects or (is_reply and _is_a_fitting_reply(work, answer, material)):
        return None
    if _left_its_work_elsewhere(work, material):
        return Form.POINTER
    sizes = [it.answer_size for it in work.earlier.values() if it.answer_size and not it.of_kind(Kind.NON_ANSWER)]
    if _asks_about_its_case(work, material, sizes):
        return None
    if phrasing.FIRST_PERSON.search(text):
        return Form.EXCUSE
    if phrasing.QUESTION.search(text):
        return Form.QUESTION
    if evidence.findings.count:
        return None
    if len(text) < _LONGEST_POINTER and phrasing.ELSEWHERE.search(text) and not phrasing.NEGATION.search(text):
        return Form.POINTER
    if evidence.findings.total:
        says_nothing = len(text) < _LONGEST_POINTER and not answer.figures and not phrasing.NEGATION.search(text)
        return Form.POINTER if says_nothing or text.rstrip().endswith(":") else None
    return Form.POINTER if sizes and _COLLAPSE * len(text) < min(sizes) else None


def _draws_on(text: Terms, material: Material, work: Work) -> bool:
    """Whether it says anything that the run learnt, as against what it was asked. To name an item is not enough."""
    learnt, task = material.everything, work.task
    if any(learnt.holds(figure) and not task.holds(figure) for figure in text.figures):
        return True
    if text.pairs & learnt.pairs - task.pairs:
        return True
    item_names = {name for finding in [*material.items, *material.changes] for name in finding.names}
    named = {name[: terms.LONG_WORD] for name in item_names}
    shared = text.stems & learnt.stems - task.stems - named
    if len(learnt.text) < _SHORT_TEXT:
        return len(shared) >= max(2, len(text.stems) // 5)
    return len(text.names & learnt.names - task.phrases - item_names) >= 2 or len(shared) > 0.7 * len(text.stems) > 2


def _is_a_fitting_reply(work: Work, answer: Terms, material: Material) -> bool:
    """A person who wrote in may be asked for more, or be told that something is not known."""
    only_their_message = not material.found and not work.read and not any(call.record.child_id for call in work.calls)
    return only_their_message or work.is_chat or bool(answer.stems & Terms(work.run.input).stems)


def _asks_about_its_case(work: Work, material: Material, earlier_sizes: list[int]) -> bool:
    """A role that writes short replies, one for each case, may have to ask for what the case lacks."""
    text = work.answer.text
    is_one_case = not (material.items or material.changes or material.sub_answers or work.run.parent_id)
    is_as_usual = bool(earlier_sizes) and min(earlier_sizes) < min(2 * len(text), _LONGEST_REPLY)
    return is_one_case and is_as_usual and "?" in text


def _left_its_work_elsewhere(work: Work, material: Material) -> bool:
    """In memory, or in a reply before the last."""
    if work.is_producer and not work.outcomes:
        return False
    replies = [text_of(step.content) for step in work.steps if step.kind == Step.Kind.REPLY]
    drafts = [*map(terms.text_of, work.written.values()), *replies[:-1]]
    longer = [draft for draft in drafts if len(draft) > len(work.answer.text)]
    names_a_key = any(terms.mentions(work.answer.text, key) for key in work.written)
    return names_a_key or any(_draws_on(Terms(draft), material, work) for draft in longer)


def _still_fits(work: Work, material: Material, evidence: Evidence) -> bool:
    """Two questions can have one answer, and two quiet weeks one report."""
    if evidence.findings.total:
        return evidence.findings.count == evidence.findings.total
    if material.items or material.changes:
        return False
    answer, given = work.answer, Terms(f"{work.task.text}\n{material.everything.text}")
    return all(map(given.holds, answer.figures)) and (not answer.names or bool(answer.names & given.phrases))
