"""The periods for which spend is shown, in the fleet's zone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta
from django.utils.translation import gettext_lazy as _

from apps.core import clock

CHOICES = {"7d": _("7 days"), "30d": _("30 days"), "90d": _("90 days"), "month": _("This month")}
CHOICES |= {"last-month": _("Last month")}
DEFAULT = "30d"


@dataclass(frozen=True)
class Period:
    since: datetime
    until: datetime
    shift: relativedelta

    @property
    def days(self) -> list[date]:
        first, last = self.since.date(), (self.until - timedelta(microseconds=1)).date()
        return [first + timedelta(days=count) for count in range((last - first).days + 1)]

    @property
    def before(self) -> "Period":
        """Up to the same point, so that half a month is not compared with a whole one."""
        return Period(self.since - self.shift, self.until - self.shift, self.shift)


def last_days(count: int, zone: ZoneInfo) -> Period:
    now = clock.now().astimezone(zone)
    since = datetime.combine(now.date() - timedelta(days=count - 1), time.min, zone)
    return Period(since, now, relativedelta(days=count))


def named(choice: str, zone: ZoneInfo) -> Period:
    if choice.endswith("d"):
        return last_days(int(choice[:-1]), zone)
    now, month = clock.now().astimezone(zone), relativedelta(months=1)
    first = datetime.combine(now.date().replace(day=1), time.min, zone)
    return Period(first, now, month) if choice == "month" else Period(first - month, first, month)
