import csv
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from apps.budgets.models import Spend
from apps.core import clock
from apps.core.money import money
from apps.dashboard.spend import breakdown
from apps.evals import judging
from apps.retention import chains
from apps.runs.locking import locked_fleet
from apps.traces.writer import write_spans
from tests.support.judges import GROUNDED, rules
from tests.support.newsroom import texts
from tests.traces.spans import agent, record

URL = "/fleets/crew/spend/"
NOW = datetime(2026, 3, 11, 3, tzinfo=UTC)  # a Wednesday, noon in the fleet's Tokyo


@pytest.fixture(autouse=True)
def _wednesday():
    with clock.travel(NOW):
        yield


def charge(fleet, role, dollars, at=NOW, model="claude", **fields):
    role, unused = fleet.roles.get(name=role), {"cache_write_5m": 0, "cache_write_1h": 0}
    tokens = {"fresh_input": 75, "cache_read": 25, "output": 10}
    Spend.objects.create(fleet=fleet, role=role, model=model, cost=dollars, at=at, **tokens, **unused, **fields)


def exported(client, **query):
    return list(csv.DictReader(client.get("/fleets/crew/spend.csv", query).text.splitlines()))


def test_it_adds_own_and_ingested_usage_and_compares_with_the_period_before(newsroom, crew, client):
    charge(crew.fleet, "scout", 30)
    charge(crew.fleet, "writer", 11)
    charge(crew.fleet, "scout", 20, NOW - timedelta(days=8))
    charge(crew.fleet, "scout", 500, NOW - timedelta(days=20))
    call = record(2, 1, tokens=40, model="other", cost=Decimal(9), started_at=NOW)
    write_spans(crew.fleet.pk, [agent(1, "remote"), call])
    page = client.get(URL, {"period": "7d"})

    assert texts(page, ".stat")[:2] == ["Spend $50.00 +150% from $20.00 before", "Tokens 260 3 model calls"]
    assert texts(page, '[aria-label="By role"] tbody tr') == [
        "scout 1 100 10 $30.00 $20.00 +50%",
        "writer 1 100 10 $11.00 $0.00 –",
        "remote runs elsewhere 1 40 0 $9.00 $0.00 –",
    ]
    assert texts(page, '[aria-label="By model"] tbody th') == ["claude", "other"]
    assert texts(page, ".budgets .bad") == ["This fleet Spent $61.00 of $50 this month", "Spent"]


def test_judging_trials_and_any_other_mode_have_rows_that_add_up(newsroom, crew, client):
    charge(crew.fleet, "scout", 20)
    charge(crew.fleet, "writer", 8)
    charge(crew.fleet, "writer", 3, purpose="judge")
    charge(crew.fleet, "writer", 1, purpose="judge", mode="trial")
    charge(crew.fleet, "writer", 2, mode="trial")
    charge(crew.fleet, "writer", 1, mode="rehearsal")
    page = client.get(URL)

    assert texts(page, '[aria-label="By role"] :is(.fill, b)') == [
        *("scout", "$20.00", "writer", "$15.00"),
        *("writer: Runs", "$8.00", "writer: Judging", "$4.00", "writer: Trials", "$2.00", "writer: Rehearsal", "$1.00"),
        *("Total", "$35.00"),
    ]
    assert texts(page, '[aria-label="By purpose"] :is(.fill, b)') == [
        *("Runs", "$28.00", "Judging", "$4.00", "Trials", "$2.00", "Rehearsal", "$1.00", "Total", "$35.00")
    ]
    rows = [(row["purpose"], row["cost_usd"]) for row in exported(client) if row["role"] == "writer"]
    assert rows == [("judging", "4.0"), ("rehearsal", "1.0"), ("run", "8.0"), ("trial", "2.0")]
    assert texts(client.get("/fleets/crew/roles/writer/"), "#spend") == [
        "Own spend $15.00 Runs $8.00 Judging $4.00 Trials $2.00 Rehearsal $1.00"
    ]


def test_the_rows_are_what_the_runs_cost_also_once_those_are_deleted(crew, outside, admin_client):
    outside.role("judge", rules("pass"))
    fleet = crew.apply({"a": outside.role("a", evals=[GROUNDED])})
    run, trial = crew.run("a"), crew.run("a", trial=True)
    judging.judge_due()
    [(_version, totals, _score)] = admin_client.get("/fleets/crew/roles/a/").context["figures"].versions
    assert totals.cost_of_a_run == money(run.cost)

    with locked_fleet(fleet):
        chains.delete(fleet, [run.trace_id, trial.trace_id])
    costs = {row["purpose"]: Decimal(row["cost_usd"]) for row in exported(admin_client)}
    assert costs.pop("judging") > 0
    assert costs == {"run": run.cost, "trial": trial.cost}


def test_the_rows_that_do_not_fit_are_summed(newsroom, crew, client, monkeypatch):
    monkeypatch.setattr(breakdown, "MAX_ROWS", 2)
    for dollars, role in enumerate(("scout", "writer", "desk", "checker"), 1):
        charge(crew.fleet, role, dollars)
    assert texts(client.get(URL), '[aria-label="By role"] b') == ["$4.00", "$3.00", "$3.00", "$10.00"]


def test_an_unknown_price_is_never_shown_as_free(newsroom, crew, client):
    charge(crew.fleet, "scout", None)
    page = client.get(URL)
    assert texts(page, ".stat-value")[0] == "price unknown"
    assert "In tokens" in texts(page, ".chart .legend")[0]
    assert exported(client)[0]["cost_usd"] == ""

    charge(crew.fleet, "scout", 2)
    assert texts(client.get(URL), ".stat-value")[0] == "$2.00+"


def test_days_and_months_are_those_of_the_fleets_zone(newsroom, crew, client):
    charge(crew.fleet, "scout", 1, datetime(2026, 2, 28, 14, 59, tzinfo=UTC))
    charge(crew.fleet, "scout", 2, datetime(2026, 2, 28, 15, 0, tzinfo=UTC))
    assert [(row["day"], row["cost_usd"]) for row in exported(client, period="month")] == [("2026-03-01", "2.0")]
    assert [(row["day"], row["cost_usd"]) for row in exported(client, period="last-month")] == [("2026-02-28", "1.0")]
    assert texts(client.get(URL, {"period": "month"}), ".bar title")[0] == "Sun 1 Mar: $2.00 scout: $2.00"


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"])
def test_a_cell_cannot_become_a_formula(newsroom, crew, client, name):
    charge(crew.fleet, "scout", 1, model=name)
    assert exported(client)[0]["model"] == f"'{name}"


def test_a_fetch_is_repeated_only_by_another_role_in_the_same_week(newsroom, crew, client):
    with clock.travel(timedelta(days=-7)):
        crew.run("checker")
    newsroom.good_week()
    newsroom.good_week()
    assert texts(client.get(URL), ".stat")[3] == "Repeated fetches 0% 0 of 7 fetches"

    crew.run("checker")
    page = client.get(URL)
    assert texts(page, ".stat")[3] == "Repeated fetches 12% 1 of 8 fetches"
    assert texts(page, "#reuse li")[0] == f"{newsroom.sites[0]} Week of 9 Mar: scout (2×), then checker 1 repeated"
    assert texts(page, "#reuse tbody tr") == ["writer 2 2 0"]
    assert texts(client.get(newsroom.url), "#gauges .stat")[3] == "Repeated fetches 14% 1 of 7 fetches this week"


def test_a_period_that_does_not_exist_gets_a_message(newsroom, client):
    assert "There is no period '9999999d'" in " ".join(texts(client.get(URL, {"period": "9999999d"}), ".toast"))
    refusal = client.get("/fleets/crew/spend.csv", {"period": "ever"})
    assert refusal.status_code == 400
    assert "must be one of 7d" in refusal.text


def test_the_page_says_that_rounded_rows_need_not_add_up(newsroom, crew, client):
    for role in ("scout", "writer"):
        charge(crew.fleet, role, "0.014")
    page = client.get(URL).text
    assert ("$0.01" in page, "$0.03" in page, "Each amount is rounded by itself" in page) == (True, True, True)
