"""The chain from cause to symptom, step by step, and what the records rule out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from apps.core import cron
from apps.core.text import counted
from apps.diagnosis.assessment import Assessment
from apps.diagnosis.causes import Action, Cause, Code, Link, Page, run_link, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import how_long, listing, sentence, the, when
from apps.handoffs.models import Handoff
from apps.runs.models import ToolCall
from apps.runs.vocabulary import Fault, Status, Trigger

NOTABLE_WAIT = timedelta(seconds=1)
MAX_STEPS_WITHOUT_A_CAUSE = 30


@dataclass(frozen=True)
class Step:
    text: str
    at: datetime | None
    evidence: list[Link] = field(default_factory=list)
    remedies: list[Link] = field(default_factory=list)
    cause: Cause | None = None


def build(assessment: Assessment) -> list[Step]:
    lineage, causes = assessment.lineage, assessment.causes
    steps = [_of(cause) for cause in causes if cause.run is None]
    for node in lineage.nodes:
        own = [_of(cause) for cause in causes if cause.run == node.run]
        if own or node.run in lineage.results or len(steps) < MAX_STEPS_WITHOUT_A_CAUSE:
            faulty = any(not step.cause.suspect for step in own if step.cause)
            steps += [*queue_waits(lineage, node), *own]
            if not faulty or (node.run == lineage.result and node.run.status == Status.SUCCEEDED):
                steps.append(_ending(lineage, node))
            steps += _handoffs(lineage, node)
    return steps


def ruled_out(assessment: Assessment) -> list[str]:
    """Only what the records show: a chain that read no page rules out no site."""
    lineage, found = assessment.lineage, {cause.code for cause in assessment.causes}
    nodes = lineage.nodes
    if not nodes:
        paused = Code.ROLE_PAUSED in found or lineage.fleet.is_paused(assessment.role)
        return [] if lineage.skips else ["no scheduled run was missed", *([] if paused else ["nothing is paused"])]
    done = all(node.run.is_finished for node in nodes)
    calls = [call for node in nodes for call in node.calls]
    pages = {page for node in nodes for page in node.pages}
    reads = sum(event.version_id is not None for node in nodes for event in node.reads)
    passed = any(handoff.status == Handoff.Status.DELIVERED for _, handoff in lineage.handoffs)
    tools = "other tool" if Code.SOURCE_UNREACHABLE in found or _MEMORY & found else "tool"
    checks: list[tuple[object, set[Code], str]] = [
        (done and pages, {Code.SOURCE_UNREACHABLE}, f"every site was reached ({len(pages):,})"),
        (done and calls, {Code.TOOL_FAILED, Code.HOOK_DENIED}, f"no {tools} failed or was denied"),
        (passed, {Code.CONTRACT_CHANGED, Code.CONTRACT_VIOLATED}, "every hand-off fitted its contract"),
        (done and reads, _MEMORY, f"every read of memory found its entry ({reads:,})"),
        (done, {Code.QUEUE_BLOCKED, Code.NO_WORKER, Code.ROLE_PAUSED}, "no run was stuck in the queue or paused"),
        (done, {Code.BUDGET_EXCEEDED, Code.TIMED_OUT, Code.MAX_TURNS}, "no run hit its budget, time or turn limit"),
        (done, _MODEL, "the model did not fail, refuse or break off"),
    ]
    return [text for applies, codes, text in checks if applies and not codes & found]


def recovered(lineage: Lineage) -> list[str]:
    """Faults that show in the trace and are not to blame."""
    notes = []
    for node in lineage.nodes:
        standing = {call.subject or call.name for call in node.failed_calls}
        failed = [call for call in node.calls if call.fault and (call.subject or call.name) not in standing]
        if failed and node.run.is_finished:
            notes.append(f"{the(node.role)} recovered from {listing(map(_failure, failed))}")
    return notes


def _failure(call: ToolCall) -> str:
    if call.fault == Fault.CONTRACT_VIOLATED:
        return f"a rejected payload for {call.subject}"
    return f"a failed call of {call.name}" + (f" for {call.subject}" if call.subject else "")


def _of(cause: Cause) -> Step:
    return Step(cause.text, cause.at, cause.evidence, cause.remedies, cause)


def queue_waits(lineage: Lineage, node: Node) -> Iterator[Step]:
    """Those that the run outlived, with the reason and the slot holders of that moment."""
    run = node.run
    for wait in lineage.waits[run.id]:
        outlived = wait.ended_at and (not run.ended_at or wait.ended_at < run.ended_at)
        if wait.ended_at and outlived and (wait.holder_ids or wait.ended_at - wait.started_at >= NOTABLE_WAIT):
            length, reason = how_long(wait.ended_at - wait.started_at), wait.get_reason_display().lower()
            if wait.holder_ids:
                reason += "; behind " + listing(f"run {holder[:8]}" for holder in wait.holder_ids)
            holders = [Link(f"Behind run {holder[:8]}", Page.RUN, (holder,)) for holder in wait.holder_ids[:10]]
            text = sentence(f"{the(node.role)} waited {length} in the queue ({reason})")
            yield Step(text, wait.started_at, [span_link(run, wait.span_id, "The wait"), *holders])


def _ending(lineage: Lineage, node: Node) -> Step:
    run, expectation = node.run, lineage.expectation
    if not run.is_finished:
        did = f"is {run.get_status_display().lower()}"
    elif run.status != Status.SUCCEEDED and node.until is None:
        did = f"ended as {run.get_status_display().lower()}" + (f": {run.error}" if run.error else "")
    elif run == lineage.result and (problem_with := expectation.problem_with(run)):
        did = f"gave an answer of {counted(len(run.output), 'character')}, which {problem_with}"
    else:
        did = listing([*_work(node), *(["gave its answer"] if run == lineage.result else [])]) or "did its work"
    text = sentence(f"{the(node.role)}{_occasion(node)} {did}")
    if run == lineage.result and expectation.due and run.ended_at and run.status == Status.SUCCEEDED:
        due_at = cron.next_tick(expectation.due, lineage.fleet.zone, run.triggered_at)
        text += f" That was {how_long(run.ended_at - due_at)} after it was due." if run.ended_at > due_at else ""
    return Step(text, run.ended_at or run.created_at, [run_link(run)])


def _occasion(node: Node) -> str:
    if node.run.retry_of_id:
        return ", run again,"
    return ", as a sub-agent," if node.run.trigger == Trigger.DELEGATE else ""


def _work(node: Node) -> Iterator[str]:
    done = [call for call in node.calls if call.state == ToolCall.State.OK]
    if pages := node.pages & {call.subject for call in done}:
        yield f"read {counted(len(pages), 'site')}"
    if read := [event.key for event in node.reads if event.version_id]:
        yield f"read {listing(read)} from memory"
    if written := {call.subject for call in done if call.name == "memory_write"}:
        yield f"wrote {counted(len(written), 'memory entry', 'memory entries')}"
    if asked := [the(call.subject) for call in done if call.child_id]:
        yield f"asked {listing(asked)}"


def _handoffs(lineage: Lineage, node: Node) -> Iterator[Step]:
    for handoff in lineage.handoffs_of(node):
        items = "" if handoff.item_count is None else f" with {counted(handoff.item_count, 'item')}"
        evidence = [Link("The payload", Page.HANDOFF, (handoff.id,))]
        if handoff.status == Handoff.Status.DELIVERED:
            consumers = listing(map(the, handoff.contract_version.spec.consumer))
            yield Step(f"The hand-off {handoff.contract} went to {consumers}{items}.", handoff.delivered_at, evidence)
        elif handoff.status == Handoff.Status.HELD and handoff.release_at:
            text = f"The hand-off {handoff.contract}{items} will be released {when(handoff.release_at, lineage.fleet)}."
            yield Step(text, handoff.created_at, evidence, [Link("Release it now", Action.RELEASE, (handoff.id,))])


_MEMORY = {Code.MEMORY_EVICTED, Code.MEMORY_NEVER_WRITTEN, Code.MEMORY_DENIED}
_MODEL = {Code.MODEL_ERROR, Code.MODEL_REFUSED, Code.OUTPUT_TRUNCATED, Code.LOOP_DETECTED}
