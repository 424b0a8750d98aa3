"""An outcome that is missing, late or empty."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from urllib.parse import urlencode

from django.db.models import Q

from apps.alerts import incidents
from apps.alerts.incidents import Finding
from apps.alerts.models import Incident, Symptom
from apps.alerts.sources import failures
from apps.approvals.models import Approval
from apps.core import clock, cron
from apps.diagnosis import outcomes, routes
from apps.diagnosis.goals import Goal
from apps.diagnosis.occurrences import Occurrence, State, Verdict
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.runs.models import Run
from apps.runs.vocabulary import Status, Trigger

GRACE = timedelta(seconds=5)  # for the scheduler to start or release what is due at the same moment


def after_run(run: Run) -> None:
    """Judges the run's own chain, which need not be the newest, for each outcome that it has settled."""
    fleet = run.fleet
    if run.trial or run.parent_id or not fleet.spec.outcomes:
        return
    runs = fleet.runs.filter(trace_id=run.trace_id).order_by("created_at")
    chain = runs.values("id", "role__name", "trigger", "ended_at")  # read once, and only if it is needed
    for goal in _goals(fleet):
        if goal.role == run.role.name and goal.is_met_by(run):
            incidents.clear(fleet, Q(outcome=goal.outcome))
            continue
        roles = routes.leading_to(fleet.spec, goal.role)
        on_the_way = [member for member in chain if member["role__name"] in roles]
        start = next((member for member in on_the_way if member["trigger"] != Trigger.HANDOFF), None)
        if start and all(member["ended_at"] for member in on_the_way):
            _judge(outcomes.of_chain(fleet, goal, start["id"]))


def review(fleet: Fleet) -> None:
    """For what no run's end announces: a due time that passes, or a start that was skipped."""
    incidents.clear(fleet, ~Q(outcome__in=["", *fleet.spec.outcomes]))
    for goal in _goals(fleet):
        _judge(outcomes.newest(fleet, goal))


def next_review(fleet: Fleet) -> datetime | None:
    goals, since = _goals(fleet), clock.now() - GRACE
    if not goals:
        return None
    roles = {role for goal in goals for role in routes.leading_to(fleet.spec, goal.role)}
    lines = [goal.due for goal in goals] + [it.cron for role in roles for it in fleet.spec.roles[role].triggers]
    moments = [cron.next_tick(line, fleet.zone, since) for line in lines if line]
    held = fleet.handoffs.filter(status=Handoff.Status.HELD, release_at__gt=since)  # it may be rejected then
    moments += filter(None, held.order_by("release_at").values_list("release_at", flat=True)[:1])
    return min(moments) + GRACE if moments else None


def _goals(fleet: Fleet) -> list[Goal]:
    return [Goal.of_outcome(fleet, name) for name in fleet.spec.outcomes]


def _judge(occurrence: Occurrence) -> None:
    fleet, this_outcome = occurrence.lineage.fleet, Q(outcome=occurrence.name)
    if occurrence.state in (State.GOOD, State.DEGRADED):
        incidents.clear(fleet, this_outcome & Q(at__lte=occurrence.at))
    elif occurrence.state == State.NONE:  # its due time was taken away
        incidents.clear(fleet, this_outcome)
    elif occurrence.state != State.PENDING and not _was_cancelled(occurrence):
        finding = _finding(occurrence)
        if finding.kind == Incident.Kind.QUIET:  # everything worked this time
            earlier = Q(at__lte=occurrence.at) & ~Q(incident__cause=finding.cause)
            incidents.clear(fleet, this_outcome & earlier)
        incidents.report(fleet, finding)


def _was_cancelled(occurrence: Occurrence) -> bool:
    runs = [occurrence.run] if occurrence.run else _own_runs(occurrence)
    return any(run.status == Status.CANCELLED and not run.parent_id for run in runs)


def _finding(occurrence: Occurrence) -> Finding:
    fleet, name, start = occurrence.lineage.fleet, occurrence.name, occurrence.start
    quiet = occurrence.verdict == Verdict.NOTHING_TO_REPORT
    at = occurrence.at or clock.now()
    return Finding(
        kind=Incident.Kind.QUIET if quiet else Incident.Kind.OUTCOME,
        cause=failures.cause_of(occurrence, otherwise=f"outcome:{name}:{occurrence.verdict}"),
        symptom=Symptom(key=f"outcome:{fleet.pk}:{name}:{start.id if start else at.isoformat()}", outcome=name, at=at),
        related=list(_related(occurrence, at)),
        title=occurrence.headline,
        paragraphs=failures.diagnosis(occurrence),
        link=f"/fleets/{fleet.slug}/why/?{urlencode({'outcome': name} | ({'chain': start.id} if start else {}))}",
        run=occurrence.run or start,
    )


def _related(occurrence: Occurrence, at: datetime) -> Iterator[Symptom]:
    """The failed runs that left it missing, and the approvals that make it late."""
    runs = _own_runs(occurrence)
    for run in runs:
        if run.status in failures.FAILED and not run.parent_id:
            yield Symptom(key=failures.key_of(run), outcome=occurrence.name, at=at)
    for approval in Approval.objects.filter(run__in=runs, status=Approval.Status.PENDING, symptom__isnull=False):
        yield approval.symptom


def _own_runs(occurrence: Occurrence) -> list[Run]:
    """A lineage also holds runs of other chains, whose writes to memory were read or missed."""
    trace_id = occurrence.start.trace_id if occurrence.start else ""
    return [member.run for member in occurrence.lineage.members if member.run.trace_id == trace_id]
