"""Each page makes the same number of queries with few rows and with many."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection

from apps.dashboard.explorer import listing
from apps.runs.models import Run
from apps.traces import indexing
from apps.traces.writer import write_spans
from tests.support.outside import calls, says, tool
from tests.support.watchlist import run_watchlist
from tests.support.work import sqlite_instructions
from tests.traces.spans import TRACE, agent, record


def test_the_runs_list(reader, crew, outside):
    counts = []
    for chains in (1, 4):
        for _ in range(chains):
            run_watchlist(crew, outside, site_down=True)
        counts.append([reader.queries(f"/fleets/crew/runs/{query}") for query in ("", "?q=acme")])
    searches = 1 if connection.vendor == "sqlite" else 2  # PostgreSQL looks among the latest spans first
    assert counts == [[13, 14 + searches]] * 2


def test_the_ingested_traces(reader, fleet):
    counts = []
    for size in (2, 80):
        write_spans(fleet.pk, [agent(1, f"role {n}", trace_id=f"{n + 1:032x}") for n in range(size)])
        counts.append(reader.queries("/fleets/crew/traces/"))
    assert counts == [9] * 2


def test_an_ingested_trace(reader, fleet):
    counts = []
    for size in (5, 500):
        write_spans(fleet.pk, [record(n, n // 2, status="error" if n % 2 else "ok") for n in range(1, size)])
        counts.append(reader.queries(f"/fleets/crew/traces/{TRACE}/"))
    assert counts == [19] * 2


def test_a_run_its_panes_and_its_comparison(reader, crew, outside):
    counts = []
    for size in (1, 6):
        writes = [tool("memory_write", key=f"n/{n}", value=n) for n in range(size)]
        tasks = [tool("delegate", role="b", task=f"Task {n}") for n in range(size)]
        a = outside.role("a", calls(*writes, *tasks), says("Done."), delegates=["b"], memory={"write": ["n"]})
        crew.apply({"a": a, "b": outside.role("b")}, limits={"max_parallel_runs": 9, "max_parallel_runs_per_role": 9})
        crew.run("a")
        run = crew.run("a")
        spans = crew.spans(run, kind="model")[-1], crew.spans(run, name="execute_tool memory_write")[0]
        panes = [f"/fleets/crew/traces/{run.trace_id}/spans/{span.span_id}/pane/" for span in spans]
        counts.append([reader.queries(url) for url in (f"/runs/{run.id}/", *panes, f"/runs/{run.id}/compare/")])
    assert counts == [[27, 12, 16, 22]] * 2


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        (tool("memory_read", key="n/absent"), "the b found nothing in memory"),
        (tool("memory_list"), "no fault was found"),
    ],
)
def test_a_run_whose_sub_agents_found_nothing(reader, crew, outside, call, verdict):
    counts = []
    b = outside.role("b", calls(call), says("Done."), memory={"read": ["n"]})
    for size in (1, 5):
        tasks = [tool("delegate", role="b", task=f"Task {n}") for n in range(size)]
        a = outside.role("a", calls(*tasks), says("Done."), delegates=["b"])
        crew.apply({"a": a, "b": b})
        run = crew.run("a")
        assert verdict in reader.text(f"/runs/{run.id}/")
        counts.append(reader.queries(f"/runs/{run.id}/"))
    assert counts[0] == counts[1]


def add_history(run, count):
    """Clean, older copies of a run, and as many ingested traces."""
    fields = Run.objects.filter(id=run.id).values().get()
    first = Run.objects.count()
    numbers = range(first, first + count)
    own = ({"id": uuid4(), "root_id": uuid4(), "trace_id": f"{n:032x}"} for n in numbers)
    times = ({"created_at": run.created_at - timedelta(hours=n)} for n in numbers)
    Run.objects.bulk_create(Run(**fields | ids | time) for ids, time in zip(own, times, strict=True))
    write_spans(run.fleet_id, [record(n, trace_id=f"f{n:031x}") for n in numbers])
    indexing.index_backlog()
    with connection.cursor() as cursor:  # each word is looked up in each part of the index, and their number varies
        cursor.execute("INSERT INTO traces_search (traces_search) VALUES ('optimize')")


@pytest.mark.sqlite_only
def test_no_page_works_harder_as_history_grows(reader, crew, outside, monkeypatch):
    monkeypatch.setattr(listing, "SCANNED_RUNS", 100)
    good, _ = run_watchlist(crew, outside)
    scan, writer = run_watchlist(crew, outside, site_down=True)
    filters = ["", "role=scan", "role=writer", "status=succeeded", "status=failed", "status=degraded", "period=24h"]
    filters += ["status=unfinished", "trigger=slack", "q=acme", "q=acme&status=succeeded", "q=acme&role=scan"]
    filters += ["role=scan&status=failed", "role=writer&status=succeeded", "role=scan&status=degraded"]
    filters += ["role=scan&trigger=slack", "trigger=slack&status=succeeded", "role=scan&status=unfinished"]
    filters += ["status=eval_failed", "status=rated_bad", "role=scan&status=eval_failed", "q=span"]
    urls = [f"/fleets/crew/runs/?{query}" for query in filters]
    urls += [f"/fleets/crew/traces/?{query}" for query in ("", "status=failed", "q=acme")]
    urls += [f"/runs/{scan.id}/?q=acme", f"/runs/{writer.id}/", f"/runs/{writer.id}/compare/"]
    urls += [f"/fleets/crew/traces/{scan.trace_id}/", f"/runs/{scan.id}/compare/"]
    add_history(good, 210)
    for url in urls:
        reader.html(url)  # what is read only once must not count
    before = {url: sqlite_instructions(reader.html, url) for url in urls}
    add_history(good, 1500)
    after = {url: sqlite_instructions(reader.html, url) for url in urls}
    assert {url: (before[url], after[url]) for url in urls if after[url] > before[url] * 1.2 + 100} == {}


@pytest.mark.sqlite_only
def test_a_fleets_runs_are_found_by_their_ids_without_a_walk(crew, outside):
    crew.apply({"a": outside.role("a")})
    add_history(crew.run("a"), 500)
    ids = list(Run.objects.values_list("id", flat=True)[:5])
    assert sqlite_instructions(list, crew.fleet.runs.filter(id__in=ids).values("status")) < 500
