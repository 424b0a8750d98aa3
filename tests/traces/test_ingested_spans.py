import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.db import connection, transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apps.traces.models import HourlyUsage, ObservedRole, Span, Trace
from apps.traces.writer import write_spans
from tests.traces.spans import agent, record, summary


def by_role():
    return {hour.role: hour.usage.input for hour in HourlyUsage.objects.filter(calls__gt=0)}


def test_an_agent_that_repeats_its_childrens_tokens_counts_once(fleet_id):
    write_spans(fleet_id, [agent(1, "planner", tokens=70, cost=Decimal(7))])
    assert summary(fleet_id).usage.input == 70
    write_spans(fleet_id, [record(3, 2, tokens=30, cost=Decimal(3)), record(4, 2, tokens=40, cost=Decimal(4))])
    write_spans(fleet_id, [record(2, 1)])
    assert (summary(fleet_id).usage.input, summary(fleet_id).cost, by_role()) == (70, 7, {"planner": 70})


def test_late_parents_bring_the_name_and_the_nearest_agents_role(fleet_id):
    write_spans(fleet_id, [record(3, 2, tokens=40)])
    assert (summary(fleet_id).name, by_role()) == ("span 3", {"": 40})
    write_spans(fleet_id, [agent(1, "lead", name="the root")])
    write_spans(fleet_id, [agent(2, "helper", parent=1, status="error")])
    assert (summary(fleet_id).name, by_role()) == ("the root", {"helper": 40})
    assert set(ObservedRole.objects.values_list("name", "invocations", "failures")) == {
        ("lead", 1, 0),
        ("helper", 1, 1),
    }


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3), st.booleans()), min_size=1, max_size=8), st.randoms())
def test_order_splitting_repeats_and_circles_change_nothing(fleet_id, shapes, rng):
    records = [
        agent(n, f"role {n}", parent, tokens=tokens) if is_agent else record(n, parent, tokens)
        for n, (parent, tokens, is_agent) in enumerate(shapes, 1)
    ]

    def after(batches):
        with transaction.atomic():
            for batch in batches:
                write_spans(fleet_id, batch)
            trace = summary(fleet_id)
            spans = set(Span.objects.values_list("span_id", "role", "counted"))
            state = trace.span_count, trace.usage, trace.calls, by_role(), spans
            transaction.set_rollback(True)
        return state

    assert after([[each] for each in rng.sample(records * 2, len(records) * 2)]) == after([records])


@pytest.mark.django_db(transaction=True)
def test_concurrent_batches_count_each_call_once(fleet_id):
    def send(seed):
        records = [
            record(n, n - 1, tokens=10, trace_id=f"{trace:032x}", model=f"model {trace}")
            for trace in range(1, 9)
            for n in range(1, 6)
        ]
        random.Random(seed).shuffle(records)
        try:
            for start in range(0, 40, 8):
                write_spans(fleet_id, records[start : start + 8])
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(send, range(6)))
    assert list(Trace.objects.values_list("span_count", "fresh_input")) == [(5, 10)] * 8
    assert sum(hour.usage.input for hour in HourlyUsage.objects.all()) == 80
