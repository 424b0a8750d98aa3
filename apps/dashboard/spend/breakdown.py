"""A period's spend by role or by model, against the period before."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from apps.dashboard import formats
from apps.dashboard.spend import usage
from apps.dashboard.spend.usage import Amount, Line

MAX_ROWS = 50


@dataclass(frozen=True)
class Row:
    name: str
    ingested: bool
    amount: Amount
    before: Amount
    whole: Decimal

    @property
    def share(self) -> str:
        return f"{self.amount.known_cost / (self.whole or 1):.1%}"

    @property
    def change(self) -> str:
        return change(self.amount, self.before)


@dataclass(frozen=True)
class Breakdown:
    rows: list[Row]
    left_out: int


def by_role(lines: list[Line], lines_before: list[Line]) -> Breakdown:
    return _compared(lines, lines_before, lambda line: (line.role, line.ingested))


def by_model(lines: list[Line], lines_before: list[Line]) -> Breakdown:
    return _compared(lines, lines_before, lambda line: (line.model, False))


def change(now: Amount, before: Amount) -> str:
    """Nothing when either cost is not wholly known, or there is none to compare with."""
    if now.unpriced_calls or before.unpriced_calls or not before.known_cost:
        return ""
    growth = round(now.known_cost / before.known_cost - 1, 2)
    if growth >= 9:
        return f"{growth + 1:,.0f}×"
    sign = "−" if growth < 0 else "+"
    return (sign if growth else "±") + formats.percent(abs(growth))


def _compared(lines: list[Line], lines_before: list[Line], key: Callable[[Line], tuple[str, bool]]) -> Breakdown:
    now, before, whole = usage.grouped(lines, key), usage.grouped(lines_before, key), usage.total(lines).known_cost
    rows = [Row(*group, now.get(group, Amount()), before.get(group, Amount()), whole) for group in now | before]
    return Breakdown(rows[:MAX_ROWS], max(0, len(rows) - MAX_ROWS))
