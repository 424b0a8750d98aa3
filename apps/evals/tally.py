"""Grades added up, and the sentence that says how they went."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.evals.models import Grade


@dataclass
class Tally:
    """Either checks or judges. The two are never added together."""

    model_judged: bool = False
    passed: int = 0
    ungraded: int = 0
    pending: int = 0
    runs: int = 0  # those with at least one grade that counts: the sample size
    failures: Counter[str] = field(default_factory=Counter)  # by eval

    @classmethod
    def of(cls, grades: Iterable[Grade], kind: str) -> "Tally":
        tally, run_ids = cls(model_judged=kind == Grade.Kind.JUDGE), set()
        for grade in grades:
            if grade.kind == kind:
                tally.add(grade.name, grade.status)
                if grade.status in GRADED or (kind, grade.status) == (Grade.Kind.CHECK, Grade.Status.UNGRADED):
                    run_ids.add(grade.run_id)
        tally.runs = len(run_ids)
        return tally

    def add(self, name: str, status: str, count: int = 1) -> None:
        match status:
            case Grade.Status.PASSED:
                self.passed += count
            case Grade.Status.FAILED:
                self.failures[name] += count
            case Grade.Status.UNGRADED:
                self.ungraded += count
            case Grade.Status.PENDING:
                self.pending += count

    def __bool__(self) -> bool:
        return bool(self.graded or self.ungraded or self.pending)

    @property
    def graded(self) -> int:
        return self.passed + self.failures.total()

    @property
    def errors(self) -> int:
        """A check that cannot be evaluated has not passed. A judge that gave no verdict says nothing either way."""
        return 0 if self.model_judged else self.ungraded

    @property
    def counted(self) -> int:
        return self.graded + self.errors

    @property
    def percent(self) -> int | None:
        """Rounded, but never to 100 with a failure or an error, or to 0 with a pass."""
        if not self.graded:
            return None
        rounded = int(100 * self.passed / self.counted + 0.5)
        return min(max(rounded, 1), 99) if 0 < self.passed < self.counted else rounded

    @property
    def worst(self) -> str | None:
        return min(self.failures, key=lambda name: (-self.failures[name], name), default=None)

    @property
    def sentence(self) -> str:
        """Such as: 84%, mostly: too long"""
        if not self.graded:
            return "Being judged" if self.pending else "Ungraded" if self.ungraded else "No score yet"
        mark = " (model-judged)" if self.model_judged else ""
        parts = [f"{self.percent}%{mark}"]
        if self.worst:
            parts.append(_("mostly: {name}").format(name=self.worst))
        if self.errors:
            text = ngettext(
                "{count:,} check could not be evaluated", "{count:,} checks could not be evaluated", self.errors
            )
            parts.append(text.format(count=self.errors))
        return ", ".join(parts)

    @property
    def sample(self) -> str:
        """Such as: 21 of 25 checks in 5 runs, 1 ungraded"""
        if self.model_judged:
            graded = ngettext(
                "{passed:,} of {graded:,} judgement in {runs}",
                "{passed:,} of {graded:,} judgements in {runs}",
                self.graded,
            )
        else:
            graded = ngettext(
                "{passed:,} of {graded:,} check in {runs}", "{passed:,} of {graded:,} checks in {runs}", self.counted
            )
        parts = []
        if self.graded:
            parts.append(graded.format(passed=self.passed, graded=self.counted, runs=self.number_of_runs))
        if self.ungraded:
            parts.append(_("{count:,} ungraded").format(count=self.ungraded))
        return ", ".join(parts)

    @property
    def number_of_runs(self) -> str:
        return ngettext("{count:,} run", "{count:,} runs", self.runs).format(count=self.runs)


GRADED = (Grade.Status.PASSED, Grade.Status.FAILED)
