"""What a fleet's model calls used in a period: its own, from the ledger, and those of ingested traces."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from django.db.models import Case, Count, Q, QuerySet, Sum, Value, When
from django.utils.translation import gettext_lazy as _

from apps.budgets.models import Spend
from apps.budgets.periods import Period
from apps.core.local_dates import LocalDate
from apps.core.money import money
from apps.fleets.models import Fleet, Role
from apps.llm.usage import Usage
from apps.runs.states import Mode
from apps.traces.models import USAGE_COLUMNS
from apps.traces.reading import ingested_usage

UNNAMED = "(unnamed)"
RUN, JUDGING = "run", "judging"
_PURPOSES = {RUN: _("Runs"), JUDGING: _("Judging"), Mode.TRIAL: _("Trials"), Mode.REPLAY: _("Replays")}

Key = TypeVar("Key")


@dataclass(frozen=True)
class Amount:
    calls: int = 0
    unpriced_calls: int = 0
    input: int = 0
    cached: int = 0  # the part of the input that was read from the prompt cache
    output: int = 0
    known_cost: Decimal = Decimal()

    @classmethod
    def of(cls, usage: Usage, calls: int, unpriced_calls: int, cost: Decimal | None) -> "Amount":
        return cls(calls, unpriced_calls, usage.input, usage.cache_read, usage.output, round(cost or Decimal(), 9))

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def tokens(self) -> int:
        return self.input + self.output

    @property
    def cached_share(self) -> float | None:
        return self.cached / self.input if self.input else None

    @property
    def cost(self) -> Decimal | None:
        """What is known of it, or None when no call had a price."""
        return None if self.calls and self.calls == self.unpriced_calls else self.known_cost

    @property
    def cost_in_words(self) -> str:
        return money(self.cost) + ("+" if 0 < self.unpriced_calls < self.calls else "")


class Line(NamedTuple):
    day: date
    role: str
    model: str
    ingested: bool
    purpose: str  # a real run, judging, or the mode of any other run
    amount: Amount


def lines(fleet: Fleet, period: Period) -> list[Line]:
    found = [*_from_ledger(fleet.spend.all(), fleet.zone, period), *_from_spans(fleet, period)]
    return sorted(found, key=lambda line: line[:-1])


def lines_of_role(role: Role, period: Period) -> list[Line]:
    fleet = role.fleet
    found = _from_ledger(fleet.spend.filter(role=role), fleet.zone, period)
    if fleet.spec.is_observed(role.name):
        found += [line for line in _from_spans(fleet, period) if line.role == role.name]
    return found


def _from_spans(fleet: Fleet, period: Period) -> Iterator[Line]:
    """What agents used elsewhere is never in the ledger, also where their spans have become runs."""
    groups = ingested_usage(
        fleet.pk, since=period.since, until=period.until, by=("day", "role", "model"), zone=fleet.zone
    )
    for row in groups:
        role = fleet.spec.observed_agents.get(row.role, row.role)
        amount = Amount.of(row.usage, row.calls, row.unpriced_calls, row.known_cost)
        yield Line(row.day or period.since.date(), role or UNNAMED, row.model or UNNAMED, True, RUN, amount)


def _from_ledger(entries: QuerySet[Spend], zone: ZoneInfo, period: Period) -> list[Line]:
    purpose = Case(
        When(purpose=Spend.Purpose.JUDGE, then=Value(JUDGING)), When(mode=Mode.REAL, then=Value(RUN)), default="mode"
    )
    groups = (
        entries.filter(at__gte=period.since, at__lt=period.until)
        .annotate(day=LocalDate("at", zone, period.since, period.until), spent_on=purpose)
        .values_list("day", "role__name", "model", "spent_on")
        .annotate(calls=Count("id"), unpriced=Count("id", filter=Q(cost=None)), known=Sum("cost"))
        .annotate(**{f"sum_{column}": Sum(column) for column in USAGE_COLUMNS})
    )
    return [
        Line(day, role, model, False, spent_on, Amount.of(Usage(*counts), calls, unpriced, cost))
        for day, role, model, spent_on, calls, unpriced, cost, *counts in groups
    ]


def purpose_in_words(purpose: str) -> str:
    return str(_PURPOSES.get(purpose, purpose.capitalize()))


def total(found: Iterable[Line]) -> Amount:
    return sum((line.amount for line in found), Amount())


def unpriced_models(found: Iterable[Line]) -> set[str]:
    return {line.model for line in found if line.amount.unpriced_calls} - {UNNAMED}


def grouped(found: Iterable[Line], key: Callable[[Line], Key]) -> dict[Key, Amount]:
    """The most expensive first."""
    amounts: defaultdict[Key, Amount] = defaultdict(Amount)
    for line in found:
        amounts[key(line)] += line.amount
    return dict(sorted(amounts.items(), key=lambda pair: (pair[1].known_cost, pair[1].tokens), reverse=True))
