"""Whether a role's score fell with an edit, and whether there are enough runs to say so."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from math import comb

from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _

from apps.evals.models import Grade
from apps.evals.tally import GRADED, Tally
from apps.fleets.models import Role, RoleVersion
from apps.fleets.spec import EvalSpec

MAX_RUNS = 50  # the newest, of each version
MIN_FALL = Fraction(1, 10)  # in the share of runs that pass one eval
FEW_RUNS = 5


@dataclass(frozen=True)
class Drop:
    before_version: RoleVersion
    after_version: RoleVersion
    before: Tally
    after: Tally
    worst: str  # the eval that fell most clearly
    is_clear: bool  # otherwise so few runs could differ this much by chance

    @property
    def headline(self) -> str:
        if self.after.model_judged:
            headline = _("The model-judged score of {role} fell from {before}% to {after}% after an edit.")
        else:
            headline = _("The score of {role} fell from {before}% to {after}% after an edit.")
        return headline.format(role=self.after_version.role, before=self.before.percent, after=self.after.percent)

    @property
    def sentence(self) -> str:
        if self.after.model_judged:
            fact = _(
                "The model-judged score of {role} fell from {before} to {after} "
                "after an edit by {author}, mostly: {worst}."
            )
        else:
            fact = _("The score of {role} fell from {before} to {after} after an edit by {author}, mostly: {worst}.")
        version = self.after_version
        before, after = _score(self.before, self.before_version), _score(self.after, version)
        fact = fact.format(role=version.role, before=before, after=after, author=version.author, worst=self.worst)
        if self.is_clear:
            return fact
        return " ".join([fact, _("That is too few runs to tell it from chance.")])


def _score(tally: Tally, version: RoleVersion) -> str:
    score = _("{percent}% (version {number}, {runs})")
    return score.format(percent=tally.percent, number=version.number, runs=tally.number_of_runs)


def drop_after_edit(role: Role) -> Drop | None:
    """The current version against the last one before it that was graded."""
    current = role.current
    if current is None or current.number == 1 or not current.spec.evals:
        return None
    graded = Grade.objects.filter(role_version=OuterRef("pk"), trial=False, scored=True, status__in=GRADED)
    earlier = role.versions.filter(Exists(graded), number__lt=current.number).order_by("-number").first()
    return between(earlier, current) if earlier else None


def between(earlier: RoleVersion, later: RoleVersion) -> Drop | None:
    """A clear drop comes first, and a drop in the checks before one in the judges."""
    shared = shared_evals(earlier, later)
    checks = [spec.name for spec in later.spec.evals if spec.check and spec.name in shared]
    names = {Grade.Kind.CHECK: checks, Grade.Kind.JUDGE: [name for name in shared if name not in checks]}
    drops = [_drop(earlier, later, kind, names[kind]) for kind in names if names[kind]]
    return max(filter(None, drops), key=lambda drop: drop.is_clear, default=None)


def _drop(earlier: RoleVersion, later: RoleVersion, kind: str, names: list[str]) -> Drop | None:
    sides = _newest_grades(earlier, names), _newest_grades(later, names)
    runs_before, runs_after = (Counter(grade.name for grade in side) for side in sides)
    on_both = runs_before & runs_after  # an eval that has graded only one side would move the score by itself
    was, now = (Tally.of((grade for grade in side if grade.name in on_both), kind) for side in sides)
    if not now.failures or Fraction(was.passed, was.graded) <= Fraction(now.passed, now.graded):
        return None
    chances = {
        name: chance(was.failures[name], runs_before[name], failures, runs_after[name])
        for name, failures in now.failures.items()
        if Fraction(failures, runs_after[name]) - Fraction(was.failures[name], runs_before[name]) >= MIN_FALL
    }
    if not chances:
        return None
    worst = min(chances, key=lambda name: (chances[name], name))
    clear = chances[worst] <= max_chance(runs_before[worst], runs_after[worst])
    return Drop(earlier, later, was, now, worst, is_clear=clear)


def shared_evals(earlier: RoleVersion, later: RoleVersion) -> list[str]:
    """Those that mean the same in both. A stricter check lowers the score without the role getting worse."""

    def meaning(spec: EvalSpec) -> tuple[str | None, ...]:
        return spec.name, spec.check, spec.judge, spec.model

    known = {meaning(spec) for spec in earlier.spec.evals}
    return [spec.name for spec in later.spec.evals if meaning(spec) in known]


def _newest_grades(version: RoleVersion, names: list[str]) -> list[Grade]:
    grades = version.grades.filter(trial=False, scored=True, status__in=GRADED, name__in=names).order_by("-at", "run")
    rows = list(grades.defer("reason")[: MAX_RUNS * len(names)])
    newest_runs = set(list(dict.fromkeys(grade.run_id for grade in rows))[:MAX_RUNS])
    return [grade for grade in rows if grade.run_id in newest_runs]


def max_chance(runs_before: int, runs_after: int) -> Fraction:
    """The question is asked again after each run. With many runs that is many tries, so each must be stricter."""
    return Fraction(1, 20 if min(runs_before, runs_after) <= FEW_RUNS else 100)


def chance(failed_before: int, runs_before: int, failed_after: int, runs_after: int) -> Fraction:
    """Fisher's exact test, one-sided: how often so many failures would land after an edit that changed nothing."""
    failed = failed_before + failed_after
    ways = sum(comb(runs_after, k) * comb(runs_before, failed - k) for k in range(failed_after, failed + 1))
    return Fraction(ways, comb(runs_before + runs_after, failed))
