from datetime import UTC, datetime, timedelta

import pytest

from apps.accounts.models import User
from apps.core import clock
from apps.dashboard.explorer import listing
from apps.runs.models import Run
from apps.runs.states import Trigger
from apps.traces.writer import write_spans
from tests.support.watchlist import run_watchlist
from tests.traces.spans import TRACE, agent, record

RUNS, TRACES = "/fleets/crew/runs/", "/fleets/crew/traces/"


def ids(*runs):
    return [str(run.id) for run in runs]


def test_filters_narrow_the_list_and_combine(reader, crew, fleet):
    old, by_hook, queued = crew.run("a"), crew.run("b", trigger=Trigger.WEBHOOK), crew.start("a")
    Run.objects.filter(id=old.id).update(created_at=clock.now() - timedelta(days=2))
    assert reader.ids("run", RUNS) == ids(queued, by_hook, old)
    assert reader.ids("run", RUNS, role="a") == ids(queued, old)
    assert reader.ids("run", RUNS, role="a", status="succeeded") == ids(old)
    assert reader.ids("run", RUNS, status="unfinished") == ids(queued)
    assert reader.ids("run", RUNS, trigger="webhook") == ids(by_hook)
    assert reader.ids("run", RUNS, period="24h") == ids(queued, by_hook)
    assert "No run matches" in reader.text(RUNS, status="failed")


def test_a_day_is_the_fleets_day(reader, crew, outside):
    crew.apply({"a": outside.role("a")}, timezone="Asia/Tokyo")
    run = crew.start("a")
    Run.objects.update(created_at=datetime(2026, 3, 1, 20, tzinfo=UTC))
    assert [reader.ids("run", RUNS, day=day) for day in ("2026-03-01", "2026-03-02")] == [[], ids(run)]


def test_no_run_of_a_troubled_chain_is_plain_green_downstream(reader, crew, outside):
    run_watchlist(crew, outside)
    scan, writer = run_watchlist(crew, outside, site_down=True)
    assert reader.ids("run", RUNS, status="degraded") == ids(writer, scan)
    assert "HTTP 404 (fetch_page 127.0.0.1" in reader.text(RUNS, status="degraded")
    assert reader.text(RUNS, role="writer").count("Ran on broken input") == 1


def test_search_reads_escapes_and_stays_in_its_fleet(reader, crew, fleet, outside):
    wanted, _ = crew.run("a", '{"task": "Pr\\u00fcfung"}'), crew.run("a")
    crew.slug = "other"
    crew.apply({"a": outside.role("a")})
    crew.run("a", "Prüfung")
    assert reader.ids("run", RUNS, q="prüfung") == ids(wanted)
    assert reader.link(RUNS, "Found in a", q="prüfung").endswith(f"/spans/{wanted.span_id}/")


def test_a_search_with_many_matches_goes_on_further_back(reader, crew, fleet, monkeypatch):
    monkeypatch.setattr(listing, "SEARCHED_SPANS", 2)
    first, second, third = (crew.start("a", "needle") for _ in range(3))
    assert reader.ids("run", RUNS, q="needle") == ids(third, second)
    assert reader.ids("run", RUNS + reader.link(RUNS, "Search further back", q="needle")) == ids(first)


def test_runs_and_ingested_traces_do_not_crowd_each_other_out_of_a_search(reader, crew, fleet, monkeypatch):
    run = crew.start("a", "needle")
    write_spans(fleet.pk, [record(number, name="needle") for number in range(1, listing.SEARCHED_SPANS + 2)])
    assert reader.ids("run", RUNS, q="needle") == ids(run)
    assert "further back" not in reader.text(RUNS, q="needle")

    monkeypatch.setattr(listing, "SEARCHED_SPANS", 1)
    crew.start("b", "needle")
    assert reader.ids("trace", TRACES, q="needle") == [TRACE]
    assert "No match among the newest runs" in reader.text(RUNS, q="needle", role="a")


def test_a_rare_combination_is_looked_for_a_stretch_at_a_time(reader, crew, fleet, monkeypatch):
    monkeypatch.setattr(listing, "SCANNED_RUNS", 2)
    rare, *_ = crew.start("a", trigger=Trigger.SLACK), crew.start("a"), crew.start("a")
    assert reader.ids("run", RUNS, role="a", trigger="slack") == []
    assert reader.ids("run", RUNS + reader.link(RUNS, "Look further back", role="a", trigger="slack")) == ids(rare)
    assert "was ignored" in reader.text(RUNS, until="0001-01-01T00:00+14:00")


def test_paging_keeps_the_filter_and_skips_nothing_as_runs_arrive(reader, crew, fleet):
    crew.start("b")
    runs = [crew.start("a") for _ in range(52)]
    first, older = reader.ids("run", RUNS, role="a"), reader.link(RUNS, "Older", role="a")
    crew.start("a")
    assert first + reader.ids("run", RUNS + older) == ids(*reversed(runs))


BAD = [{"status": "green"}, {"period": "1y"}, {"day": "soon"}, {"day": "0001-01-01"}, {"q": "\0"}, {"before": "9" * 30}]


@pytest.mark.parametrize("url", [RUNS, TRACES])
def test_a_bad_filter_or_cursor_gets_a_message(reader, crew, fleet, url):
    for query in BAD:
        assert "was ignored" in reader.text(url, **query)
    assert "not valid" in reader.text(url, cursor="\0nonsense")


def test_a_bad_filter_leaves_the_others_in_force(reader, crew, fleet):
    queued = [crew.run("a"), crew.start("b")][1]
    assert "There is no “nobody” to choose" in reader.text(RUNS, role="nobody")
    assert reader.ids("run", RUNS, role="nobody", status="queued") == ids(queued)


def test_ingested_traces_have_their_own_tab_with_their_roles(reader, crew, fleet):
    assert "No runs yet" in reader.text(RUNS)
    assert "/v1/traces" in reader.text(TRACES)
    crew.run("a")
    good, bad = "aa" * 16, "bb" * 16
    write_spans(fleet.pk, [agent(1, "planner", trace_id=good), record(2, trace_id=bad, status="error")])
    assert reader.ids("trace", TRACES) == [bad, good]
    assert reader.ids("trace", TRACES, status="failed") == [bad]
    assert reader.ids("trace", TRACES + reader.link(TRACES, "planner")) == [good]


def test_without_ingested_traces_the_page_leads_to_a_token_for_them(reader, fleet):
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" in reader.text(reader.link(TRACES, "Make a token"))
    viewer = User.objects.create_user("viewer@example.com")
    viewer.memberships.create(fleet=fleet, level="viewer")
    reader.client.force_login(viewer)
    assert "Make a token" not in reader.text(TRACES)
    assert reader.link(TRACES, "the fleet's owners") == "/fleets/crew/people/"
