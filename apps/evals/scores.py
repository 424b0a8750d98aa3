"""A role's scores, by version and by day. Trial runs never count, and the number of queries is fixed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet
from django.db.models.functions import TruncDate

from apps.core import clock
from apps.evals.drops import Drop, drop_after_edit
from apps.evals.models import Grade, Rating
from apps.evals.tally import GRADED, Tally
from apps.fleets.models import Fleet, Role, RoleVersion
from apps.runs.states import Mode

__all__ = ["Drop", "RoleScores", "Score", "drop_after_edit", "for_fleet", "for_role", "of_versions", "scored_versions"]

FLEET_DAYS = 14
ROLE_DAYS = 90


@dataclass
class EvalScore:
    name: str
    tally: Tally
    error: str = ""  # why it was last left ungraded


@dataclass
class Score:
    """Of one version."""

    version: RoleVersion
    checks: Tally = field(default_factory=Tally)
    judges: Tally = field(default_factory=lambda: Tally(model_judged=True))
    evals: list[EvalScore] = field(default_factory=list)
    rated_good: int = 0
    rated_bad: int = 0

    @property
    def headline(self) -> Tally:
        """The checks, or the judges where they alone have graded."""
        return self.judges if self.judges and not self.checks.graded else self.checks

    @property
    def percent(self) -> int | None:
        return self.headline.percent

    @property
    def sentence(self) -> str:
        return self.headline.sentence

    def tally(self, kind: str) -> Tally:
        return self.judges if kind == Grade.Kind.JUDGE else self.checks


@dataclass
class Day:
    date: date  # in the fleet's zone
    version: int
    checks: Tally = field(default_factory=Tally)
    judges: Tally = field(default_factory=lambda: Tally(model_judged=True))


@dataclass
class RoleScores:
    period_days: int
    versions: list[Score]  # newest first: the current one, and each earlier one that was graded or rated
    days: list[Day]  # oldest first

    @property
    def current(self) -> Score:
        return self.versions[0]

    @property
    def latest(self) -> Score:
        """The newest version that has a score; right after an edit, that is the one before."""
        return next((score for score in self.versions if score.percent is not None), self.current)


def for_fleet(fleet: Fleet, days: int = FLEET_DAYS) -> dict[str, RoleScores]:
    """By role name, for every role that is not archived."""
    return _for_roles(fleet, Q(role__fleet=fleet, role__archived=False), days)


def for_role(role: Role, days: int = ROLE_DAYS) -> RoleScores:
    return _for_roles(role.fleet, Q(role=role), days)[role.name]


def scored_versions(fleet: Fleet) -> QuerySet[RoleVersion]:
    """The versions with a grade in the fleet's period, be it an ungraded one."""
    graded = _grades(FLEET_DAYS).filter(role_version=OuterRef("pk"))
    return RoleVersion.objects.filter(Exists(graded), role__fleet=fleet).select_related("role")


def of_versions(versions: Iterable[RoleVersion], days: int = FLEET_DAYS) -> list[Score]:
    scores = {version.pk: Score(version) for version in versions}
    grades = _grades(days).filter(role_version__in=list(scores))
    _add_grades(scores, grades)
    for version_id, kind, runs in _sample_sizes(grades, "role_version", "kind"):
        scores[version_id].tally(kind).runs = runs
    # Asked for real runs by equality, SQLite would walk all runs rather than the few ratings.
    recent = Rating.objects.filter(at__gte=_since(days)).exclude(run__mode__in=(Mode.TRIAL, Mode.REPLAY))
    # Adding 0 makes the database start from the few ratings, and not from every run that a version ever had.
    ratings = recent.alias(version=F("run__role_version_id") + 0).filter(version__in=list(scores))
    for version_id, good, count in ratings.values_list("run__role_version", "good").annotate(Count("id")):
        setattr(scores[version_id], "rated_good" if good else "rated_bad", count)
    return list(scores.values())


def _for_roles(fleet: Fleet, which: Q, days: int) -> dict[str, RoleScores]:
    versions = RoleVersion.objects.filter(which, draft=False).select_related("role").order_by("-number")
    found: dict[str, RoleScores] = {}
    for score in of_versions(versions, days):
        role = found.setdefault(score.version.role.name, RoleScores(days, [], []))
        if not role.versions or score.evals or score.rated_good or score.rated_bad:
            role.versions.append(score)
    shown = {score.version.pk: score.version for role in found.values() for score in role.versions}
    for version_id, day in _by_day(fleet, shown, days):
        found[shown[version_id].role.name].days.append(day)
    return found


def _add_grades(scores: dict[int, Score], grades: QuerySet[Grade]) -> None:
    groups = grades.values_list("role_version", "kind", "name", "status").annotate(Count("id"), Max("id"))
    evals: defaultdict[int, dict[str, EvalScore]] = defaultdict(dict)
    last_ungraded: dict[int, EvalScore] = {}
    for version_id, kind, name, status, count, last_id in groups.order_by("kind", "name"):
        one = evals[version_id].setdefault(name, EvalScore(name, Tally(model_judged=kind == Grade.Kind.JUDGE)))
        one.tally.add(name, status, count)
        one.tally.runs = one.tally.counted
        scores[version_id].tally(kind).add(name, status, count)
        if status == Grade.Status.UNGRADED:
            last_ungraded[last_id] = one
    for grade in Grade.objects.filter(id__in=last_ungraded).only("run", "reason"):
        last_ungraded[grade.id].error = grade.reason
    for version_id, by_name in evals.items():
        scores[version_id].evals = list(by_name.values())


def _by_day(fleet: Fleet, versions: dict[int, RoleVersion], days: int) -> list[tuple[int, Day]]:
    grades = _grades(days).filter(role_version__in=list(versions)).annotate(day=TruncDate("at", tzinfo=fleet.zone))
    found: dict[tuple[date, int], Day] = {}

    def tally(on: date, version_id: int, kind: str) -> Tally:
        day = found.setdefault((on, version_id), Day(on, versions[version_id].number))
        return day.judges if kind == Grade.Kind.JUDGE else day.checks

    groups = grades.values_list("day", "role_version", "kind", "name", "status").annotate(Count("id"))
    for on, version_id, kind, name, status, count in groups:
        tally(on, version_id, kind).add(name, status, count)
    for on, version_id, kind, runs in _sample_sizes(grades, "day", "role_version", "kind"):
        tally(on, version_id, kind).runs = runs
    return [(version_id, found[on, version_id]) for on, version_id in sorted(found)]


def _sample_sizes(grades: QuerySet[Grade], *columns: str) -> QuerySet:
    counted = Q(status__in=GRADED) | Q(kind=Grade.Kind.CHECK, status=Grade.Status.UNGRADED)
    return grades.filter(counted).values_list(*columns).annotate(Count("run", distinct=True))


def _grades(days: int) -> QuerySet[Grade]:
    return Grade.objects.filter(trial=False, scored=True, at__gte=_since(days))


def _since(days: int) -> datetime:
    return clock.now() - timedelta(days=days)
