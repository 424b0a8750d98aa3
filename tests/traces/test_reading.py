from datetime import date, timedelta
from uuid import uuid4
from zoneinfo import ZoneInfo

import pytest
from django.db.models import Value
from django.db.models.functions import Replace

from apps.fleets.models import Fleet
from apps.traces import search
from apps.traces.failures import origin_of_failure
from apps.traces.indexing import index_backlog
from apps.traces.models import HourlyUsage, Span, SpanPayload, SpanWords, Trace
from apps.traces.reading import ingested_traces, ingested_usage, span_detail
from apps.traces.retention import delete_traces, expire_payloads
from apps.traces.search import search_spans
from apps.traces.tree import tree_page
from apps.traces.writer import write_spans
from tests.support.work import sqlite_instructions
from tests.traces.spans import START, TRACE, agent, record, sid, summary

OTHER_TRACE = "cd" * 16


def numbers(spans):
    return [int(span.span_id, 16) for span in spans]


def failed(number, parent=0, **fields):
    return record(number, parent, status="error", **fields)


def test_the_tree_shows_orphans_circles_and_the_way_to_failures(fleet_id):
    write_spans(
        fleet_id, [record(1), record(2, 1), record(3, 1), failed(4, 2), record(5, 99), record(6, 7), record(7, 6)]
    )
    rows = tree_page(summary(fleet_id)).rows
    assert numbers(row.span for row in rows) == [1, 2, 4, 3, 5, 6, 7]
    assert [row.depth for row in rows] == [0, 1, 2, 1, 0, 0, 1]
    assert numbers(row.span for row in rows if row.failure_below) == [1, 2]
    assert numbers(row.span for row in rows if row.detached) == [5, 6]
    assert numbers(row.span for row in tree_page(summary(fleet_id), folded=[sid(1)]).rows) == [1, 5, 6, 7]


def test_every_span_of_a_deep_and_growing_trace_is_reachable(fleet_id):
    write_spans(fleet_id, [record(n, n - 1) for n in range(1, 2001)])
    assert tree_page(summary(fleet_id)).next_offset == 200
    write_spans(fleet_id, [record(2001, 2000)])
    page = tree_page(summary(fleet_id), holding=sid(2001))
    assert (page.total, page.offset, page.next_offset, page.rows[-1].depth) == (2001, 1801, None, 2000)
    assert tree_page(summary(fleet_id), holding=sid(1001)).offset == 900


@pytest.mark.parametrize(
    ("records", "path", "recovered"),
    [
        ([failed(1), failed(2, 1), failed(3, 2)], [1, 2, 3], []),
        ([record(1), failed(2, 1)], [], [2]),
        ([failed(1), record(2, 1), failed(3, 2), failed(4, 1)], [1, 4], [3]),
        ([failed(1), failed(2, 1, name="chat"), record(3, 1, name="chat")], [1], [2]),
        ([record(1), agent(2, "served", 1, status="error"), failed(3, 2)], [2, 3], []),
        ([agent(1, "lead"), agent(2, "helper", 1, status="error")], [], [2]),
        ([failed(1, 2), failed(2, 1)], [1, 2], []),
    ],
)
def test_the_origin_of_a_failure(fleet_id, records, path, recovered):
    write_spans(fleet_id, records)
    failure = origin_of_failure(summary(fleet_id))
    assert (numbers(failure.path), numbers(failure.recovered)) == (path, recovered)
    assert failure.origin == (failure.path[-1] if path else None)


@pytest.mark.parametrize(
    ("query", "found"),
    [("prüfung", [1]), ("TIMED out", [2]), ("東京", [1]), ('"timed* (out\x00:&', [2]), ("timed OR x", []), ("'", [])],
)
def test_search(fleet_id, query, found):
    content = {"input.value": r'{"q": "Die\nPr\u00fcfung 東京都"}'}
    write_spans(fleet_id, [record(1, attributes=content), failed(2, 1, error="It timed out.")])
    assert numbers(search_spans(fleet_id, query)) == found


@pytest.mark.parametrize("indexed_by_the_first_release", [False, True])
def test_search_tells_our_spans_from_others(fleet_id, indexed_by_the_first_release):
    write_spans(fleet_id, [record(1, name="apple", run_id=uuid4()), record(2, name="apple", trace_id=OTHER_TRACE)])
    index_backlog()
    for kind in ("_own", "_ingested") if indexed_by_the_first_release else ():
        SpanWords.objects.update(words=Replace("words", Value(kind), Value("_")))
    found = [numbers(search_spans(fleet_id, "apple", of_runs=kind)) for kind in (True, False, None)]
    assert found == [[1], [2], [2, 1]]


def test_search_pages_through_old_spans_as_through_the_latest(fleet_id, monkeypatch):
    monkeypatch.setattr(search, "LATEST_SPANS", 3)
    write_spans(fleet_id, [record(number, name="apple" if number % 2 else "pear") for number in range(1, 12)])
    first = search_spans(fleet_id, "apple", limit=2)
    rest = search_spans(fleet_id, "apple", before=first[-1].pk, limit=3)
    assert (numbers(first), numbers(rest)) == ([11, 9], [7, 5, 3])


@pytest.mark.sqlite_only
def test_a_search_of_our_spans_does_not_walk_the_others(fleet_id):
    write_spans(fleet_id, [record(1, name="apple", run_id=uuid4())])
    write_spans(fleet_id, [record(number, name="apple", trace_id=OTHER_TRACE) for number in range(1, 1001)])
    index_backlog()
    assert sqlite_instructions(lambda: search_spans(fleet_id, "apple", of_runs=True)) < 1000


def test_search_keeps_to_its_fleet_and_trace_and_follows_a_replacement(fleet_id):
    run = uuid4()
    write_spans(Fleet.objects.create(slug="other", definition={}).pk, [record(9, name="apple")])
    write_spans(fleet_id, [record(1, name="apple", run_id=run), record(2, name="apple", trace_id=OTHER_TRACE)])
    assert numbers(search_spans(fleet_id, "apple")) == [2, 1]
    assert numbers(search_spans(fleet_id, "apple", trace_id=TRACE)) == [1]
    write_spans(fleet_id, [record(1, name="pear", run_id=run)])
    assert (numbers(search_spans(fleet_id, "apple")), numbers(search_spans(fleet_id, "pear"))) == ([2], [1])


def test_usage_falls_on_the_day_of_the_readers_zone(fleet_id):
    late = START + timedelta(hours=7)  # 01:00 the next day in Tokyo
    write_spans(fleet_id, [record(1, tokens=5), record(2, tokens=7, started_at=late, ended_at=late)])
    rows = ingested_usage(fleet_id, since=START, until=START + timedelta(1), by=["day"], zone=ZoneInfo("Asia/Tokyo"))
    assert [(row.day, row.usage.input) for row in rows] == [(date(2026, 3, 2), 5), (date(2026, 3, 3), 7)]


def test_ingested_traces_come_newest_first_and_leave_ours_out(fleet_id):
    ours = record(5, trace_id="ef" * 16, run_id=uuid4())
    write_spans(fleet_id, [failed(1), record(2, trace_id=OTHER_TRACE), ours])
    assert [trace.trace_id for trace in ingested_traces(fleet_id)] == [OTHER_TRACE, TRACE]
    assert list(ingested_traces(fleet_id, failed_only=True)) == [summary(fleet_id)]


def test_payloads_expire_first_and_usage_outlives_the_trace(fleet_id):
    text = {"note": "apple"}
    write_spans(fleet_id, [record(1, tokens=5, attributes=text), record(2, trace_id=OTHER_TRACE, attributes=text)])
    assert numbers(search_spans(fleet_id, "apple")) == [2, 1]
    assert [expire_payloads(fleet_id, START + timedelta(1), keep=[OTHER_TRACE]) for _ in range(2)] == [1, 0]
    assert span_detail(fleet_id, TRACE, sid(1)).expired
    assert numbers(search_spans(fleet_id, "apple")) == [2]

    delete_traces(fleet_id, [TRACE, OTHER_TRACE])
    assert [model.objects.count() for model in (Span, SpanPayload, SpanWords, Trace)] == [0, 0, 0, 0]
    assert HourlyUsage.objects.get().usage.input == 5
