from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from apps.accounts.models import Attempt
from apps.core.local_dates import LocalDate


@pytest.mark.parametrize("name", ["UTC", "Europe/Berlin", "Asia/Kathmandu", "America/Santiago", "America/Havana"])
@pytest.mark.parametrize("days", [2, 250])
def test_every_moment_falls_on_its_day_also_when_the_clocks_change(db, name, days):
    zone, since = ZoneInfo(name), datetime(2026, 3, 7, tzinfo=UTC)
    hours = [since + timedelta(hours=number) for number in range(1, days * 24)]
    near_midnight = [at for at in hours if at.astimezone(zone).hour in (23, 0, 1)]
    moments = [at - timedelta(microseconds=less) for at in near_midnight for less in (0, 1)]
    Attempt.objects.bulk_create(Attempt(at=at) for at in moments)
    found = dict(Attempt.objects.values_list("at", LocalDate("at", zone, since, hours[-1])))
    assert found == {at: at.astimezone(zone).date() for at in moments}
