"""A trial's two versions side by side: output, score and cost, for each input and in all."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.evals.models import Grade, Trial
from apps.evals.tally import Tally
from apps.fleets.models import RoleVersion
from apps.handoffs.models import Handoff
from apps.runs.models import Run
from apps.runs.states import Status


class Graded:
    grades: list[Grade]

    @property
    def checks(self) -> Tally:
        return Tally.of(self.grades, Grade.Kind.CHECK)

    @property
    def judges(self) -> Tally:
        return Tally.of(self.grades, Grade.Kind.JUDGE)


@dataclass
class Answer(Graded):
    run: Run
    cost: Decimal | None  # with its sub-agents, without its judges; None when a price is unknown
    grades: list[Grade] = field(default_factory=list)
    handed_over: list[Any] = field(default_factory=list)  # a producer's real output is its payload

    @property
    def is_done(self) -> bool:
        return self.run.followed_up and not self.judges.pending


class Side(Graded):
    def __init__(self, version: RoleVersion, answers: list[Answer]) -> None:
        self.version, self.answers = version, answers
        self.grades = [grade for answer in answers for grade in answer.grades]
        self.cost = _total([answer.cost for answer in answers])
        # These have no grades, so a score without this number would flatter.
        self.failed = sum(answer.run.is_finished and answer.run.status != Status.SUCCEEDED for answer in answers)

    @property
    def sentence(self) -> str:
        scores = [tally.sentence for tally in (self.checks, self.judges) if tally]
        if self.failed:
            count = len(self.answers)
            failed = ngettext(
                "{failed} of {count:,} run did not succeed", "{failed} of {count:,} runs did not succeed", count
            )
            scores.append(failed.format(failed=self.failed, count=count))
        return "; ".join(scores) or _("No score")


@dataclass(frozen=True)
class Row:
    input: str
    current: Answer
    draft: Answer


@dataclass(frozen=True)
class Comparison:
    trial: Trial
    rows: list[Row]  # the newest input first
    current: Side
    draft: Side

    @property
    def is_done(self) -> bool:
        return all(answer.is_done for answer in (*self.current.answers, *self.draft.answers))

    @property
    def evals_differ(self) -> bool:
        """Each side is graded by its own evals. If they differ, the scores do not compare."""
        return self.current.version.spec.evals != self.draft.version.spec.evals


def compare(trial: Trial) -> Comparison:
    cases = list(trial.cases.select_related("base_run", "draft_run").order_by("id"))
    answers = _answers([run for case in cases for run in (case.base_run, case.draft_run)])
    rows = [Row(case.draft_run.input, answers[case.base_run_id], answers[case.draft_run_id]) for case in cases]
    current, draft = [row.current for row in rows], [row.draft for row in rows]
    return Comparison(trial, rows, Side(trial.base, current), Side(trial.draft, draft))


def _answers(runs: list[Run]) -> dict[UUID, Answer]:
    costs: defaultdict[UUID, list[Decimal | None]] = defaultdict(list)
    for root_id, cost in Run.objects.filter(root_id__in=[run.id for run in runs]).values_list("root_id", "cost"):
        costs[root_id].append(cost)
    answers = {run.id: Answer(run, _total(costs[run.id])) for run in runs}
    for grade in Grade.objects.filter(run__in=runs).order_by("id"):
        answers[grade.run_id].grades.append(grade)
    handoffs = Handoff.objects.filter(producer_run__in=runs).exclude(status=Handoff.Status.REJECTED)
    for run_id, payload in handoffs.order_by("created_at").values_list("producer_run", "payload"):
        answers[run_id].handed_over.append(payload)
    return answers


def _total(costs: list[Decimal | None]) -> Decimal | None:
    return None if None in costs else sum(filter(None, costs), Decimal())
