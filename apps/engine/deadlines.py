"""A run's time. It starts with the run, and stands still while a person is asked or has paused it."""

from datetime import datetime

from apps.core import clock
from apps.runs.models import Run
from apps.runs.states import PAUSED, UNFINISHED, Reason

_STANDING_STILL = (Reason.PERSON, *PAUSED)


def first_deadline(run: Run) -> datetime:
    """A sub-agent gets the lesser of its own timeout and what its caller has left."""
    now = clock.now()
    deadline = now + run.role_version.spec.timeout
    if run.parent_id:
        callers_deadline, time_left = Run.objects.values_list("deadline", "time_left").get(id=run.parent_id)
        if time_left is not None:
            callers_deadline = now + time_left
        deadline = min(deadline, callers_deadline or deadline)
    return deadline


def stop_or_start_clocks(run: Run) -> None:
    """Brings the clocks of the run's delegation tree in line with who is waiting: callers wait with their sub-agent."""
    fields = ("wait_reason", "ancestor_ids", "deadline", "time_left")
    tree = list(Run.objects.filter(root_id=run.root_id, status__in=UNFINISHED).only(*fields))
    stopped = {run_id for member in tree if member.wait_reason in _STANDING_STILL for run_id in member.lineage_ids}
    now = clock.now()
    for member in tree:
        if str(member.id) in stopped and member.deadline:
            member.change(deadline=None, time_left=member.deadline - now)
        elif str(member.id) not in stopped and member.time_left is not None:
            member.change(deadline=now + member.time_left, time_left=None)
