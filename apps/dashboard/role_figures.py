"""A role's runs, spend, duration and score over a period, by version and by day. Trial runs add only to its spend."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Count, F, Q, Sum
from django.utils.translation import gettext as _

from apps.core import clock
from apps.core.local_dates import LocalDate
from apps.dashboard import formats, statuses
from apps.dashboard.spend.usage import Amount
from apps.evals import scores
from apps.evals.scores import Score
from apps.fleets.models import Role, RoleVersion
from apps.runs.states import Mode


@dataclass
class Totals:
    runs: int = 0
    troubled: int = 0  # failed, or finished with errors
    timed_runs: int = 0
    seconds: float = 0
    spend: Amount = field(default_factory=Amount)

    @property
    def duration(self) -> float | None:
        return self.seconds / self.timed_runs if self.timed_runs else None

    @property
    def cost_of_a_run(self) -> str:
        is_known = self.runs and not self.spend.unpriced_calls
        return formats.money(self.spend.known_cost / self.runs) if is_known else formats.NOTHING


class Bar(NamedTuple):
    x: float
    y: float
    height: float
    title: str


@dataclass(frozen=True)
class Trend:
    """Positions are percentages, so that it fits any width."""

    title: str
    top: str
    bar_width: float
    bars: list[Bar]


@dataclass(frozen=True)
class Figures:
    days: list[date]
    total: Totals
    score: Score
    versions: list[tuple[RoleVersion, Totals, Score | None]]
    trends: list[Trend]
    edits: list[tuple[float, int]]  # where on the trends a day's last version began


def of_role(role: Role, period_days: int) -> Figures:
    zone = role.fleet.zone
    today = clock.now().astimezone(zone).date()
    days = [today - timedelta(days=back) for back in reversed(range(period_days))]
    since = datetime.combine(days[0], time(), zone)
    total, by_day, by_version = _totals(role, since)
    graded = scores.for_role(role, period_days)
    score_of = {score.version.pk: score for score in graded.versions}
    relevant = Q(pk__in=[*score_of, *filter(None, by_version)]) | Q(created_at__gte=since)
    versions = list(role.versions.filter(relevant, draft=False).order_by("-number"))
    began = {version.created_at.astimezone(zone).date(): version.number for version in reversed(versions)}
    shown = [each for each in versions if each.pk in by_version or each.pk in score_of]
    spend = {day: float(totals.spend.known_cost) for day, totals in by_day.items() if totals.spend.known_cost}
    return Figures(
        days,
        total,
        graded.latest,
        [(each, by_version[each.pk], score_of.get(each.pk)) for each in shown],
        [
            _score_trend(graded, days),
            _trend(_("Spend"), days, spend, formats.money),
            _trend(_("Mean duration"), days, {day: it.duration for day, it in by_day.items()}, formats.duration),
        ],
        [(round(100 * days.index(day) / len(days), 2), n) for day, n in began.items() if day in days and n > 1],
    )


def _totals(role: Role, since: datetime) -> tuple[Totals, dict[date, Totals], dict[int | None, Totals]]:
    zone, now, total = role.fleet.zone, clock.now(), Totals()
    by_day: dict[date, Totals] = defaultdict(Totals)
    by_version: dict[int | None, Totals] = defaultdict(Totals)
    runs = role.runs.filter(created_at__gte=since, ended_at__isnull=False, mode=Mode.REAL)
    groups = runs.annotate(day=LocalDate("created_at", zone, since, now)).values_list("day", "role_version")
    counts = groups.annotate(Count("pk"), troubled=Count("pk", filter=statuses.TROUBLED), timed=Count("started_at"))
    for day, version, count, troubled, timed, length in counts.annotate(length=Sum(F("ended_at") - F("started_at"))):
        for totals in (total, by_day[day], by_version[version]):
            totals.runs += count
            totals.troubled += troubled
            totals.timed_runs += timed
            totals.seconds += length.total_seconds() if length else 0
    calls = role.fleet.spend.filter(at__gte=since, role=role).annotate(day=LocalDate("at", zone, since, now))
    costs = calls.values_list("day", "run__role_version", "run__mode")
    for day, version, mode, cost, count, priced in costs.annotate(Sum("cost"), Count("pk"), Count("cost")):
        for totals in (total, by_day[day], by_version[version if mode == Mode.REAL else None]):
            totals.spend += Amount(count, count - priced, known_cost=cost or Decimal())
    return total, by_day, by_version


def _score_trend(graded: scores.RoleScores, days: list[date]) -> Trend:
    """Checks and judges are never added together, so it follows whichever the headline does."""
    judged = graded.latest.headline.model_judged
    passed: dict[date, int] = defaultdict(int)
    graded_on: dict[date, int] = defaultdict(int)
    for day in graded.days:
        tally = day.judges if judged else day.checks
        passed[day.date] += tally.passed
        graded_on[day.date] += tally.counted
    shares = {day: passed[day] / count for day, count in graded_on.items() if count}
    return _trend(_("Score (model-judged)") if judged else _("Score"), days, shares, formats.percent, top=1)


def _trend(
    title: str,
    days: list[date],
    values: Mapping[date, float | None],
    show: Callable[[float], str],
    top: float = 0,
) -> Trend:
    known = [(index, day, value) for index, day in enumerate(days) if (value := values.get(day)) is not None]
    top = top or max((value for _index, _day, value in known), default=0) or 1
    slot, bars = 100 / len(days), []
    for index, day, value in known:
        height = round(max(2, 100 * value / top), 2)  # a zero is still a day with a figure
        bars.append(Bar(round((index + 0.15) * slot, 2), 100 - height, height, f"{day.day} {day:%b}: {show(value)}"))
    return Trend(title, show(top), round(0.7 * slot, 2), bars)
