"""A role's runs, spend, duration and score over a period, by version and by day. Only its spend includes trials."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Count, F, Q, Sum
from django.utils.translation import gettext as _

from apps.budgets import periods, usage
from apps.budgets.periods import Period
from apps.budgets.usage import Amount
from apps.core.local_dates import LocalDate
from apps.core.money import money
from apps.dashboard import formats, statuses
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
    priced_runs: int = 0
    cost: Decimal = Decimal()  # as the runs themselves show it, so without judging

    @property
    def duration(self) -> float | None:
        return self.seconds / self.timed_runs if self.timed_runs else None

    @property
    def cost_of_a_run(self) -> str:
        is_known = self.runs and self.priced_runs == self.runs
        return money(self.cost / self.runs) if is_known else formats.NOTHING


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
    spend: Amount
    spend_by_purpose: list[tuple[str, Amount]]
    score: Score
    versions: list[tuple[RoleVersion, Totals, Score | None]]
    trends: list[Trend]
    edits: list[tuple[float, int]]  # where on the trends a day's last version began


def of_role(role: Role, period_days: int) -> Figures:
    zone = role.fleet.zone
    period = periods.last_days(period_days, zone)
    days, lines = period.days, usage.lines_of_role(role, period)
    total, by_day, by_version = _totals(role, period)
    graded = scores.for_role(role, period_days)
    score_of = {score.version.pk: score for score in graded.versions}
    relevant = Q(pk__in=[*score_of, *by_version]) | Q(created_at__gte=period.since)
    versions = list(role.versions.filter(relevant, draft=False).order_by("-number"))
    began = {version.created_at.astimezone(zone).date(): version.number for version in reversed(versions)}
    shown = [each for each in versions if each.pk in by_version or each.pk in score_of]
    spend_by_day = usage.grouped(lines, lambda line: line.day)
    spend = {day: float(amount.known_cost) for day, amount in spend_by_day.items() if amount.known_cost}
    return Figures(
        days,
        total,
        usage.total(lines),
        list(usage.grouped(lines, lambda line: usage.purpose_in_words(line.purpose)).items()),
        graded.latest,
        [(each, by_version[each.pk], score_of.get(each.pk)) for each in shown],
        [
            _score_trend(graded, days),
            _trend(_("Spend"), days, spend, money),
            _trend(_("Mean duration"), days, {day: it.duration for day, it in by_day.items()}, formats.duration),
        ],
        [(round(100 * days.index(day) / len(days), 2), n) for day, n in began.items() if day in days and n > 1],
    )


def _totals(role: Role, period: Period) -> tuple[Totals, dict[date, Totals], dict[int, Totals]]:
    total = Totals()
    by_day: dict[date, Totals] = defaultdict(Totals)
    by_version: dict[int, Totals] = defaultdict(Totals)
    groups = (
        role.runs.filter(created_at__gte=period.since, ended_at__isnull=False, mode=Mode.REAL)
        .annotate(day=LocalDate("created_at", role.fleet.zone, period.since, period.until))
        .values_list("day", "role_version")
        .annotate(count=Count("pk"), troubled=Count("pk", filter=statuses.TROUBLED))
        .annotate(timed=Count("started_at"), length=Sum(F("ended_at") - F("started_at")))
        .annotate(priced=Count("cost"), known_cost=Sum("cost"))
    )
    for day, version, count, troubled, timed, length, priced, cost in groups:
        for totals in (total, by_day[day], by_version[version]):
            totals.runs += count
            totals.troubled += troubled
            totals.timed_runs += timed
            totals.seconds += length.total_seconds() if length else 0
            totals.priced_runs += priced
            totals.cost += cost or 0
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
