"""A fleet's budgets as gauges."""

from dataclasses import dataclass

from apps.budgets import caps
from apps.dashboard import formats
from apps.fleets.models import Fleet

NEARLY_SPENT = 0.8
_PERIODS = {"day": "today", "week": "this week", "month": "this month"}


@dataclass(frozen=True)
class Gauge:
    cap: caps.Cap

    @property
    def share(self) -> float:
        return float(self.cap.used / self.cap.limit) if self.cap.limit else 1

    @property
    def tone(self) -> str:
        return "bad" if self.cap.is_spent else "warn" if self.share >= NEARLY_SPENT else ""

    @property
    def used(self) -> str:
        return formats.money(self.cap.used) if self.cap.in_dollars else formats.tokens(self.cap.used)

    @property
    def limit(self) -> str:
        limit = self.cap.limit
        return self.cap.amount(limit).removesuffix(".00") if self.cap.in_dollars else f"{formats.tokens(limit)} tokens"

    @property
    def whose(self) -> str:
        names = {"fleet": "This fleet", "organisation": "The organisation", "team": f"Team {self.cap.holder}"}
        return names.get(self.cap.scope, self.cap.holder)

    @property
    def period(self) -> str:
        return _PERIODS[self.cap.budget.per]


def gauges(fleet: Fleet) -> list[Gauge]:
    """The fullest first."""
    return sorted(map(Gauge, caps.of_fleet(fleet)), key=lambda gauge: gauge.share, reverse=True)
