"""Spend by role and day, as stacked bars. Positions are percentages, so that it fits any width."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from django.utils.translation import gettext as _

from apps.budgets import usage
from apps.budgets.usage import Line
from apps.core.money import money
from apps.dashboard import formats

SERIES = 6  # as many as there are colours; the last takes all further roles
DATE_LABELS = 5


class Piece(NamedTuple):
    series: int
    y: float
    height: float


class Bar(NamedTuple):
    day: date
    x: float
    width: float
    pieces: list[Piece]
    title: str
    labelled: bool

    @property
    def middle(self) -> float:
        return round(self.x + self.width / 2, 2)


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    levels: list[tuple[int, str]]  # of the grid lines
    legend: list[tuple[str, str]]
    in_tokens: bool


def by_role_and_day(lines: list[Line], days: list[date]) -> Chart | None:
    """In dollars; or in tokens, when no call has a known price."""
    if not lines:
        return None
    in_tokens = not any(line.amount.known_cost for line in lines)
    show = formats.tokens if in_tokens else money
    roles = list(usage.grouped(lines, lambda line: line.role))
    names = roles if len(roles) <= SERIES else [*roles[: SERIES - 1], _("Other roles")]
    series_of = {role: min(index, SERIES - 1) for index, role in enumerate(roles)}
    values: defaultdict[date, list[float]] = defaultdict(lambda: [0.0] * len(names))
    for line in lines:
        values[line.day][series_of[line.role]] += line.amount.tokens if in_tokens else float(line.amount.known_cost)
    top = _round_up(max(map(sum, values.values())))

    bars, slot, label_every = [], 100 / len(days), math.ceil(len(days) / DATE_LABELS)
    for index, day in enumerate(days):
        pieces, words, y = [], [f"{day:%a} {day.day} {day:%b}: {show(sum(values[day]))}"], 100.0
        for series, value in enumerate(values[day]):
            if value:
                y -= (height := 100 * value / top)
                pieces.append(Piece(series + 1, round(y, 2), round(height, 2)))
                words.append(f"{names[series]}: {show(value)}")
        labelled = index % label_every == label_every // 2
        bars.append(Bar(day, round((index + 0.15) * slot, 2), round(0.7 * slot, 2), pieces, "\n".join(words), labelled))

    totals = usage.grouped(lines, lambda line: series_of[line.role])
    legend = [
        (name, show(totals[series].tokens) if in_tokens else totals[series].cost_in_words)
        for series, name in enumerate(names)
    ]
    level = formats.tokens if in_tokens else _round_dollars
    return Chart(bars, [(0, level(top)), (50, level(top / 2)), (100, "0")], legend, in_tokens)


def _round_dollars(value: float) -> str:
    text = f"${value:,.6f}".rstrip("0").rstrip(".")
    return f"{text}0" if text[-2] == "." else text


def _round_up(value: float) -> float:
    magnitude = 10 ** math.floor(math.log10(value or 1))
    return next(step * magnitude for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * magnitude >= value * 0.999)
