"""One chain of an outcome, or one run, assessed: its state, its causes, and the sentence that says so."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from apps.diagnosis import branches, elsewhere, held_answers, ranking
from apps.diagnosis.causes import Cause, Code, Stage
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.models import Dismissal
from apps.diagnosis.rules import find_all
from apps.diagnosis.topology import is_fed_by_handoffs
from apps.diagnosis.withheld import without_content
from apps.diagnosis.wording import listing, sentence, when
from apps.evidence.records import Kind
from apps.handoffs.models import Handoff
from apps.privacy import confidential
from apps.runs.models import Run
from apps.runs.states import Reason, Status


class State(models.TextChoices):
    """Worst first."""

    MISSING = "missing", gettext_lazy("Missing")
    EMPTY = "empty", gettext_lazy("Empty")
    DEGRADED = "degraded", gettext_lazy("Degraded")
    PENDING = "pending", gettext_lazy("Under way")
    GOOD = "good", gettext_lazy("Good")
    NONE = "none", gettext_lazy("None yet")


class Verdict(models.TextChoices):
    EXPLAINED = "explained", gettext_lazy("Explained")
    NOTHING_TO_REPORT = "nothing_to_report", gettext_lazy("Nothing to report")
    HEALTHY = "healthy", gettext_lazy("Healthy")
    UNKNOWN = "unknown", gettext_lazy("Not known")


@dataclass
class Assessment:
    lineage: Lineage
    start: Run | None = None  # the run with which its chain began
    overdue_at: datetime | None = None  # the due time that has passed without it
    of_one_run: bool = False  # somebody asked about this run, and not about the outcome
    seen_later: list[Cause] = field(default_factory=list)  # its faults that only a later run showed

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
    def held_answer(self) -> held_answers.HeldAnswer | None:
        return held_answers.of(self.run)

    @property
    def is_withheld(self) -> bool:
        """Whether some of its chain is hidden from the reader. It is judged by all of it, and then tells less."""
        return confidential.hides(*(node.run for node in self.lineage.nodes))

    def as_told(self, causes: list[Cause]) -> list[Cause]:
        return [without_content(cause) for cause in causes] if causes and self.is_withheld else causes

    @property
    def faults(self) -> list[Cause]:
        return self.as_told(self._faults)

    @property
    def causes(self) -> list[Cause]:
        return self.as_told(self._causes)

    @cached_property
    @confidential.unrestricted()
    def _faults(self) -> list[Cause]:
        return branches.merge(self.lineage, self.faults_by_run)

    @cached_property
    @confidential.unrestricted()
    def faults_by_run(self) -> list[Cause]:
        return ranking.rank(self.lineage, [cause for cause, dismissal in self._found if not dismissal])

    @property
    def dismissed(self) -> list[tuple[Cause, Dismissal]]:
        by_dismissal: defaultdict[Dismissal, list[Cause]] = defaultdict(list)
        for cause, dismissal in self._found:
            if dismissal:
                by_dismissal[dismissal].append(cause)
        merged = {it: self.as_told(branches.merge(self.lineage, causes)) for it, causes in by_dismissal.items()}
        return [(cause, it) for it, causes in merged.items() for cause in causes]

    @cached_property
    @confidential.unrestricted()
    def _found(self) -> list[tuple[Cause, Dismissal | None]]:
        return [(cause, _dismissal_of(cause, self.lineage)) for cause in [*find_all(self.lineage), *self.seen_later]]

    @cached_property
    @confidential.unrestricted()
    def _causes(self) -> list[Cause]:
        """The faults that explain its state. That an answer was not delivered is never why it is empty."""
        run = self.run
        only_undelivered = self.faults and all(fault.code == Code.DELIVERY_FAILED for fault in self.faults)
        if only_undelivered and run and run.status == Status.SUCCEEDED and self.lineage.expectation.problem_with(run):
            return []
        return self.faults

    @cached_property
    @confidential.unrestricted()
    def saved_baselines(self) -> bool:
        """Whether it has no news because it had nothing to compare its pages with."""
        if self.causes or self.state not in (State.EMPTY, State.GOOD):
            return False
        alone = self.state == State.EMPTY and not self.lineage.handoffs
        return (self.lineage.is_quiet or alone) and self.lineage.first_visits > 0

    @cached_property
    @confidential.unrestricted()
    def state(self) -> State:
        run, lineage = self.run, self.lineage
        if run and run.status == Status.SUCCEEDED:
            if lineage.expectation.problem_with(run) or self._is_no_answer(run):
                return State.EMPTY
            return State.DEGRADED if self.causes else State.GOOD
        if run and run.is_finished:
            return State.MISSING
        if lineage.is_under_way:
            return State.MISSING if self.overdue_at else State.PENDING
        if self.start:
            return State.EMPTY if lineage.is_quiet and not self.causes else State.MISSING
        return State.MISSING if self.at else State.NONE

    def _is_no_answer(self, run: Run) -> bool:
        """An excuse is empty however long it is, and whichever cause it follows from."""
        if not self.causes or any(cause.code == Code.NON_ANSWER and cause.run == run for cause, _by in self.dismissed):
            return False
        return any(node.run == run for node, _signs in self.lineage.showing(Kind.NON_ANSWER))

    @property
    def verdict(self) -> Verdict:
        if self._causes:
            return Verdict.EXPLAINED
        if self.state == State.EMPTY and (self.lineage.is_quiet or self.saved_baselines):
            return Verdict.NOTHING_TO_REPORT
        return Verdict.HEALTHY if self.state == State.GOOD else Verdict.UNKNOWN

    @property
    def headline(self) -> str:
        """Such as: The briefing is empty: the scan could not reach 3 of 8 sites."""
        if self.saved_baselines:
            return ngettext(
                "Baselines saved: {count:,} page was read for the first time, so changes show from the next run on.",
                "Baselines saved: {count:,} pages were read for the first time, so changes show from the next run on.",
                self.lineage.first_visits,
            ).format(count=self.lineage.first_visits)
        if loss := branches.loss(self.lineage, self.causes):
            return self._because(loss)
        if not self.causes:
            return self._because(self._without_a_cause)
        root, *others = self.causes
        if root.code == Code.ROLE_CHANGED and root.suspect and others and others[0].silent:  # it says what is wrong
            return self._because(_("{first}; then {second}").format(first=root.clause, second=others[0].clause))
        return self._because(root.clause)

    @property
    def summary(self) -> str:
        return " ".join([self._explanation, *branches.remarks(self.lineage)])

    @property
    def _explanation(self) -> str:
        return " ".join([self._findings, *elsewhere.unseen(self.lineage)])

    @property
    def _findings(self) -> str:
        """The headline with its particulars, and with what stopped the chain if that is another cause."""
        if not self.causes:
            return " ".join([self.headline, *(sentence(fault.statement) for fault in self.faults)])
        root, *others = self.causes
        reason = root.statement
        follows_an_edit = root.code == Code.ROLE_CHANGED and root.suspect
        stopped = (it for it in others if follows_an_edit or (it.stage <= Stage.ENDING and not it.suspect))
        if last := next((cause for cause in stopped if cause.code != root.code), None):
            reason = _("{first}; then {second}").format(first=reason, second=last.clause)
        if self.lineage.is_under_way and not any(cause.code in _BLOCKING for cause in self.causes):
            return f"{self._because(reason)} {sentence(self._progress)}"
        judgements = [sentence(it.clause) for it in others if it.code in (Code.EVAL_FAILED, Code.RATED_BAD)]
        return " ".join([self._because(reason), *judgements[:2]])

    def _because(self, reason: str) -> str:
        root = next(iter(self.causes), None)
        if root and root.suspect and root.silent and self.state != State.DEGRADED:
            return sentence(_("{symptom}, probably because {reason}").format(symptom=self._symptom, reason=reason))
        if root and root.suspect and not root.silent:
            return sentence(_("{symptom}, perhaps because {reason}").format(symptom=self._symptom, reason=reason))
        if root and root.run == self.run and self.of_one_run and self.state in (State.MISSING, State.PENDING):
            return sentence(reason)  # "the writer failed: the writer ..." would say it twice
        return sentence(f"{self._symptom}: {reason}")

    @property
    def _symptom(self) -> str:
        of_outcome, of_role = {
            State.MISSING: (_("the {outcome} is missing"), _("the answer of the {role} is missing")),
            State.EMPTY: (_("the {outcome} is empty"), _("the answer of the {role} is empty")),
            State.PENDING: (_("the {outcome} is not ready yet"), _("the answer of the {role} is not ready yet")),
            State.GOOD: (_("the {outcome} is there"), _("the answer of the {role} is there")),
            State.NONE: (_("the {outcome} is not there yet"), _("the answer of the {role} is not there yet")),
            State.DEGRADED: (
                _("the {outcome} is there, but something went wrong"),
                _("the answer of the {role} is there, but something went wrong"),
            ),
        }[self.state]
        if self.state == State.MISSING and self.lineage.is_under_way and self.overdue_at:
            of_outcome = _("the {outcome} is late")  # only an outcome has a due time
        elif self.state == State.DEGRADED and self.causes[0].suspect and self.causes[0].silent:
            of_outcome = _("the {outcome} is there, but something probably went wrong")
            of_role = _("the answer of the {role} is there, but something probably went wrong")
        elif self.state == State.DEGRADED and self.causes[0].suspect:
            of_outcome = _("the {outcome} is there, but scores have fallen")
            of_role = _("the answer of the {role} is there, but scores have fallen")
        return of_outcome.format(outcome=self.name) if self.name else of_role.format(role=self.role)

    @property
    def _why_none(self) -> str:
        spec = self.lineage.fleet.spec
        if spec.is_observed(self.role):  # it may well have run, and its trace may even be here
            return _("no trace of the {role} has been read yet")
        if self.name and is_fed_by_handoffs(spec, self.role):  # a run by hand does not count
            return _("no hand-off has started the {role}")
        return _("the {role} has not run")

    @property
    def _without_a_cause(self) -> str:
        if self.state == State.GOOD and elsewhere.unseen(self.lineage):
            return _("no fault was found in what the spans show, but they do not show everything")
        if self.state == State.GOOD and self.dismissed:
            return _("no fault was found on the way, apart from what was dismissed")
        if self.state == State.GOOD:
            return _("no fault was found on the way")
        if self.verdict == Verdict.NOTHING_TO_REPORT:
            return _("no fault was found, and there was nothing to report")
        if self.lineage.is_under_way:
            return self._progress
        if self.run and self.run.delivered_again and self.state == State.MISSING:
            return _("its payload was rejected at first, and has been delivered since")
        if self.state == State.NONE:
            return self._why_none.format(role=self.role)
        if self.overdue_at and not self.start and self.lineage.fleet.spec.is_observed(self.role):
            moment = when(self.overdue_at, self.lineage.fleet)
            return _("it was due {when}, and no trace of it has arrived").format(when=moment)
        if self.overdue_at and not self.start:
            return _("it was due {when}, and nothing started it").format(when=when(self.overdue_at, self.lineage.fleet))
        if not self.run:
            return _("the chain ended before the {role}, and the records do not say why").format(role=self.role)
        return _("the records do not say why")

    @property
    def _progress(self) -> str:
        if lists := branches.under_way(self.lineage):
            return lists
        runs = [node.run for node in self.lineage.nodes if not node.run.is_finished]
        if working := [run for run in runs if run.wait_reason != Reason.SUB_AGENT] or runs:
            return listing(_activity(run).format(role=run.role) for run in working)
        if self.lineage.awaits_spans:
            return _("the spans of the {role} have not arrived, and still may").format(role=self.role)
        held = next(handoff for handoff in self.lineage.handoffs if handoff.status == Handoff.Status.HELD)
        if held.release_at:
            moment = when(held.release_at, self.lineage.fleet)
            return _("the hand-off {contract} will be released {when}").format(contract=held.contract, when=moment)
        return _("the hand-off {contract} is held").format(contract=held.contract)


def _dismissal_of(cause: Cause, lineage: Lineage) -> Dismissal | None:
    """It takes all its topics: another source, or another tool, is a new suspect."""
    if not cause.suspect or cause.run is None:
        return None
    given = [it for it in lineage.records.dismissals if it.applies_to(cause.run, cause.code)]
    covered = {topic for dismissal in given for topic in dismissal.topics}
    relevant = [dismissal for dismissal in given if not set(cause.topics).isdisjoint(dismissal.topics)]
    return relevant[-1] if relevant and covered.issuperset(cause.topics) else None


def _activity(run: Run) -> str:
    if run.status == Status.QUEUED:
        return _("the {role} is about to start")
    waiting: dict[str, str] = {
        Reason.SUB_AGENT: _("the {role} is waiting for a sub-agent"),
        Reason.PERSON: _("the {role} is waiting for a person"),
        Reason.RETRY: _("the {role} is waiting to try the model again"),
    }
    return waiting.get(run.wait_reason, _("the {role} is still running"))


_BLOCKING = (Code.QUEUE_BLOCKED, Code.APPROVAL_PENDING, Code.ROLE_PAUSED, Code.NO_WORKER)
