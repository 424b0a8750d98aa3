"""What follows once a trace's runs are stored: their evidence, and then the follow-up that any run has."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from uuid import UUID

from django.db.models import QuerySet

from apps.background import tasks
from apps.engine.endings import FOLLOW_UP_TASK
from apps.fleets.models import Fleet
from apps.observed.handoffs import Receipt
from apps.observed.models import Observation
from apps.runs import faults
from apps.runs.models import Run, ToolCall
from apps.runs.states import Status, Trigger
from apps.traces.store.sql import chunks


def settle(fleet: Fleet, trace_id: str, lock: Callable[[], AbstractContextManager[object]]) -> None:
    of_the_trace = fleet.runs.filter(trace_id=trace_id, trigger=Trigger.OBSERVED)
    unsettled = set(of_the_trace.filter(observation__settled=False).values_list("id", flat=True))
    if not unsettled:
        return
    # A sub-agent before its caller, and a producer before its consumer.
    runs = list(of_the_trace.defer("input", "output").order_by("ended_at", "-created_at"))
    recounted = _count_errors(runs, of_the_trace)
    due = [run for run in runs if run.id in unsettled]
    with lock():
        Run.objects.bulk_update(recounted, ["unrecovered", "broken_input"])
        for ids in chunks([run.id for run in due]):
            Run.objects.filter(pk__in=ids).update(followed_up=False, follow_up_tries=0, evidence=None)
            Observation.objects.filter(run__in=ids).update(settled=True)
        for run in due:
            tasks.enqueue(FOLLOW_UP_TASK, run.id)


def _count_errors(runs: list[Run], of_the_trace: QuerySet[Run]) -> list[Run]:
    """Returns the runs whose `unrecovered` or `broken_input` it changed."""
    with_failures = of_the_trace.filter(calls__state=ToolCall.State.ERROR)
    counts = Counter(call.run_id for call in faults.unrecovered(ToolCall.objects.filter(run__in=with_failures)))
    by_start = sorted(runs, key=lambda run: run.created_at)
    for run in reversed(by_start):
        if run.parent_id and run.status == Status.SUCCEEDED:
            counts[run.parent_id] += counts[run.id]

    receipts = Receipt.objects.filter(run__in=of_the_trace).exclude(handoff__producer_run__in=of_the_trace)
    flawed = receipts.exclude(handoff__producer_run__unrecovered=0, handoff__producer_run__broken_input=False)
    broken, troubled, changed = set(flawed.values_list("run", flat=True)), set[UUID](), []
    for run in by_start:
        is_broken = run.id in broken or not troubled.isdisjoint(map(UUID, run.predecessor_ids))
        if is_broken or counts[run.id] or run.status != Status.SUCCEEDED:
            troubled.add(run.id)
        if (run.unrecovered, run.broken_input) != (counts[run.id], is_broken):
            run.unrecovered, run.broken_input = counts[run.id], is_broken
            changed.append(run)
    return changed
