"""Orders causes by the harm that they did.

First come those that made the answer missing or empty: from where the chain broke, upstream for as long as one fault
explains the next. Then those that cost it content, and last the judgements, which say that it is bad and not why.
"""

from collections import defaultdict
from enum import IntEnum, auto
from uuid import UUID

from apps.diagnosis.causes import Cause, Code, Stage
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.evidence.records import NOTE_CHARACTERS, Form, Kind
from apps.handoffs.models import Handoff
from apps.runs.states import Fault, Status


class Harm(IntEnum):
    BROKE_IT = auto()
    COST_CONTENT = auto()
    JUDGEMENT = auto()


_JUDGEMENTS = {Code.EVAL_FAILED, Code.RATED_BAD, Code.DELIVERY_FAILED}
_HANDED_NOTHING_OVER = {Code.HANDOFF_MISSING, Code.CONTRACT_VIOLATED}
_LOOK_UP_FAILED = (Fault.TOOL_FAILED, Fault.SOURCE_UNREACHABLE)
_WENT_ROUND = {Code.LOOP_DETECTED, Code.MAX_TURNS}
_IGNORED_ITS_MATERIAL = {Code.NON_ANSWER, Code.REPEATED_ANSWER, Code.FINDINGS_DROPPED}
_TOOK_ITS_MATERIAL = {Code.MEMORY_EVICTED, Code.MEMORY_NEVER_WRITTEN, Code.MEMORY_DENIED, Code.HOOK_DENIED}
# What a model chose to do, which an edit of its role may explain.
_CONDUCT = {*_IGNORED_ITS_MATERIAL, Code.SOURCES_SKIPPED, Code.STALE_MEMORY, Code.UNSUPPORTED_FIGURE, Code.EVAL_FAILED}
# An edit of a role is no suspect for these.
_EXTERNAL = {
    Code.APPROVAL_PENDING,
    Code.BUDGET_EXCEEDED,
    Code.CONTRACT_CHANGED,
    Code.DELIVERY_FAILED,
    Code.INTERNAL_ERROR,
    Code.MEMORY_EVICTED,
    Code.NO_WORKER,
    Code.QUEUE_BLOCKED,
    Code.ROLE_CHANGED,
    Code.ROLE_PAUSED,
    Code.RUN_CANCELLED,
    Code.SCHEDULE_MISSED,
    Code.SOURCE_UNREACHABLE,
}


def rank(lineage: Lineage, causes: list[Cause]) -> list[Cause]:
    edits = [cause for cause in causes if cause.code == Code.ROLE_CHANGED and cause.suspect]
    ranked = _Ranking(lineage, [cause for cause in causes if cause not in edits]).ranked()
    return _with_edits(ranked, edits)


def _with_edits(ranked: list[Cause], edits: list[Cause]) -> list[Cause]:
    """An edit goes before the conduct that it may explain, after a fault of its role, and nowhere beside others."""
    faults = [cause for cause in ranked if cause.code not in (Code.EVAL_FAILED, Code.RATED_BAD)]
    for edit in edits:
        own = [cause for cause in ranked if cause.role == edit.role and cause.code not in _EXTERNAL]
        if own and own[0].code in _CONDUCT:
            ranked.insert(ranked.index(own[0]), edit)
        elif own or not faults:
            ranked.append(edit)
    return ranked


class _Ranking:
    def __init__(self, lineage: Lineage, causes: list[Cause]) -> None:
        self.lineage, self.causes = lineage, causes
        self.nodes = {node.run.id: node for node in lineage.nodes}
        self.shown_in: defaultdict[UUID | None, list[Cause]] = defaultdict(list)
        for cause in causes:
            run = cause.shown_in or cause.run
            if cause.code not in _JUDGEMENTS:
                self.shown_in[run.id if run else None].append(cause)
        self._emptiness: dict[UUID, bool] = {}
        self._followed: set[UUID] = set()
        self._broke_it: set[Cause] = set()
        self._explained: set[Cause] = set()  # endings that follow from what went wrong before

    def ranked(self) -> list[Cause]:
        for node in self.lineage.nodes:  # upstream first, so that no chain is too long to look along
            self._gave_nothing(node)
        for node in self._ends():
            self._follow(node)
        if not self.nodes or any(cause.code == Code.MEMORY_NEVER_WRITTEN for cause in self._broke_it):
            self._broke_it.update(self.shown_in[None])
        if any(cause.code in (Code.MEMORY_NEVER_WRITTEN, Code.STALE_MEMORY) for cause in self._broke_it):
            self._broke_it.update(cause for cause in self.causes if cause.code == Code.MEMORY_DENIED)
        positions = {run_id: position for position, run_id in enumerate(self.nodes)}

        def order(cause: Cause) -> tuple[Harm, int, Stage, float]:
            position = positions.get(cause.run.id, -1) if cause.run else -1
            stage = Stage.AFTER if cause in self._explained else cause.stage
            return self._harm(cause), position, stage, cause.at.timestamp() if cause.at else 0

        return sorted((cause for cause in self.causes if not self._is_only_a_symptom(cause)), key=order)

    def _harm(self, cause: Cause) -> Harm:
        if cause.code in _JUDGEMENTS:
            return Harm.JUDGEMENT
        return Harm.BROKE_IT if cause in self._broke_it else Harm.COST_CONTENT

    def _ends(self) -> list[Node]:
        """Where nothing came out: the answer itself, or else wherever the chain stopped."""
        if results := [self.nodes[run.id] for run in self.lineage.results]:
            return [node for node in results if self._gave_nothing(node)]
        feeding = {producer.run.id for node in self.lineage.nodes for producer in self._producers(node)}
        roots = [node for node in self.lineage.nodes if not node.run.parent_id and node.until is None]
        return [
            node for node in roots if self._gave_nothing(node) and (node.run.id not in feeding or self._stops(node))
        ]

    def _follow(self, node: Node) -> None:
        if node.run.id in self._followed:
            return
        self._followed.add(node.run.id)
        for caller_id in node.after:  # its end undid this run's work
            if self.lineage.ended_with_its_caller(node.run) or not self._gave_nothing(node):
                self._follow(self.nodes[caller_id])
        stops = self._stops(node)
        if stops and not self._follows_from_earlier_faults(node, stops):
            self._broke_it.update(stops)
            upstream = [it for it in self._helpers(node) if self._shares_its_fate(it, node)]
        elif self._said_nothing_of_its_items(node):
            self._broke_it.update(it for it in self.shown_in[node.run.id] if it.code != Code.TOOL_FAILED)
            upstream = []
        else:
            self._broke_it.update(self.shown_in[node.run.id])
            self._explained.update(stops)
            upstream = self._helpers(node) + (self._producers(node) if self._was_handed_nothing(node) else [])
        for other in upstream:
            if self._gave_nothing(other) or other.after:
                self._follow(other)

    def _stops(self, node: Node) -> list[Cause]:
        """What ended the run, holds it up, or kept its payload from going on."""
        waits = node.until is None and (not node.run.is_finished or self._has_a_stuck_payload(node))
        return [
            cause
            for cause in self.shown_in[node.run.id]
            if cause.stage <= Stage.ENDING
            or (cause.code in _HANDED_NOTHING_OVER and not cause.suspect)
            or (cause.code == Code.APPROVAL_PENDING and waits)
        ]

    def _has_a_stuck_payload(self, node: Node) -> bool:
        return any(handoff.status == Handoff.Status.HELD for handoff in self.lineage.handoffs_of(node))

    def _follows_from_earlier_faults(self, node: Node, stops: list[Cause]) -> bool:
        codes = {cause.code for cause in stops}
        if codes == {Code.HANDOFF_MISSING} and node.run.branch and node.failed(*_LOOK_UP_FAILED):
            return True  # its item is only something to look up, and the look-up failed
        if codes <= _HANDED_NOTHING_OVER:
            named_a_missing_key = any(handoff.missing_keys for handoff in self.lineage.handoffs_of(node))
            was_refused = node.failed(Fault.HOOK_DENIED, Fault.NOT_APPROVED, Fault.MEMORY_DENIED)
            return named_a_missing_key or bool(was_refused) or not self._had_material(node)
        if codes <= _WENT_ROUND:  # it kept trying something that did not work
            failed = [call for call in node.calls if call.fault and call.fault != Fault.BAD_CALL]
            is_a_service_silent = bool(node.signs(Kind.TOOL_FAILED) or node.signs(Kind.EMPTY_RESULT))
            return 2 * len(failed) > len(node.calls) or (is_a_service_silent and not self._had_material(node))
        return False

    def _shares_its_fate(self, helper: Node, caller: Node) -> bool:
        """A sub-agent that the caller still waits for, or that the same budget, deadline or model stopped."""
        if helper.run.parent_id != caller.run.id:
            return False
        is_alike = bool(helper.fault) and helper.fault == caller.fault
        return not helper.run.is_finished or is_alike or self.lineage.ended_with_its_caller(helper.run)

    def _said_nothing_of_its_items(self, node: Node) -> bool:
        """A tool that failed may explain an excuse. It does not explain a blank page."""
        is_blank = any(sign.detail == Form.BLANK for sign in node.signs(Kind.NON_ANSWER))
        return is_blank and bool(node.evidence and node.evidence.findings.total) and self._was_handed_something(node)

    def _is_only_a_symptom(self, cause: Cause) -> bool:
        """Nobody is blamed for making nothing of nothing, such as of a note that says that the sites were down."""
        node = self.nodes.get(cause.run.id) if cause.run else None
        if node is None or cause.code not in _IGNORED_ITS_MATERIAL or (node.evidence and node.evidence.changed):
            return False
        failures = (it for it in self.shown_in[node.run.id] if it.code in _TOOK_ITS_MATERIAL)
        if cause.code == Code.NON_ANSWER and any(failure in self._broke_it for failure in failures):
            return True
        feeders = self._producers(node) + self._helpers(node)
        return self._was_handed_nothing(node) or (bool(feeders) and not self._had_material(node))

    def _gave_nothing(self, node: Node) -> bool:
        if node.run.id not in self._emptiness:
            self._emptiness[node.run.id] = False  # runs can read each other's memory
            self._emptiness[node.run.id] = self._came_out_empty(node) or self._was_starved(node)
        return self._emptiness[node.run.id]

    def _came_out_empty(self, node: Node) -> bool:
        run = node.run
        if node.until is not None:
            return False
        if run.status != Status.SUCCEEDED and not run.delivered_again:
            return True
        if run in self.lineage.results and self.lineage.expectation.problem_with(run):
            return True
        handoffs = self.lineage.handoffs_of(node)
        unused = (Handoff.Status.REJECTED, Handoff.Status.HELD)
        if handoffs and all(it.status in unused or it.item_count == 0 for it in handoffs):
            return True
        codes = {cause.code for cause in self.shown_in[run.id]}
        is_a_note = run.parent_id and node.evidence and node.evidence.answer_size < NOTE_CHARACTERS
        if is_a_note and (codes or any(map(self._gave_nothing, self._helpers(node)))):
            return True  # after a fault, so short an answer only reports it
        dropped_all = Code.FINDINGS_DROPPED in codes and not (node.evidence and node.evidence.findings.count)
        return dropped_all or not codes.isdisjoint({Code.NON_ANSWER, Code.REPEATED_ANSWER})

    def _was_starved(self, node: Node) -> bool:
        """Whatever it passed on, it had nothing to make it from."""
        has_reason = self.shown_in[node.run.id] or self._producers(node) or self._helpers(node)
        return bool(has_reason) and not self._had_material(node)

    def _had_material(self, node: Node) -> bool:
        feeders = self._producers(node) + self._helpers(node)
        return node.found_something or not all(map(self._gave_nothing, feeders))

    def _was_handed_nothing(self, node: Node) -> bool:
        return bool(self._producers(node)) and not self._was_handed_something(node)

    def _was_handed_something(self, node: Node) -> bool:
        return not all(map(self._gave_nothing, self._producers(node)))

    def _producers(self, node: Node) -> list[Node]:
        return [self.nodes[it] for it in self.lineage.records.producer_ids[node.run.id] if it in self.nodes]

    def _helpers(self, node: Node) -> list[Node]:
        """Its sub-agents, and the runs that wrote what it read from memory, or were to."""
        others = {node.run.parent_id, *self.lineage.records.producer_ids[node.run.id]}
        return [self.nodes[it] for it in dict.fromkeys(node.before) if it not in others]
