"""Finding runs, searching, spend and alerts: what the pages have."""

import csv
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest

from apps.accounts.models import User
from apps.api.routes import runs as runs_routes
from apps.budgets.models import Spend
from apps.core import clock
from apps.dashboard.explorer import listing
from apps.evals.models import Rating
from apps.runs.states import Trigger
from tests.support.crew import Crew
from tests.support.elsewhere import OBSERVED, briefing, send
from tests.support.outside import says

NOON = datetime(2026, 3, 11, 3, tzinfo=UTC)  # in Tokyo
OBSERVED_ROLES = dict.fromkeys(["researcher", "analyst", "writer"], OBSERVED)


@pytest.fixture
def listed(api):
    def ids(**query):
        return [run["id"] for run in api("GET", f"F/runs?{urlencode(query)}").json()["items"]]

    return ids


@pytest.fixture
def signed_in(client):
    client.force_login(User.objects.create(email="admin@example.com", is_superuser=True))
    return client


def ids(*runs):
    return [str(run.id) for run in runs]


def test_runs_by_time_and_words(api, listed, crew, outside):
    crew.apply({"a": outside.role("a")}, timezone="Asia/Tokyo")
    started = []
    for day, text in enumerate(["Prüfung one", "Other", "Prüfung two"]):
        with clock.travel(NOON + timedelta(days=day)):
            started.append(crew.start("a", text))
    first, second, third = started
    assert listed(since=second.created_at.isoformat()) == ids(third, second)
    assert listed(until=second.created_at.isoformat()) == ids(first)
    assert listed(since="2026-03-12", until="2026-03-13") == ids(second)
    assert listed(since="2026-03-12T11:00") == ids(third, second)
    assert listed(since="2026-03-12T11:00Z") == ids(third)
    assert listed(q="PRÜFUNG") == ids(third, first)
    assert listed(q="prüfung", until="2026-03-13", role="a", status="queued") == ids(first)
    assert listed(q="absent") == listed(role="absent") == listed(q="\0") == []
    assert listed(q=" ") == ids(third, second, first)


def test_a_list_never_stops_short_without_saying_so(api, listed, crew, outside, monkeypatch):
    monkeypatch.setattr(listing, "SCANNED_RUNS", 1)
    monkeypatch.setattr(runs_routes, "MAX_SEARCHED_SPANS", 2)
    crew.apply({"a": outside.role("a")})
    rare, second, third = (crew.start("a", "needle", by) for by in (Trigger.SLACK, Trigger.API, Trigger.API))
    assert listed(role="a", trigger="slack") == ids(rare)
    assert listed(q="needle") == ids(third, second)
    assert listed(q="needle", before=api("GET", "F/runs?q=needle").json()["further"]) == ids(rare)


def test_the_statuses_of_the_runs_page_and_a_silent_cause(api, listed, crew, outside, signed_in):
    crew.apply(
        OBSERVED_ROLES | {"writer": OBSERVED | {"evals": [{"name": "long", "check": "size(output) > 10"}]}},
        outcomes={"briefing": {"role": "writer"}},
    )
    send(crew.fleet, briefing(ago=120).spans)
    send(crew.fleet, briefing(found=[]).spans)
    researcher, writer = crew.runs("researcher")[-1], crew.runs("writer")[-1]
    Rating.objects.create(run=crew.runs("writer")[0], good=False)
    other = Crew("other")
    other.apply({"a": outside.role("a")})
    Rating.objects.create(run=other.start("a"), good=False)

    assert listed(status="eval_failed") == ids(writer)
    assert listed(status="rated_bad") == ids(crew.runs("writer")[0])
    assert listed(status="degraded", role="researcher") == ids(researcher)
    assert [run["cause"] for run in api("GET", "F/runs?role=researcher").json()["items"]] == ["empty_result", None]
    for query in ({"status": "degraded"}, {"status": "unfinished"}, {"q": "upmarket"}):
        assert listed(**query) == ids(*signed_in.get("/fleets/crew/runs/", query).context["page"])


def test_search_finds_our_spans_and_others_and_stays_in_its_fleet(api, crew, outside):
    crew.apply(OBSERVED_ROLES | {"a": outside.role("a", says("Filler. " * 50 + "Globex moves upmarket too."))})
    send(crew.fleet, briefing().spans)
    ours = crew.run("a")
    other = Crew("other")
    other.apply({"a": outside.role("a")})
    other.start("a", "upmarket")

    whole = api("GET", "F/search?q=Upmarket").json()
    assert {match["run_id"] for match in whole["items"]} == {*ids(ours, *crew.runs("analyst"), *crew.runs("writer"))}
    assert all("upmarket" in match["excerpt"] and len(match["excerpt"]) < 250 for match in whole["items"])
    first = api("GET", "F/search?q=upmarket&limit=2").json()
    rest = api("GET", f"F/search?q=upmarket&cursor={first['next']}").json()
    assert (first["items"] + rest["items"], rest["next"]) == (whole["items"], None)


def test_spend_has_the_pages_sums_and_no_cost_that_leaves_out_a_call(api, crew, outside, signed_in):
    crew.apply(OBSERVED_ROLES | {"a": outside.role("a", says("Done."))}, budgets=[{"per": "month", "usd": 5}])
    send(crew.fleet, briefing().spans)
    run = crew.run("a")
    spend = api("GET", "F/spend?period=7d").json()
    rows = list(csv.DictReader(signed_in.get("/fleets/crew/spend.csv?period=7d").text.splitlines()))
    assert spend["total"]["cost_usd"] == pytest.approx(sum(float(row["cost_usd"]) for row in rows))
    assert (spend["total"]["calls"], spend["ingested"]["calls"], spend["period_before"]["calls"]) == (5, 4, 0)
    assert {role["name"]: role["calls"] for role in spend["by_role"]} == {
        "researcher": 2,
        "analyst": 1,
        "writer": 1,
        "a": 1,
    }
    for table in ("by_model", "by_purpose", "by_day"):
        assert sum(row["cost_usd"] for row in spend[table]) == pytest.approx(spend["total"]["cost_usd"])
    assert spend["budgets"] == [
        {"scope": "fleet", "name": "crew", "per": "month", "unit": "usd", "limit": 5, "used": float(run.cost)}
    ]

    Spend.objects.update(cost=None)
    total = api("GET", "F/spend").json()["total"]
    assert (total["cost_usd"], total["calls_without_price"]) == (None, 1)
    assert total["known_cost_usd"] == spend["ingested"]["cost_usd"]


def test_an_alert_is_listed_acknowledged_once_and_closes(api, crew):
    crew.apply(OBSERVED_ROLES, outcomes={"briefing": {"role": "writer"}})
    send(crew.fleet, briefing(ago=120).spans)
    send(crew.fleet, briefing(ago=90, search_error="The search is down.").spans)
    [alert] = api("GET", "F/alerts?status=open").json()["items"]
    assert "The search is down" in alert["text"]
    assert alert["url"].startswith("http://127.0.0.1:8000/")
    assert api("POST", f"/alerts/{alert['id']}/acknowledge").json()["acknowledged_by"] == "token admin"
    assert api("POST", f"/alerts/{alert['id']}/acknowledge", access="own").json()["acknowledged_by"] == "token admin"

    with clock.travel(clock.now() + timedelta(minutes=5)):
        send(crew.fleet, briefing().spans)
    assert api("GET", "F/alerts?status=open").json()["items"] == []
    assert [each["status"] for each in api("GET", "F/alerts").json()["items"]] == ["closed"]


@pytest.mark.parametrize(
    ("path", "named"),
    [
        ("runs?since=soon", "since"),
        ("runs?until=0001-01-01T00:00%2B14:00", "1900"),
        ("runs?status=bad", "eval_failed"),
        ("search", "q"),
        ("search?q=%3F%00", "one word"),
        ("search?q=a&cursor=7", "cursor"),
        ("spend?period=1y", "last-month"),
    ],
)
def test_a_bad_filter_is_named(api, crew, path, named):
    crew.apply({})
    response = api("GET", f"F/{path}")
    assert response.status_code == 400
    assert named in response.json()["detail"]
