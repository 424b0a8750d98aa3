"""Changes and items that a run had, and did not pass on."""

from typing import Any

from apps.evidence import lists, terms
from apps.evidence.material import Finding, Material
from apps.evidence.recognition import REWORDED, Recognition, recognise
from apps.evidence.records import MAX_SUBJECTS, Evidence, Kind, Sign, Tally
from apps.evidence.terms import Terms
from apps.evidence.work import Work

_HABIT = 2  # runs
_MANY = 10  # of more items than this, prose that names under half is a summary
_FREE_TEXT = 80  # characters; a payload with no list and less text is a verdict on its input, and not a copy


def check(work: Work, material: Material, evidence: Evidence) -> None:
    if not work.has_an_answer or not _was_to_pass_them_on(work, material):
        return
    counts = [len(items) for it in work.handed_over if (items := lists.items_of(it.payload)) is not None]
    evidence.handed_over = sum(counts) if counts else None
    if findings := [*material.changes, *material.items, *material.sub_answers]:
        _check_each(work, findings, evidence)
    elif evidence.handed_over == 0:
        _check_lists(work, evidence)


def _check_each(work: Work, findings: list[Finding], evidence: Evidence) -> None:
    output = Terms(terms.text_of(_output(work)))
    found = recognise(findings, output, work.task)
    used, lost = found.used, found.lost
    if not output.words:
        lost = [finding for finding in findings if finding not in used]
    elif lost and evidence.handed_over is not None and evidence.handed_over >= len(findings):
        return  # as many went out as came in
    elif lost and evidence.handed_over is None and _is_summary(work, found, output):
        return
    evidence.findings = Tally(count=len(used), total=len(used) + len(lost))
    if lost and not _selects(work, used, lost):
        for topic in dict.fromkeys(finding.topic for finding in lost):
            of_topic = [finding for finding in lost if finding.topic == topic]
            labels = [finding.label for finding in of_topic][:MAX_SUBJECTS]
            sign = Sign(kind=Kind.FINDINGS_DROPPED, subjects=labels, topic=topic, span_id=of_topic[0].span_id)
            sign.count, sign.total = len(of_topic), evidence.findings.total
            evidence.signs.append(sign)


def _check_lists(work: Work, evidence: Evidence) -> None:
    """What a service lists need not be news. It is for a role that has always passed all of that list on."""
    earlier = [it for it in work.earlier.values() if not it.signs]
    if evidence.signs or any(it.input_digest == evidence.input_digest for it in earlier):
        return
    for tool, now in evidence.yields.items():
        before = [(it.yields[tool].items, it.handed_over) for it in earlier if tool in it.yields]
        full = [(listed, passed) for listed, passed in before if listed]
        if now.items and len(full) >= _HABIT and all(listed == passed for listed, passed in full):
            sign = Sign(kind=Kind.FINDINGS_DROPPED, subjects=[tool], topic=tool, count=now.items, total=now.items)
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


def _is_summary(work: Work, found: Recognition, output: Terms) -> bool:
    """Prose about them all, which names few or none."""
    total = len(found.used) + len(found.lost)
    counts_them = total > 3 and str(total) in output.words
    if found.used and not found.names and total > 2 and str(total) in output.words:  # a count, and their range
        return True
    if not found.used:
        vocabulary = set().union(*(finding.terms.stems for finding in found.lost)) - work.task.stems
        return counts_them or len(vocabulary & output.stems) >= REWORDED
    if 2 * len(found.used) < total:
        return total > _MANY or counts_them
    return not found.cites


def _selects(work: Work, used: list[Finding], lost: list[Finding]) -> bool:
    """Whether it is the role's job to choose: its prompt names what sets the two sorts apart, or it always has."""
    instructions = Terms(work.prompt).phrases
    for these, others in ((lost, used), (used, lost)):
        common = set.intersection(*(finding.categories for finding in these)) if these else set()
        if (common - {category for finding in others for category in finding.categories}) & instructions:
            return True
    earlier = [it.findings for it in work.earlier.values() if it.findings.total]
    return bool(used and earlier) and all(0 < tally.count < tally.total for tally in earlier)
