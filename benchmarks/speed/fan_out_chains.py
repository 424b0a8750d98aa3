"""Runs one chain for each length of list in this process, and prints what its parts cost as JSON."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection

from apps.diagnosis import explain
from apps.engine import admission, claims
from apps.engine.execution import execute
from apps.followup import ended_runs
from apps.runs.models import Run
from benchmarks.speed.orm_turns import processor_seconds
from tests.support.crew import Crew


def one_chain(items: int) -> dict[str, list[float]]:
    costs: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0])

    @contextmanager
    def charged_to(step: str) -> Iterator[None]:
        def count(run_it: Callable[..., Any], *arguments: Any) -> Any:
            costs[step][0] += 1
            return run_it(*arguments)

        began = processor_seconds()
        with connection.execute_wrapper(count):
            yield
        costs[step][1] += processor_seconds() - began

    crew = Crew("bench")
    first, fleet = crew.start("intake", str(items)), crew.fleet
    while admitted := admission.decide(fleet).admitted:
        with charged_to("runs"):
            lease = claims.claim(admitted[0].run_id, "bench")
            assert lease
            execute(lease)
        with charged_to("follow-up"):
            ended_runs.follow_up(lease.run.id)
    with charged_to("Why"):
        explain.explain_outcome(fleet, "digest")
    assert Run.objects.filter(trace_id=first.trace_id, followed_up=True, follow_up_errors={}).count() == items + 2
    return costs


def main(*lengths: int) -> None:
    one_chain(10)  # to warm up
    print(json.dumps([one_chain(items) for items in lengths]))
