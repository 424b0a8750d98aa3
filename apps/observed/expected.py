"""A sender never says that a chain is complete. This works out until when the rest of one may still arrive."""

from collections.abc import Iterator
from datetime import datetime

from apps.core import cron
from apps.fleets.models import Fleet
from apps.observed import handoffs
from apps.runs.models import Precedence, Run
from apps.runs.states import Status
from apps.traces.models import Trace


def until(fleet: Fleet, trace: Trace, runs: list[Run]) -> datetime | None:
    """None where it has ended or broken off."""
    last = max((run for run in runs if not run.parent_id), key=_end)
    if last.status != Status.SUCCEEDED or last.fault_subjects:
        return None
    moments = list(_consumers_in_other_traces(fleet, runs))
    if not trace.root_span_id:  # it ends last, and so arrives last
        roles = [fleet.spec.roles[name] for name in fleet.spec.observed_agents.values()]
        moments.append(max(_end(last), trace.ended_at) + max(role.timeout for role in roles))
    return max(moments, default=None)


def _consumers_in_other_traces(fleet: Fleet, runs: list[Run]) -> Iterator[datetime]:
    """One that is known to share its producer's trace would have come with that trace."""
    here = {run.role.name for run in runs}
    for spec in handoffs.declared(fleet):
        producers = [run for run in runs if run.role.name == spec.producer and run.status == Status.SUCCEEDED]
        if not producers or spec.optional:
            continue
        producer = producers[-1]
        shared = Precedence.objects.filter(earlier=producer.role, later__name__in=spec.consumer)
        received = handoffs.Receipt.objects.filter(handoff=handoffs.handoff_id(producer, spec))
        known = {*shared.values_list("later__name", flat=True), *received.values_list("run__role__name", flat=True)}
        for consumer in set(spec.consumer) - here - known:
            yield _end(producer) + fleet.spec.roles[consumer].timeout
            dues = (outcome.due for outcome in fleet.spec.outcomes.values() if outcome.due)
            if ticks := [cron.next_tick(due, fleet.zone, _end(producer)) for due in dues]:
                yield min(ticks)


def _end(run: Run) -> datetime:
    return run.ended_at or run.created_at
