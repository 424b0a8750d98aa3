"""What follows once a trace's runs are stored: their evidence, and then the follow-up that any run has."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from apps.background import tasks
from apps.engine.endings import FOLLOW_UP_TASK
from apps.evidence.gathering import gather
from apps.evidence.work import MAX_EARLIER_RUNS
from apps.fleets.models import Fleet
from apps.observed.models import Observation
from apps.runs.models import Run
from apps.traces.store.sql import chunks

Lock = Callable[[], AbstractContextManager[object]]


def settle(fleet: Fleet, trace_id: str, lock: Lock, queue: Callable[[set[str]], None]) -> None:
    """`queue` is given the other traces that need a pass because of this one."""
    unsettled = fleet.runs.filter(trace_id=trace_id, observation__settled=False)
    # A sub-agent before its caller, and a producer before its consumer.
    due = list(unsettled.order_by("ended_at", "-created_at").values_list("id", flat=True))
    newest_of_each_role: dict[int, Run] = {}
    for run_id in due:
        run = fleet.runs.select_related("role", "role_version").get(pk=run_id)
        evidence = gather(run).model_dump(mode="json", exclude_defaults=True)
        if run.evidence is None:
            newest_of_each_role[run.role_id] = run
        if evidence != run.evidence:
            with lock():
                run.change(evidence=evidence)
    if not due:
        return
    with lock():
        for ids in chunks(due):
            Run.objects.filter(pk__in=ids).update(followed_up=False, follow_up_tries=0)
            Observation.objects.filter(run__in=ids).update(settled=True)
        for run_id in due:
            tasks.enqueue(FOLLOW_UP_TASK, run_id)
        queue({trace for run in newest_of_each_role.values() for trace in _unsettle_those_after(run)})


def _unsettle_those_after(run: Run) -> set[str]:
    """A run's evidence goes by what is usual for its role, and this one came too late to be part of that."""
    later = Run.objects.filter(role=run.role_id, created_at__gt=run.created_at, payloads_expired=False)
    found = dict(
        later.exclude(trace_id=run.trace_id).order_by("created_at").values_list("id", "trace_id")[:MAX_EARLIER_RUNS]
    )
    Observation.objects.filter(run__in=found).update(settled=False)
    return set(found.values())
