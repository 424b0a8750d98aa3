from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from apps.core import cron, durations

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize("day", [datetime(2027, 3, 28, tzinfo=UTC), datetime(2027, 10, 31, tzinfo=UTC)])
def test_a_line_fires_once_on_the_day_that_the_clocks_change(day):
    moments = [day + timedelta(minutes=minutes) for minutes in range(-120, 300, 10)]
    ahead = [cron.next_tick("30 2 * * *", BERLIN, moment) for moment in moments]
    behind = [cron.previous_tick("30 2 * * *", BERLIN, moment) for moment in moments]
    [tick] = {tick for tick in ahead + behind if tick.date() == day.date()}
    for moment, following, previous in zip(moments, ahead, behind, strict=True):
        assert (following == tick, previous == tick) == (moment < tick, moment > tick)


def test_ticks_are_in_utc_and_exclude_the_moment_itself():
    tick = datetime(2026, 12, 21, 8, tzinfo=UTC)
    assert cron.next_tick("0 9 * * MON", BERLIN, tick).isoformat() == "2026-12-28T08:00:00+00:00"
    assert cron.previous_tick("0 9 * * MON", BERLIN, tick) == tick - timedelta(days=7)
    assert cron.previous_tick("0 9 * * MON", BERLIN, tick + timedelta(microseconds=1)) == tick


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("0 9 * * MON", "Mon 09:00"),
        ("30 8 * * 1-5", "Weekdays 08:30"),
        ("0 9,17 * * *", "Daily 09:00, 17:00"),
        ("0 9 * * 0,6", "Sat, Sun 09:00"),
        ("0 6 1 * *", "Monthly on day 1, 06:00"),
        ("5 * * * *", "Hourly at :05"),
        ("*/15 * * * *", "Every 15 minutes"),
    ],
)
def test_a_line_is_described_in_few_words(line, words):
    assert cron.describe(line) == words


@pytest.mark.parametrize(("text", "spelled"), [("90s", "90s"), ("60s", "1m"), ("1h30m", "90m"), ("0.5s", "0.5s")])
def test_durations_are_spelled_in_their_largest_whole_unit(text, spelled):
    assert durations.spell(durations.parse(text)) == spelled


@pytest.mark.parametrize("text", ["10", "", "-1s", "0m", "soon", "99999999999d"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"duration|longer"):
        durations.parse(text)


@pytest.mark.parametrize(
    ("days", "described", "next_day"),
    [
        ("SAT-SUN", "Sat, Sun", 26),
        ("MON-SUN", "Daily", 22),
        ("wed,fri-sun", "Wed, Fri, Sat, Sun", 23),
        ("6-0", "Sat, Sun", 26),
        ("SUN-SUN", "Sun", 27),
    ],
)
def test_a_range_of_days_may_end_on_sunday(days, described, next_day):
    cron.check(line := f"0 9 * * {days}")
    monday_noon = datetime(2026, 12, 21, 12, tzinfo=UTC)
    assert (cron.describe(line), cron.next_tick(line, BERLIN, monday_noon).day) == (f"{described} 09:00", next_day)
