"""Runs on a timeline, with a lane for each role. Positions are percentages, so that it fits any width."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.db.models import F, QuerySet
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from apps.core import clock
from apps.dashboard import statuses
from apps.fleets.models import Fleet
from apps.runs.models import Run

MAX_RUNS = 300
RUNS_IN_VIEW = 12  # unless one is chosen, the window is the shortest that holds so many
ROWS_IN_LANE = 3
ROW_HEIGHT = 14
ROOMY_LANES = 4  # with more, each is drawn flatter
NARROWEST_MARK = 2.5  # per cent of the width that a mark is taken to cover, when runs are stacked
_STEPS = 180  # the window moves on in so many steps, so that most polls find nothing changed


class Window(NamedTuple):
    label: Promise
    length: timedelta
    tick: timedelta
    tick_format: str


WINDOWS = {
    "15m": Window(_("15 min"), timedelta(minutes=15), timedelta(minutes=5), "H:i"),
    "3h": Window(_("3 h"), timedelta(hours=3), timedelta(hours=1), "H:i"),
    "24h": Window(_("24 h"), timedelta(days=1), timedelta(hours=6), "H:i"),
    "7d": Window(_("7 days"), timedelta(days=7), timedelta(days=1), "D"),
    "35d": Window(_("5 weeks"), timedelta(days=35), timedelta(days=7), "j M"),
}


@dataclass(frozen=True)
class Mark:
    run: Run
    look: statuses.Look
    created: float
    started: float
    ended: float
    y: int

    @property
    def waited(self) -> float:
        return round(self.started - self.created, 2)

    @property
    def worked(self) -> float:
        return round(self.ended - self.started, 2)


class Lane(NamedTuple):
    role: str
    marks: list[Mark]
    height: int


class Timeline:
    def __init__(self, fleet: Fleet, choice: str = "") -> None:
        now, self.zone = clock.now(), fleet.zone
        newest = fleet.runs.filter(created_at__gte=now - WINDOWS["35d"].length, replay=None)
        newest = newest.order_by("-created_at", "id")
        self.choice = choice if choice in WINDOWS else _best_window(newest, now)
        self.window = WINDOWS[self.choice]
        step = self.window.length.total_seconds() // _STEPS
        self.end = datetime.fromtimestamp((now.timestamp() // step + 1) * step, UTC)
        self.start = self.end - self.window.length
        in_view = Run.objects.filter(id__in=newest.values("id")[: MAX_RUNS + 1]).exclude(ended_at__lt=self.start)
        runs = list(in_view.only(*statuses.RUN_COLUMNS).annotate(lane=F("role__name")).order_by("-created_at", "id"))
        self.is_cut, self.count = len(runs) > MAX_RUNS, min(len(runs), MAX_RUNS)
        by_role: defaultdict[str, list[Run]] = defaultdict(list, {name: [] for name in fleet.spec.roles})
        for run in reversed(runs[:MAX_RUNS]):
            by_role[run.lane].append(run)
        self.edge = 21 if len(by_role) <= ROOMY_LANES else 11
        self.lanes = [self._lane(role, its_runs) for role, its_runs in by_role.items()]

    def ticks(self) -> list[tuple[float, datetime]]:
        """On round times of the fleet's clock, counted from a Monday's midnight."""
        local = self.start.astimezone(self.zone)
        monday = local.replace(hour=0, minute=0, second=0) - timedelta(days=local.weekday())
        first = monday + (local - monday) // self.window.tick * self.window.tick
        moments = (first + count * self.window.tick for count in range(self.window.length // self.window.tick + 2))
        return [(x, moment) for moment in moments if 3 < (x := self._x(moment)) < 97]

    def _x(self, moment: datetime | None) -> float:
        return round(100 * min(1, max(0, ((moment or self.end) - self.start) / self.window.length)), 2)

    def _lane(self, role: str, runs: list[Run]) -> Lane:
        marks, free_from = [], [-1.0] * ROWS_IN_LANE
        for run in runs:
            created, started, ended = map(self._x, (run.created_at, run.started_at or run.ended_at, run.ended_at))
            row = next((row for row, x in enumerate(free_from) if x < created), free_from.index(min(free_from)))
            free_from[row] = max(ended, created + NARROWEST_MARK)
            marks.append(Mark(run, statuses.of_run(run), created, started, ended, self.edge + row * ROW_HEIGHT))
        marks.sort(key=lambda mark: statuses.severity(mark.look))  # so no failure is painted over
        return Lane(role, marks, max((mark.y for mark in marks), default=self.edge) + self.edge)


def _best_window(newest: QuerySet[Run], now: datetime) -> str:
    moments = list(newest.values_list("created_at", flat=True)[:RUNS_IN_VIEW])
    if not moments:
        return "7d"
    age = now - moments[-1]
    return next((name for name, window in WINDOWS.items() if age < window.length * 0.98), "35d")
