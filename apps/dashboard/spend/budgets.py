"""A fleet's budgets as gauges."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from apps.budgets import caps
from apps.core.money import money
from apps.dashboard import formats
from apps.fleets.models import Fleet

NEARLY_SPENT = 0.8


@dataclass(frozen=True)
class Gauge:
    cap: caps.Cap

    @property
    def share(self) -> float:
        return float(self.cap.used / self.cap.limit) if self.cap.limit else 1

    @property
    def tone(self) -> str:
        if self.cap.is_spent:
            return "bad"
        return "warn" if self.share >= NEARLY_SPENT else ""

    @property
    def used(self) -> str:
        return money(self.cap.used) if self.cap.in_dollars else formats.tokens(self.cap.used)

    @property
    def limit(self) -> str:
        if self.cap.in_dollars:
            return self.cap.amount(self.cap.limit).removesuffix(".00")
        return _("{count} tokens").format(count=formats.tokens(self.cap.limit))

    @property
    def whose(self) -> str:
        names = {"fleet": _("This fleet"), "organisation": _("The organisation"), "team": _("Team {name}")}
        return names.get(self.cap.scope, "{name}").format(name=self.cap.holder)

    @property
    def period(self) -> str:
        return {"day": _("today"), "week": _("this week"), "month": _("this month")}[self.cap.budget.per]


def gauges(fleet: Fleet) -> list[Gauge]:
    """The fullest first."""
    return sorted(map(Gauge, caps.of_fleet(fleet)), key=lambda gauge: gauge.share, reverse=True)
