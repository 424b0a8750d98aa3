from datetime import timedelta
from decimal import Decimal
from uuid import uuid4

import pytest
from django.db import transaction

from apps.traces.models import HourlyUsage, Span, Trace
from apps.traces.writer import close_open_spans, write_spans
from tests.traces.spans import START, record, sid, summary

RUN = uuid4()


def ours(number, parent=0, **fields):
    return record(number, parent, **{"run_id": RUN} | fields)


def running(number, parent=0, **fields):
    return ours(number, parent, status="running", ended_at=None, **fields)


def test_the_later_record_replaces_the_earlier_and_the_summary_follows(fleet_id):
    write_spans(fleet_id, [running(1, name="invoke_agent scan"), running(2, 1)])
    assert (summary(fleet_id).running_count, summary(fleet_id).status) == (2, "running")

    write_spans(fleet_id, [ours(2, 1, tokens=5, cost=Decimal("0.1"), status="error")])
    write_spans(fleet_id, [ours(2, 1, tokens=30, cost=Decimal("0.25")), running(3, 1), ours(3, 1, status="error")])

    trace = summary(fleet_id)
    assert (trace.name, trace.ingested) == ("invoke_agent scan", False)
    assert (trace.span_count, trace.error_count, trace.running_count) == (3, 1, 1)
    assert (trace.usage.input, trace.cost) == (30, Decimal("0.25"))
    assert (trace.started_at, trace.ended_at) == (START + timedelta(seconds=1), START + timedelta(seconds=4))
    assert Span.objects.get(span_id=sid(2), run_id=RUN).duration_ms == 1000
    assert not HourlyUsage.objects.exists()


def test_one_unpriced_call_makes_the_cost_unknown(fleet_id):
    write_spans(fleet_id, [ours(1, tokens=5, cost=Decimal(1)), ours(2, 1, tokens=5)])
    assert (summary(fleet_id).cost, summary(fleet_id).known_cost) == (None, 1)


def test_closing_ends_only_that_runs_open_spans(fleet_id):
    write_spans(fleet_id, [running(1), ours(2, 1), running(3, 1), running(4, 1, run_id=uuid4())])
    end = START + timedelta(minutes=5)
    for _ in range(2):
        close_open_spans(fleet_id, RUN, at=end, error="The worker\x00 died.")

    trace = summary(fleet_id)
    assert (trace.span_count, trace.error_count, trace.running_count) == (4, 2, 1)
    assert (trace.status, trace.ended_at, trace.ingested) == ("error", end, False)
    assert Span.objects.get(span_id=sid(3)).error == "The worker\ufffd died."


def test_it_joins_the_callers_transaction(fleet_id):
    with transaction.atomic():
        write_spans(fleet_id, [ours(1)])
        transaction.set_rollback(True)
    assert not Span.objects.exists()
    assert not Trace.objects.exists()


@pytest.mark.parametrize("count", [1, 20])
def test_a_write_takes_the_same_few_queries_for_any_number_of_spans(fleet_id, django_assert_num_queries, count):
    write_spans(fleet_id, [running(1)])
    with django_assert_num_queries(5):
        write_spans(fleet_id, [ours(number + 2, 1) for number in range(count)])


def test_an_ingested_span_joins_our_trace_but_never_overwrites_ours(fleet_id):
    write_spans(fleet_id, [ours(1, name="ours", role="scan", tokens=7)])
    write_spans(fleet_id, [record(1, name="theirs", tokens=900), record(2, 1)])

    trace = summary(fleet_id)
    assert (trace.name, trace.span_count, trace.usage.input, trace.ingested) == ("ours", 2, 7, False)
    assert Span.objects.get(span_id=sid(1)).name == "ours"
