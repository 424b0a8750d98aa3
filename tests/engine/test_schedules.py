from datetime import UTC, datetime, timedelta

import pytest

from apps.core import clock
from apps.engine import controls, schedules, sweeps
from apps.engine.models import Tick
from apps.fleets.models import Schedule
from tests.support.crew import TESTER

SUNDAY = datetime(2027, 1, 3, 12, tzinfo=UTC)
MONDAY_AT_NINE = datetime(2027, 1, 4, 8, tzinfo=UTC)


@pytest.fixture
def schedule(crew, outside):
    def apply(cron="0 9 * * MON", at=SUNDAY):
        with clock.travel(at):
            crew.apply({"a": outside.role("a", triggers=[{"cron": cron}])}, timezone="Europe/Berlin")

    return apply


def look_at(moment):
    with clock.travel(moment):
        sweeps.fire_schedules()


def test_it_fires_in_the_fleets_zone_and_once_for_two_schedulers(schedule, crew):
    schedule()
    look_at(MONDAY_AT_NINE - timedelta(seconds=5))
    assert crew.runs("a") == []
    seen_by_both = Schedule.objects.get()
    with clock.travel(MONDAY_AT_NINE):
        schedules.fire(seen_by_both)
        schedules.fire(seen_by_both)
    assert [(run.trigger, run.triggered_at) for run in crew.runs("a")] == [("cron", MONDAY_AT_NINE)]


def test_after_downtime_only_the_latest_tick_fires(schedule, crew):
    schedule()
    look_at(MONDAY_AT_NINE + timedelta(days=16))
    assert list(Tick.objects.order_by("due_at").values_list("result", flat=True)) == ["missed", "missed", "fired"]
    assert [run.triggered_at for run in crew.runs("a")] == [MONDAY_AT_NINE + timedelta(days=14)]


def test_a_tick_during_a_pause_is_recorded_and_starts_nothing(schedule, crew):
    schedule()
    controls.set_fleet_paused(crew.fleet, True, actor=TESTER)
    look_at(MONDAY_AT_NINE)
    assert (Tick.objects.get().result, crew.runs("a")) == ("paused", [])


@pytest.mark.parametrize("day", [datetime(2027, 3, 28, tzinfo=UTC), datetime(2027, 10, 31, tzinfo=UTC)])
def test_one_run_on_a_day_when_the_clocks_change(schedule, crew, day):
    schedule("30 2 * * *", at=day - timedelta(hours=2))
    for minutes in range(-60, 240, 10):
        look_at(day + timedelta(minutes=minutes))
    assert (len(crew.runs("a")), Tick.objects.count()) == (1, 1)
