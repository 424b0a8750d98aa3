"""A period's spend by role, model or purpose, against the period before."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal

from django.utils.translation import gettext as _

from apps.budgets import usage
from apps.budgets.usage import Amount, Line
from apps.dashboard import formats

MAX_ROWS = 50


@dataclass(frozen=True)
class Row:
    name: str
    ingested: bool
    amount: Amount
    before: Amount
    whole: Decimal
    parts: list["Row"] = field(default_factory=list)

    @property
    def share(self) -> str:
        return f"{self.amount.known_cost / (self.whole or 1):.1%}"

    @property
    def change(self) -> str:
        return change(self.amount, self.before)


@dataclass(frozen=True)
class Breakdown:
    rows: list[Row]
    others: Row | None  # the sum of the rows that did not fit
    total: Row


def by_role(lines: list[Line], lines_before: list[Line]) -> Breakdown:
    """A role that spent on more than its real runs has a part for each purpose."""
    table = _compared(lines, lines_before, lambda line: (line.role, line.ingested))
    mixed = {(line.role, line.ingested) for line in [*lines, *lines_before] if line.purpose != usage.RUN}
    for row in table.rows:
        if (row.name, row.ingested) in mixed:
            parts = by_purpose(_own_lines(lines, row.name), _own_lines(lines_before, row.name))
            row.parts.extend(replace(part, whole=row.whole) for part in parts.rows)
    return table


def by_purpose(lines: list[Line], lines_before: list[Line]) -> Breakdown:
    return _compared(lines, lines_before, lambda line: (usage.purpose_in_words(line.purpose), line.ingested))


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


def _own_lines(lines: list[Line], role: str) -> list[Line]:
    return [line for line in lines if line.role == role and not line.ingested]


def _compared(lines: list[Line], lines_before: list[Line], key: Callable[[Line], tuple[str, bool]]) -> Breakdown:
    now, before, whole = usage.grouped(lines, key), usage.grouped(lines_before, key), usage.total(lines).known_cost
    rows = [Row(*group, now.get(group, Amount()), before.get(group, Amount()), whole) for group in now | before]
    rest = rows[MAX_ROWS:]
    others = _sum(_("{count:,} more, which the CSV has").format(count=len(rest)), rest, whole) if rest else None
    return Breakdown(rows[:MAX_ROWS], others, _sum(_("Total"), rows, whole))


def _sum(name: str, rows: list[Row], whole: Decimal) -> Row:
    amount, before = sum((row.amount for row in rows), Amount()), sum((row.before for row in rows), Amount())
    return Row(name, False, amount, before, whole)
