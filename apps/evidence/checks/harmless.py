"""Failed calls that changed nothing: a guessed address, a look for a note that never was, a refused scratch note."""

from apps.evidence import terms
from apps.evidence.material import Material
from apps.evidence.records import Evidence, Kind
from apps.evidence.work import OUTSIDE, PAGE_TOOLS, Work
from apps.runs import faults, journal, placeholders
from apps.runs.models import Step, ToolCall
from apps.runs.states import Fault, Status

_NOT_THERE = ("HTTP 404", "HTTP 410")
_OWN_BUSINESS = ("memory_", "handoff_")


def check(work: Work, material: Material, evidence: Evidence) -> None:
    failed = faults.unrecovered(call.record for call in work.calls)
    guesses = [call for call in failed if _is_a_guess(work, call)]
    real_work = [call.record for call in work.calls if call.record not in guesses and _reaches_out(call.record)]
    answered = _did_its_work(work, material, evidence) if guesses else False
    for call in guesses:
        if call.fault == Fault.SOURCE_UNREACHABLE:
            went_on = bool(real_work or material.handed or work.role.sources)
        else:
            went_on = answered or any(other.turn >= call.turn for other in real_work)
        if went_on or _is_write(call):
            evidence.harmless.append(call.span_id)


def _is_a_guess(work: Work, call: ToolCall) -> bool:
    """Whether the model asked for something of which nobody had told it."""
    if call.fault == Fault.SOURCE_UNREACHABLE:
        return call.error in _NOT_THERE and not _was_given_the_address(work, call)
    if call.fault in (Fault.MEMORY_MISS, Fault.MEMORY_DENIED):
        return not _was_told_the_key(work, call)
    offered = {tool["name"] for tool in work.run.setup.tools} if work.run.setup else {call.name}
    is_made_up = call.fault == Fault.BAD_CALL and call.name not in offered and not call.name.startswith(_OWN_BUSINESS)
    is_known = call.name in (*PAGE_TOOLS, *work.run.fleet_spec.tools) or terms.mentions(work.prompt, call.name)
    return is_made_up and not is_known


def _was_given_the_address(work: Work, call: ToolCall) -> bool:
    roles = work.run.fleet_spec.roles.values()
    texts = [work.task.text, work.run.input, *(str(source) for role in (work.role, *roles) for source in role.sources)]
    steps = [step for step in work.steps if step.turn < call.turn] + journal.steps_of(journal.runs_before(work.run))
    errors = {it.record.span_id for it in work.calls if it.record.state == ToolCall.State.ERROR}
    given = [step for step in steps if step.span_id not in errors and not _is_the_models(step)]
    text = "\n".join([*texts, *(terms.text_of(step.content) for step in given)])
    address = terms.bare(call.subject)
    path = address[address.find("/") :] if "/" in address else ""
    # A reply may give only the path, which another site's address may also end in.
    return terms.mentions(text, address) or terms.mentions(text, path)


def _is_the_models(step: Step) -> bool:
    has_searches = any(block["type"] == "web_search_tool_result" for block in step.content)
    return step.kind in (Step.Kind.REPLY, Step.Kind.DISCARDED) and not has_searches


def _was_told_the_key(work: Work, call: ToolCall) -> bool:
    prompts = [
        work.prompt,
        *(placeholders.expand(role.prompt, work.run) for role in work.run.fleet_spec.roles.values()),
    ]
    text = "\n".join([work.run.input, *prompts, *(terms.text_of(it.value) for it in work.calls if it.record.child_id)])
    folder = call.subject.rpartition("/")[0]
    return terms.mentions(text, call.subject) or (_is_write(call) and bool(folder) and f"{folder}/" in work.prompt)


def _is_write(call: ToolCall) -> bool:
    """A refused note does no harm until somebody misses it, which the diagnosis sees."""
    return call.name == "memory_write"


def _reaches_out(call: ToolCall) -> bool:
    return call.fault != Fault.BAD_CALL and not call.name.startswith(_OWN_BUSINESS)


def _did_its_work(work: Work, material: Material, evidence: Evidence) -> bool:
    """Whether it answered from other material, or was handed an empty list and so had nothing to look for."""
    if work.run.status != Status.SUCCEEDED or evidence.of_kind(Kind.NON_ANSWER):
        return False
    if evidence.findings.total:
        return evidence.findings.count > 0
    if work.received and not material.handed:
        return True
    learnt = material.everything
    shares = work.answer.stems & learnt.stems or any(map(learnt.holds, work.answer.figures))
    return bool(shares or (work.results(*OUTSIDE) and work.handed_over))
