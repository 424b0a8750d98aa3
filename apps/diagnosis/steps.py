"""The chain from cause to symptom, step by step, and what the records rule out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.core import cron
from apps.diagnosis import branches
from apps.diagnosis.assessment import Assessment
from apps.diagnosis.causes import Action, Cause, Code, Link, Page, run_link, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.progress import Progress
from apps.diagnosis.wording import how_long, listing, role_listing, sentence, when
from apps.handoffs.models import Handoff
from apps.runs import faults
from apps.runs.models import ToolCall
from apps.runs.states import SENDING, Fault, FollowUp, Gap, Status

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
    lineage = assessment.lineage
    causes = [(it.run, Step(it.text, it.at, it.evidence, it.remedies, it)) for it in assessment.faults]
    steps = [step for run, step in causes if run is None]
    lists = {it.role: it for it in branches.progress_of(lineage)}
    last_of_role = {node.role: node for node in lineage.nodes if node.run.branch and not node.run.parent_id}
    joins = {join.role.name: Step(text, None) for join, text in branches.joins(lineage)}
    for node in lineage.nodes:
        own = [step for run, step in causes if run == node.run]
        if node.run.once_key and node.role in joins:
            steps.append(joins.pop(node.role))
        if lists and node.run.branch:  # one step for them all
            steps += own
            if node.role in lists and node is last_of_role.get(node.role):
                steps.append(_of_a_list(lists[node.role]))
        elif own or node.run in lineage.results or len(steps) < MAX_STEPS_WITHOUT_A_CAUSE:
            faulty = any(not step.cause.suspect for step in own if step.cause)
            steps += [*queue_waits(lineage, node), *own]
            if not faulty or (node.run == lineage.result and node.run.status == Status.SUCCEEDED):
                steps.append(_ending(lineage, node, suspected=bool(own)))
            steps += [*_handoffs(lineage, node), *_failed_follow_up(node)]
    return [*steps, *joins.values()]


def _of_a_list(found: Progress) -> Step:
    at = max(run.ended_at or run.created_at for run in found.runs)
    return Step(sentence(found.clause), at, [Link(_("The trace"), Page.RUN, (found.runs[0].id,))])


def ruled_out(assessment: Assessment) -> list[str]:
    """Only what the records show: a chain that read no page rules out no site."""
    lineage, found = assessment.lineage, {cause.code for cause in assessment.causes}
    nodes = lineage.nodes
    if not nodes:
        if lineage.fleet.spec.is_observed(assessment.role):
            return []
        paused = Code.ROLE_PAUSED in found or lineage.fleet.is_paused(assessment.role)
        checked = [_("no scheduled run was missed")] + ([] if paused else [_("nothing is paused")])
        return [] if lineage.skips else checked
    done = all(node.run.is_finished for node in nodes)
    ours = done and not any(node.run.is_observed for node in nodes)  # no queue or limit of ours holds the others
    calls = [call for node in nodes for call in node.calls]
    pages = {page for node in nodes for page in node.pages}
    pages -= {call.subject for node in nodes for call in node.harmless_calls}
    reads = sum(event.version_id is not None for node in nodes for event in node.reads)
    probed = any(call.fault == Fault.MEMORY_MISS for node in nodes for call in node.harmless_calls)
    every_read = _("every read of memory found its entry ({count:,})").format(count=reads)
    passed = any(it.status == Handoff.Status.DELIVERED and it.was_checked for it in lineage.handoffs)
    payloads = [handoff for node in nodes for handoff in lineage.records.handoffs[node.run.id]]
    fitted = _("every hand-off fitted its contract")
    if any(node.run.delivered_again for node in nodes) or any(it.status == Handoff.Status.REJECTED for it in payloads):
        fitted = _("every hand-off fitted its contract in the end")
    no_tool_failed = _("no tool failed or was denied")
    if Code.SOURCE_UNREACHABLE in found or _MEMORY & found or any(node.harmless_calls for node in nodes):
        no_tool_failed = _("no other tool failed or was denied")
    checks: list[tuple[object, set[Code], str]] = [
        (done and pages, _SITES, _("every site was reached ({count:,})").format(count=len(pages))),
        (done and calls, {Code.TOOL_FAILED, Code.HOOK_DENIED, Code.EMPTY_RESULT}, no_tool_failed),
        (passed, {Code.CONTRACT_CHANGED, Code.CONTRACT_VIOLATED}, fitted),
        (done and reads and not probed, _MEMORY, every_read),
        (ours, {Code.QUEUE_BLOCKED, Code.NO_WORKER, Code.ROLE_PAUSED}, _("no run was stuck in the queue or paused")),
        (ours, {Code.BUDGET_EXCEEDED, Code.TIMED_OUT, Code.MAX_TURNS}, _("no run hit its budget, time or turn limit")),
        (
            done and not any(Gap.NO_CALLS in node.run.gaps for node in nodes),
            _MODEL,
            _("the model did not fail, refuse or break off"),
        ),
    ]
    return [text for applies, codes, text in checks if applies and not codes & found]


def recovered(lineage: Lineage) -> Iterator[str]:
    """Faults that show in the trace and are not to blame."""
    for node in lineage.nodes:
        worked = [call for call in node.calls if call.state == ToolCall.State.OK]
        failed = [call for call in node.calls if call.fault and _was_made_good(call, worked)]
        if failed and node.run.is_finished:
            failures = listing(_failure(call).format(tool=call.name, subject=call.subject) for call in failed)
            yield _("the {role} recovered from {failures}").format(role=node.role, failures=failures)


def _was_made_good(failed: ToolCall, worked: list[ToolCall]) -> bool:
    later = (call for call in worked if (call.turn, call.position) > (failed.turn, failed.position))
    return any(faults.makes_good(call, failed) for call in later)


def _failure(call: ToolCall) -> str:
    if call.fault == Fault.CONTRACT_VIOLATED:
        return _("a rejected payload for {subject}")
    return _("a failed call of {tool} for {subject}") if call.subject else _("a failed call of {tool}")


def queue_waits(lineage: Lineage, node: Node) -> Iterator[Step]:
    """Those that the run outlived, with the reason and the slot holders of that moment."""
    run = node.run
    if run.branch and not lineage.is_of_one_branch:  # they queue behind each other by design
        return
    for wait in lineage.waits[run.id]:
        outlived = wait.ended_at and (not run.ended_at or wait.ended_at < run.ended_at)
        if wait.ended_at and outlived and (wait.holder_ids or wait.ended_at - wait.started_at >= NOTABLE_WAIT):
            length, reason = how_long(wait.ended_at - wait.started_at), wait.get_reason_display().lower()
            text = _("The {role} waited {length} in the queue ({reason}).")
            if holders := listing(_("run {id}").format(id=holder[:8]) for holder in wait.holder_ids):
                text = _("The {role} waited {length} in the queue ({reason}; behind {holders}).")
            text = text.format(role=node.role, length=length, reason=reason, holders=holders)
            links = [Link(_("Behind run {id}").format(id=it[:8]), Page.RUN, (it,)) for it in wait.holder_ids[:10]]
            yield Step(text, wait.started_at, [span_link(run, wait.span_id, _("The wait")), *links])


def _ending(lineage: Lineage, node: Node, *, suspected: bool) -> Step:
    run, expectation = node.run, lineage.expectation
    text = sentence(_how_it_ended(lineage, node, suspected=suspected))
    if run == lineage.result and expectation.due and run.ended_at and run.status == Status.SUCCEEDED:
        delay = run.ended_at - cron.next_tick(expectation.due, lineage.fleet.zone, run.triggered_at)
        if delay > timedelta():
            text += " " + _("That was {length} after it was due.").format(length=how_long(delay))
    return Step(text, run.ended_at or run.created_at, [run_link(run)])


def _how_it_ended(lineage: Lineage, node: Node, *, suspected: bool) -> str:
    run, status = node.run, node.run.get_status_display().lower()
    who = _("the {role}").format(role=node.role)
    if run.retry_of_id:
        who = _("the {role}, run again,").format(role=node.role)
    elif run.parent_id:
        who = _("the {role}, as a sub-agent,").format(role=node.role)
    if not run.is_finished:
        return _("{who} is {status}").format(who=who, status=status)
    if run.status != Status.SUCCEEDED and run.delivered_again:
        return _("{who} ended as {status}, and a person then had its payload delivered").format(who=who, status=status)
    if run.status != Status.SUCCEEDED and node.until is None:
        text = _("{who} ended as {status}: {error}") if run.error else _("{who} ended as {status}")
        return text.format(who=who, status=status, error=run.error)
    if run == lineage.result and (problem := lineage.expectation.problem_with(run)):
        return ngettext(
            "{who} gave an answer of {count:,} character, {problem}",
            "{who} gave an answer of {count:,} characters, {problem}",
            len(run.output),
        ).format(who=who, count=len(run.output), problem=problem)
    work = listing([*_work(lineage, node), _("gave its answer") if run == lineage.result else ""])
    if work:
        return _("{who} {did_this}").format(who=who, did_this=work)
    return (_("{who} raised no error") if suspected else _("{who} did its work")).format(who=who)


def _work(lineage: Lineage, node: Node) -> Iterator[str]:
    done = [call for call in node.calls if call.state == ToolCall.State.OK]
    if count := len(node.pages & {call.subject for call in done}):
        yield ngettext("read {count:,} site", "read {count:,} sites", count).format(count=count)
    if read := [event.key for event in node.reads if event.version_id]:
        yield _("read {keys} from memory").format(keys=listing(read))
    if count := lineage.keys_written.get(node.run.id, 0):
        yield ngettext("wrote {count:,} memory entry", "wrote {count:,} memory entries", count).format(count=count)
    if asked := [call.subject for call in done if call.child_id]:
        yield _("asked {roles}").format(roles=role_listing(asked))


def _handoffs(lineage: Lineage, node: Node) -> Iterator[Step]:
    for handoff in lineage.handoffs_of(node):
        count = handoff.item_count
        items = "" if count is None else ngettext("{count:,} item", "{count:,} items", count).format(count=count)
        evidence = [Link(_("The payload"), Page.HANDOFF, (handoff.id,))]
        if handoff.status == Handoff.Status.DELIVERED and handoff.left_out:
            spec, text = (
                handoff.contract_version.spec,
                _("The condition {condition} did not hold, which left out {roles}."),
            )
            yield Step(
                text.format(condition=spec.when, roles=role_listing(spec.consumer)), handoff.delivered_at, evidence
            )
        elif handoff.status == Handoff.Status.DELIVERED:
            text = _("The hand-off {contract} went to {roles}.")
            if items:
                text = _("The hand-off {contract} went to {roles} with {items}.")
            roles = role_listing(handoff.contract_version.spec.consumer)
            yield Step(text.format(contract=handoff.contract, roles=roles, items=items), handoff.delivered_at, evidence)
        elif handoff.status == Handoff.Status.HELD and handoff.release_at:
            text = _("The hand-off {contract} will be released {when}.")
            if items:
                text = _("The hand-off {contract} with {items} will be released {when}.")
            text = text.format(contract=handoff.contract, items=items, when=when(handoff.release_at, lineage.fleet))
            yield Step(text, handoff.created_at, evidence, [Link(_("Release it now"), Action.RELEASE, (handoff.id,))])


def _failed_follow_up(node: Node) -> Iterator[Step]:
    """Those that the answer does not depend on. The others are causes."""
    run = node.run
    text = _("{step} failed with an error inside fleetdash ({error}), and is no longer tried.")
    if run.follow_up_again_at:
        text = _("{step} failed with an error inside fleetdash ({error}), and is still being tried.")
    for name, error in run.follow_up_errors.items():
        if name not in SENDING:
            yield Step(text.format(step=FollowUp(name).label, error=error), run.ended_at, [run_link(run)])


_SITES = {Code.SOURCE_UNREACHABLE, Code.SOURCES_SKIPPED}
_MEMORY = {Code.MEMORY_EVICTED, Code.MEMORY_NEVER_WRITTEN, Code.MEMORY_DENIED, Code.STALE_MEMORY}
_MODEL = {Code.MODEL_ERROR, Code.MODEL_REFUSED, Code.OUTPUT_TRUNCATED, Code.LOOP_DETECTED}
