"""What a budget has used is the sum of its ledger rows, whatever has been done to them."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.db import transaction
from django.db.models import Q
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from apps.budgets import caps, enforcement
from apps.budgets.models import SharedBudget, Spend, Total
from apps.core import clock
from tests.support.crew import Crew
from tests.support.statements import statements

ZONES = ["UTC", "America/St_Johns", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Kiritimati", "America/Havana"]
PERIODS = ["day", "week", "month"]
FIRST = datetime(2026, 11, 1, tzinfo=UTC)  # a Sunday, on which Havana has two midnights
BUDGETS = [
    {unit: 10**6, "per": per} | whose for unit in ("usd", "tokens") for per in PERIODS for whose in ({}, {"role": "a"})
]
NO_CACHE = {"cache_read": 0, "cache_write_5m": 0, "cache_write_1h": 0}

moments = st.builds(
    lambda quarters, off: FIRST + timedelta(minutes=15 * quarters, microseconds=off),
    st.integers(-160, 160),
    st.sampled_from([-1, 0, 1, 450_000_000]),
)
costs = st.none() | st.decimals(0, 1000, places=9)
counts = st.integers(0, 10**9)
entries = st.fixed_dictionaries(
    {"at": moments, "cost": costs, "fresh_input": counts, "cache_read": counts, "output": counts}
)
changes = st.one_of(
    st.just("delete"),
    st.sampled_from([{"fleet": None, "role": None}, {"team": None}, {"run": None}]),
    st.fixed_dictionaries({"cost": costs}),
    st.fixed_dictionaries({"at": moments}),
)
AROUND_EACH_QUARTER = [
    ({"at": FIRST + timedelta(minutes=15 * n, microseconds=off), "cost": Decimal("0.1"), "output": 1}, 0)
    for n in range(-100, 30)
    for off in (-1, 0)
]


def summed(cap):
    rows = Spend.objects.filter(cap.spend, at__gte=cap.since)
    if cap.in_dollars:
        return sum(row.cost or 0 for row in rows)
    return sum(row.fresh_input + row.cache_read + row.cache_write_5m + row.cache_write_1h + row.output for row in rows)


@pytest.fixture
def payers(crew):
    roles = {"a": {"prompt": "Work."}, "b": {"prompt": "Work."}}
    fleet, other = crew.apply(roles, team="sales", budgets=BUDGETS), Crew("other").apply(roles)
    for team in (None, fleet.team):
        SharedBudget.objects.bulk_create(SharedBudget(team=team, usd=1, per=per) for per in PERIODS)
    a, b = fleet.roles.order_by("name")
    return [
        {"fleet": fleet, "team": fleet.team, "role": a, "charged_roles": f"/{a.pk}/"},
        {"fleet": fleet, "team": fleet.team, "role": b, "charged_roles": f"/{a.pk}/{b.pk}/"},
        {"fleet": fleet, "team": None, "role": b, "charged_roles": f"/{b.pk}/"},
        {"fleet": other, "team": fleet.team, "charged_roles": "/0/"},
    ]


@settings(max_examples=20, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(st.tuples(entries, st.integers(0, 3)), min_size=5, max_size=30),
    edits=st.lists(st.tuples(moments, changes), max_size=3),
    zone=st.sampled_from(ZONES),
    now=moments,
)
@example(rows=AROUND_EACH_QUARTER, edits=[], zone="Asia/Kathmandu", now=FIRST)
@example(rows=AROUND_EACH_QUARTER, edits=[], zone="America/Havana", now=FIRST + timedelta(hours=12))
def test_each_budget_has_used_the_sum_of_its_rows(crew, payers, rows, edits, zone, now):
    with transaction.atomic():
        blank = NO_CACHE | {"fresh_input": 0}
        Spend.objects.bulk_create(Spend(**blank | entry | payers[payer]) for entry, payer in rows)
        for before, change in edits:
            edited = Spend.objects.filter(at__lt=before, at__gte=before - timedelta(hours=20))
            edited.delete() if change == "delete" else edited.update(**change)
        roles = {"a": {"prompt": "Work."}, "b": {"prompt": "Work."}}
        fleet = crew.apply(roles, team="sales", budgets=BUDGETS, timezone=zone)
        with clock.travel(now):
            found = list(caps.of_fleet(fleet))
        assert len(found) == len(BUDGETS) + 6
        assert [cap.used for cap in found] == [summed(cap) for cap in found]
        transaction.set_rollback(True)


def test_a_check_reads_one_sum_for_each_budget_that_binds_the_run_and_no_ledger_row(crew, outside):
    budgets = [{"usd": 50, "per": "month"} | whose for whose in ({}, {"role": "a"}, {"role": "b"})]
    crew.apply({"a": outside.role("a"), "b": outside.role("b")}, budgets=budgets)
    run = crew.run("a")
    enforcement.find_block(run)  # loads the run's role and fleet
    with statements() as seen:
        assert enforcement.find_block(run) is None
    tables = [sql.split("FROM ")[1].split()[0].strip('"') for sql in seen]
    assert tables == ["budgets_sharedbudget", "budgets_total", "budgets_total"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("whose", [Q(), Q(team_id=1), Q(fleet_id=1), Q(fleet_id=1, charged_roles__contains="/1/")])
def test_no_total_from_before_the_period_is_read(db, whose):
    reads = [line for line in Total.since(FIRST, whose).explain().splitlines() if " budgets_total " in f"{line} "]
    assert [("start>?" in line) for line in reads] == [True, True]
