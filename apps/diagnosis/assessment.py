"""One assessment of an outcome, or one run, judged: its state, its causes, and the sentence that says so."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db import models

from apps.diagnosis.causes import Cause, Code, Stage
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules import find_causes
from apps.diagnosis.wording import listing, sentence, the, when
from apps.handoffs.models import Handoff
from apps.runs.models import Run
from apps.runs.vocabulary import Reason, Status


class State(models.TextChoices):
    """Worst first."""

    MISSING = "missing", "Missing"
    EMPTY = "empty", "Empty"
    DEGRADED = "degraded", "Degraded"
    PENDING = "pending", "Under way"
    GOOD = "good", "Good"
    NONE = "none", "None yet"


class Verdict(models.TextChoices):
    EXPLAINED = "explained", "Explained"
    NOTHING_TO_REPORT = "nothing_to_report", "Nothing to report"
    HEALTHY = "healthy", "Healthy"
    UNKNOWN = "unknown", "Not known"


@dataclass
class Assessment:
    lineage: Lineage
    start: Run | None = None  # the run with which its chain began
    overdue_at: datetime | None = None  # the due time that has passed without it
    of_one_run: bool = False  # somebody asked about this run, and not about the outcome

    @property
    def name(self) -> str:
        return self.lineage.expectation.outcome

    @property
    def role(self) -> str:
        return self.lineage.expectation.role

    @property
    def run(self) -> Run | None:
        """The run of the outcome's role, if the chain got that far."""
        return self.lineage.result

    @property
    def at(self) -> datetime | None:
        if self.run or self.start:
            runs = [self.run] if self.run else [node.run for node in self.lineage.nodes]
            return max(run.ended_at or run.created_at for run in runs)
        return next((skip.due_at for skip in self.lineage.skips if skip.due_at), self.overdue_at)

    @cached_property
    def causes(self) -> list[Cause]:
        return find_causes(self.lineage)

    @cached_property
    def state(self) -> State:
        run, lineage = self.run, self.lineage
        if run and run.status == Status.SUCCEEDED:
            return (
                State.EMPTY if lineage.expectation.problem_with(run) else State.DEGRADED if self.causes else State.GOOD
            )
        if run and run.is_finished:
            return State.MISSING
        if lineage.is_under_way:
            return State.MISSING if self.overdue_at else State.PENDING
        if self.start:
            return State.EMPTY if lineage.is_quiet and not self.causes else State.MISSING
        return State.MISSING if self.at else State.NONE

    @property
    def verdict(self) -> Verdict:
        if self.causes:
            return Verdict.EXPLAINED
        if self.state == State.EMPTY and self.lineage.is_quiet:
            return Verdict.NOTHING_TO_REPORT
        return Verdict.HEALTHY if self.state == State.GOOD else Verdict.UNKNOWN

    @property
    def headline(self) -> str:
        """Such as: The briefing is empty: the scan could not reach 3 of 8 sites."""
        return self._told(self.causes[0].clause if self.causes else "")

    @property
    def summary(self) -> str:
        """The headline with its particulars, and with what stopped the chain if that is another cause."""
        if not self.causes:
            return self.headline
        root, *others = self.causes
        stopped = (cause for cause in others if cause.stage <= Stage.ENDING and not cause.suspect)
        last = next((cause for cause in stopped if cause.code != root.code), None)
        told = self._told(root.statement + (f"; then {last.clause}" if last else ""))
        explains_the_wait = any(cause.code in _BLOCKING for cause in self.causes)
        return f"{told} {sentence(self._progress)}" if self.lineage.is_under_way and not explains_the_wait else told

    def _told(self, cause: str) -> str:
        if self.causes and self.causes[0].suspect:
            return sentence(f"{self._symptom}, perhaps because {cause}")
        if (
            cause
            and self.of_one_run
            and self.state in (State.MISSING, State.PENDING)
            and self.causes[0].run == self.run
        ):
            return sentence(cause)  # "the writer failed: the writer ..." would say it twice
        return sentence(f"{self._symptom}: {cause or self._without_a_cause}")

    @property
    def _symptom(self) -> str:
        thing = the(self.name) if self.name else f"the answer of {the(self.role)}"
        if self.state == State.MISSING and self.lineage.is_under_way and self.overdue_at:
            return f"{thing} is late"
        if self.state == State.DEGRADED and self.causes[0].suspect:
            return f"{thing} is there, but scores have fallen"
        return f"{thing} {_SYMPTOMS[self.state]}"

    @property
    def _without_a_cause(self) -> str:
        if self.state == State.GOOD:
            return "nothing went wrong on the way"
        if self.verdict == Verdict.NOTHING_TO_REPORT:
            return "everything worked, and there was nothing to report"
        if self.lineage.is_under_way:
            return self._progress
        if self.state == State.NONE:
            return f"{the(self.role)} has not run"
        if self.overdue_at and not self.start:
            return f"it was due {when(self.overdue_at, self.lineage.fleet)}, and nothing started it"
        if not self.run:
            return f"the chain ended before {the(self.role)}, and the records do not say why"
        return "the records do not say why"

    @property
    def _progress(self) -> str:
        runs = [node.run for node in self.lineage.nodes if not node.run.is_finished]
        if working := [run for run in runs if run.wait_reason != Reason.SUB_AGENT] or runs:
            return listing(f"{the(run.role)} {_doing(run)}" for run in working)
        held = next(handoff for _, handoff in self.lineage.handoffs if handoff.status == Handoff.Status.HELD)
        until = f"will be released {when(held.release_at, self.lineage.fleet)}" if held.release_at else "is held"
        return f"the hand-off {held.contract} {until}"


def _doing(run: Run) -> str:
    if run.status == Status.WAITING and run.wait_reason:
        return f"is {Reason(run.wait_reason).label.lower()}"
    return "is about to start" if run.status == Status.QUEUED else "is still running"


_BLOCKING = (Code.QUEUE_BLOCKED, Code.APPROVAL_PENDING, Code.ROLE_PAUSED, Code.NO_WORKER)
_SYMPTOMS = {
    State.MISSING: "is missing",
    State.EMPTY: "is empty",
    State.DEGRADED: "is there, but something went wrong",
    State.PENDING: "is not ready yet",
    State.GOOD: "is there",
    State.NONE: "is not there yet",
}
