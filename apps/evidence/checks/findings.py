"""Changes and items that a run had, and did not pass on."""

from collections import Counter
from typing import Any

from apps.evidence import lists, terms
from apps.evidence.material import Finding, Material
from apps.evidence.records import MAX_SUBJECTS, Evidence, Kind, Sign, Tally
from apps.evidence.terms import Terms
from apps.evidence.work import Work

_REWORDED = 2  # so many of an item's own long words show that it was put in other words
_MANY = 10  # of more items than this, prose that names under half is a summary
_FREE_TEXT = 80  # characters; a payload with no list and less text is a verdict on its input, and not a copy


def check(work: Work, material: Material, evidence: Evidence) -> None:
    findings = [*material.changes, *material.items, *material.sub_answers]
    if not findings or not work.has_an_answer or not _was_to_pass_them_on(work, material):
        return
    passed_on = Terms(terms.text_of(_output(work)))
    verdicts = _recognise(findings, passed_on, work.task)
    used = [finding for finding, verdict in verdicts.items() if verdict]
    lost = [finding for finding, verdict in verdicts.items() if not verdict]
    handed_over = sum(len(lists.items_of(handoff.payload) or []) for handoff in work.handed_over)
    if not terms.words(passed_on.text):
        lost = findings
    elif lost and (handed_over >= len(findings) or _is_summary(work, used, lost, passed_on)):
        return
    evidence.findings = Tally(count=len(used), total=len(used) + len(lost))
    if lost and not _selects(work, used, lost):
        for topic in dict.fromkeys(finding.topic for finding in lost):
            of_topic = [finding for finding in lost if finding.topic == topic]
            labels = [finding.label for finding in of_topic][:MAX_SUBJECTS]
            sign = Sign(kind=Kind.FINDINGS_DROPPED, subjects=labels, topic=topic, span_id=of_topic[0].span_id)
            sign.count, sign.total = len(of_topic), evidence.findings.total
            evidence.signs.append(sign)


def _was_to_pass_them_on(work: Work, material: Material) -> bool:
    """An answer to a question takes what it needs, and an optional hand-off is there to be left out."""
    if work.is_chat:
        return False
    if work.outcomes or not work.is_producer:
        return True
    payloads = [handoff.payload for handoff in work.handed_over]
    if not payloads:
        return bool(material.changes)
    has_a_list = any(lists.items_of(payload) is not None for payload in payloads)
    return has_a_list or bool(material.changes) or len(work.answer.text) > _FREE_TEXT


def _output(work: Work) -> list[Any]:
    """Its payloads' items, or else its answer, with whatever it sent, stored or delegated on the way."""
    sent = [call.input for call in work.effects]
    if not work.is_producer or work.outcomes:
        stored = {} if work.outcomes else work.written
        return [work.run.output, stored, sent, _later_tasks(work)]
    payloads = [handoff.payload for handoff in work.handed_over]
    items = [lists.items_of(payload) for payload in payloads]
    if None in items:  # the findings may travel through memory
        return [payloads, work.written, sent]
    named = [value for key, value in work.written.items() if terms.mentions(work.answer.text, key)]
    return [items, named, sent, [it for it in terms.leaves(payloads) if len(str(it)) > _FREE_TEXT and any(items)]]


def _later_tasks(work: Work) -> list[Any]:
    """One sub-agent's answer is used up in the next one's task. An item that was only delegated is not."""
    delegations = [] if work.received else [call for call in work.calls if call.record.child_id]
    return [call.input for call in delegations if call.record.turn > delegations[0].record.turn]


def _recognise(findings: list[Finding], output: Terms, task: Terms) -> dict[Finding, bool]:
    """Whether each appears, by what it alone has. One that has no name or figure of its own cannot be missed."""
    names = Counter(name for finding in findings for name in finding.names | finding.terms.names)
    stems = Counter(stem for finding in findings for stem in finding.terms.stems)
    figures = Counter(text for finding in findings for text in {figure.text for figure in finding.terms.figures})
    verdicts = {}
    for finding in findings:
        own_names = {name for name in finding.names | finding.terms.names if names[name] == 1}
        own_figures = [figure for figure in finding.terms.figures if figures[figure.text] == 1]
        own_stems = {stem for stem in finding.terms.stems - task.stems if stems[stem] == 1}
        is_named = own_names & output.phrases or any(map(output.holds, own_figures))
        is_reworded = len(own_stems & output.stems) >= max(_REWORDED, len(own_stems) // 3)
        if is_named or is_reworded:
            verdicts[finding] = True
        elif own_names or own_figures:
            verdicts[finding] = False
    return verdicts


def _is_summary(work: Work, used: list[Finding], lost: list[Finding], output: Terms) -> bool:
    """Prose about them all, which names few or none."""
    if work.handed_over and any(lists.items_of(handoff.payload) is not None for handoff in work.handed_over):
        return False
    total = len(used) + len(lost)
    vocabulary = set().union(*(finding.terms.stems for finding in lost)) - work.task.stems
    about_them = len(vocabulary & output.stems) >= _REWORDED
    counts_them = total > 3 and str(total) in output.words
    if used:
        return 2 * len(used) < total and (total > _MANY or counts_them)
    return about_them or counts_them


def _selects(work: Work, used: list[Finding], lost: list[Finding]) -> bool:
    """Whether it is the role's job to choose: its prompt names what sets the two sorts apart, or it always has."""
    instructions = Terms(work.prompt).phrases
    for these, others in ((lost, used), (used, lost)):
        common = set.intersection(*(finding.categories for finding in these)) if these else set()
        if (common - {category for finding in others for category in finding.categories}) & instructions:
            return True
    earlier = [it.findings for it in work.earlier.values() if it.findings.total]
    return bool(used and earlier) and all(0 < tally.count < tally.total for tally in earlier)
