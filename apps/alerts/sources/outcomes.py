"""An outcome that is missing, late or empty, or that is there with a fault that raised no error."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import NamedTuple

from django.db.models import Q
from django.urls import reverse

from apps.alerts import incidents
from apps.alerts.incidents import Finding
from apps.alerts.models import Incident, Symptom
from apps.alerts.sources import failures
from apps.approvals.models import Approval
from apps.core import clock, cron
from apps.core.errors import NotFound
from apps.core.text import digest
from apps.diagnosis import outcomes, topology
from apps.diagnosis.assessment import Assessment, State, Verdict
from apps.diagnosis.causes import Cause
from apps.diagnosis.expectations import Expectation
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.outbox.models import Message
from apps.runs.models import Run
from apps.runs.states import Status, Trigger

GRACE = timedelta(seconds=5)  # for the scheduler to start or release what is due at the same moment


def update_after_run(run: Run, *, reviewed: bool = False) -> None:
    """Judges the run's own chain, which need not be the newest, for each outcome that it has settled."""
    fleet = run.fleet
    if run.is_observed:
        _update_after_observed_run(run)
        return
    if run.is_trial or run.parent_id or not fleet.spec.outcomes:
        return
    runs = fleet.runs.filter(trace_id=run.trace_id).order_by("created_at")
    chain = runs.values("id", "role__name", "trigger", "ended_at")  # read once, and only if it is needed
    may_be_found_bad = reviewed or run.cause or run.unrecovered or run.broken_input
    for expectation in Expectation.of_fleet(fleet):
        if expectation.applies_to(run) and expectation.is_met_by(run) and not may_be_found_bad:
            _clear(fleet, Q(outcome=expectation.outcome))
            continue
        if expectation.role == run.role.name and not expectation.applies_to(run):
            continue
        roles = topology.leading_to(fleet.spec, expectation.role)
        if run.branch and not reviewed and _leaves_it_to_another(run, roles):
            continue
        on_the_way = [row for row in chain if row["role__name"] in roles]
        start = next((row for row in on_the_way if row["trigger"] != Trigger.HANDOFF), None)
        if start and all(row["ended_at"] for row in on_the_way):
            with suppress(NotFound):  # it began with a question to the outcome's role
                _report_or_clear(outcomes.of_chain(fleet, expectation, start["id"]), after=run)


def _leaves_it_to_another(branch: Run, roles: set[str]) -> bool:
    """Judging reads the whole chain, so of a thousand branches only the last one does."""
    if branch.role.name not in roles:
        return True
    others = branch.fleet.runs.filter(followed_up=False, trace_id=branch.trace_id, role__name__in=roles, parent=None)
    return others.exclude(id=branch.id).exists()


def _update_after_observed_run(run: Run) -> None:
    """Its trace's runs are stored together, so the last of them to be followed up judges the chain for all."""
    fleet = run.fleet
    waiting = fleet.runs.filter(trace_id=run.trace_id, trigger=Trigger.OBSERVED, followed_up=False)
    if not failures.is_alarming(run) and waiting.exclude(pk=run.pk).exists():
        return
    for expectation in Expectation.of_fleet(fleet):
        assessment = outcomes.holding(run, expectation) if fleet.spec.is_observed(expectation.role) else None
        if assessment is None or assessment.at is None:
            continue
        good = expectation.last_good(fleet, clock.now())
        is_superseded = good is not None and good.created_at > assessment.at
        if not (is_superseded and failures.is_old_news(assessment.at)):
            _report_or_clear(assessment)
        if is_superseded:
            _report_or_clear(outcomes.newest(fleet, expectation))


def update_after_review(run: Run) -> None:
    """For a grade or a rating that came after the run's end."""
    update_after_run(run.fleet.runs.get(id=run.root_id), reviewed=True)


def reopen_incidents(fleet: Fleet) -> None:
    """For a dismissal that was taken back. Only an outcome's newest answer is still worth an alert."""
    for assessment in outcomes.current(fleet):
        if found_bad := _found_bad(assessment):
            incidents.reopen(_finding_of_a_bad_answer(assessment, found_bad))


def update_incidents(fleet: Fleet) -> None:
    """For what no run's end announces: a due time that passes, or a start that was skipped."""
    _clear(fleet, ~Q(outcome__in=["", *fleet.spec.outcomes]))
    for assessment in outcomes.current(fleet):
        _report_or_clear(assessment)


def next_review(fleet: Fleet) -> datetime | None:
    expectations, since = Expectation.of_fleet(fleet), clock.now() - GRACE
    if not expectations:
        return None
    roles = {role for expectation in expectations for role in topology.leading_to(fleet.spec, expectation.role)}
    lines = [expectation.due for expectation in expectations]
    lines += [trigger.cron for role in roles for trigger in fleet.spec.roles[role].triggers]
    moments = [cron.next_tick(line, fleet.zone, since) for line in lines if line]
    held = fleet.handoffs.filter(status=Handoff.Status.HELD, release_at__gt=since)  # it may be rejected then
    moments += filter(None, held.order_by("release_at").values_list("release_at", flat=True)[:1])
    return min(moments) + GRACE if moments else None


def _report_or_clear(assessment: Assessment, *, after: Run | None = None) -> None:
    fleet, this_outcome = assessment.lineage.fleet, Q(outcome=assessment.name)
    if found_bad := _found_bad(assessment):
        finding = _finding_of_a_bad_answer(assessment, found_bad)
        _clear(fleet, _replaced_by(finding))
        if not _leave_to_its_approval(assessment.run, finding, after):
            incidents.report(fleet, finding)
    elif assessment.state in (State.GOOD, State.DEGRADED) or assessment.saved_baselines:
        _clear(fleet, this_outcome & Q(at__lte=assessment.at))
    elif assessment.state == State.NONE:  # its due time was taken away
        _clear(fleet, this_outcome)
    elif assessment.state != State.PENDING and not _was_called_off(assessment):
        finding = _finding(assessment)
        if finding.kind == Incident.Kind.QUIET:  # everything worked this time
            _clear(fleet, _replaced_by(finding))
        if _leave_to_its_approval(assessment.run, finding, after):
            return
        incidents.report(fleet, finding)
        if finding.kind == Incident.Kind.OUTCOME and (period := _missed_period(assessment)):
            incidents.report_missed(finding, period.end, due_before=period.start)


def _replaced_by(finding: Finding) -> Q:
    """What was wrong with the outcome before, for other causes."""
    own = finding.symptom
    return Q(outcome=own.outcome, at__lte=own.at) & ~Q(incident__cause=finding.cause) & ~Q(key=own.key)


def _leave_to_its_approval(run: Run | None, finding: Finding, after: Run | None) -> bool:
    """A held answer has one alert: its approval's, which names the fault and leads to the decision."""
    if run is None or not _may_be_held(run):
        return False
    if not run.followed_up and run != after:  # its own follow-up holds it, and then judges it
        return True
    asked = run.approvals.filter(kind=Approval.Kind.DELIVERY, status=Approval.Status.PENDING).order_by("created_at")
    alerted = list(asked.values_list("symptom__incident", flat=True))
    if alerted and alerted[0]:
        return incidents.join(alerted[0], finding.symptom)
    return bool(alerted) or run.messages.filter(status=Message.Status.CHECKING).exists()  # its alert is to come


def _may_be_held(run: Run) -> bool:
    spec, destinations = run.fleet.spec, run.role_version.spec.deliver
    if run.status != Status.SUCCEEDED or not (destinations or run.reply_to):
        return False
    is_on_hold = any(outcome.hold and outcome.role == run.role.name for outcome in spec.outcomes.values())
    return is_on_hold or spec.guard == "ask" or any(to.approval for to in destinations)


def _clear(fleet: Fleet, which: Q) -> None:
    if incidents.clear(fleet, which):
        failures.describe_what_is_left(fleet)


def _found_bad(assessment: Assessment) -> Cause | None:
    causes = assessment.causes if assessment.state == State.DEGRADED else []
    return next((cause for cause in causes if cause.is_unannounced), None)


def _finding_of_a_bad_answer(assessment: Assessment, cause: Cause) -> Finding:
    """It is news of its own, also where the same chain was late before, or a bad rating was once taken back."""
    finding = _finding(assessment)
    finding.symptom.key = f"bad:{digest(finding.symptom.key, cause.code, str(cause.at))}"
    return replace(finding, related=[])


class _Period(NamedTuple):
    start: datetime
    end: datetime


def _missed_period(assessment: Assessment) -> _Period | None:
    """Up to the due time that it misses. A schedule without a due time misses each day at most once."""
    due, zone = assessment.lineage.expectation.due, assessment.lineage.fleet.zone
    scheduled_at = _scheduled_at(assessment)
    if due:
        end = cron.previous_tick(due, zone, clock.now())
        if scheduled_at and scheduled_at > end:  # it cannot be there by the coming one
            end = cron.next_tick(due, zone, scheduled_at)
        return _Period(cron.previous_tick(due, zone, end), end)
    if scheduled_at:
        midnight = datetime.combine(scheduled_at.astimezone(zone).date(), time.min, zone)
        return _Period(midnight, midnight + timedelta(days=1))
    return None


def _scheduled_at(assessment: Assessment) -> datetime | None:
    if start := assessment.start:
        return start.triggered_at if start.trigger == Trigger.CRON else None
    return next((skip.due_at for skip in assessment.lineage.skips if skip.due_at), None)


def _was_called_off(assessment: Assessment) -> bool:
    """Whether a person cancelled it, and no schedule or due time was counting on it."""
    runs = [assessment.run] if assessment.run else _own_runs(assessment)
    start, lineage = assessment.start, assessment.lineage
    if start is None or not any(run.status == Status.CANCELLED and not run.parent_id for run in runs):
        return False
    if _scheduled_at(assessment):
        return False
    period = _missed_period(assessment)
    if period is None or period.end < start.created_at:
        return True
    good = lineage.expectation.last_good(lineage.fleet, clock.now())
    return good is not None and good.created_at > period.start


def _finding(assessment: Assessment) -> Finding:
    fleet, name, start = assessment.lineage.fleet, assessment.name, assessment.start
    quiet = assessment.verdict == Verdict.NOTHING_TO_REPORT
    at = assessment.at or clock.now()
    query = {"outcome": name, "chain": str(start.id)} if start else {"outcome": name}
    key = _key_of(assessment, start) if start else _key(assessment, at.isoformat())
    title, paragraphs = failures.in_words(assessment)
    return Finding(
        kind=Incident.Kind.QUIET if quiet else Incident.Kind.OUTCOME,
        cause=failures.cause_of(assessment, otherwise=f"outcome:{name}:{assessment.verdict}"),
        symptom=Symptom(key=key, outcome=name, at=at),
        related=list(_related(assessment, at)),
        title=title,
        paragraphs=paragraphs,
        link=reverse("dashboard:why", args=[fleet.slug], query=query),
        run=assessment.run or start,
    )


def _key_of(assessment: Assessment, run: Run) -> str:
    """A late span may give a chain that ran elsewhere another first run, so that is known by its trace."""
    return _key(assessment, run.trace_id if run.is_observed else str(run.id))


def _key(assessment: Assessment, occasion: str) -> str:
    return f"outcome:{assessment.lineage.fleet.pk}:{assessment.name}:{occasion}"


def _related(assessment: Assessment, at: datetime) -> Iterator[Symptom]:
    """The failed runs that left it missing, and the approvals that make it late."""
    runs = _own_runs(assessment)
    if assessment.start and assessment.start.is_observed:  # it may have been reported before its traces were joined
        runs = [node.run for node in assessment.lineage.nodes]
        keys = {_key_of(assessment, run) for run in runs} - {_key_of(assessment, assessment.start)}
        yield from (Symptom(key=key, outcome=assessment.name, at=at) for key in sorted(keys))
    for run in runs:
        if run.status in failures.FAILED and not run.parent_id:
            yield Symptom(key=failures.key_of(run), outcome=assessment.name, at=at)
    for approval in Approval.objects.filter(run__in=runs, status=Approval.Status.PENDING, symptom__isnull=False):
        yield approval.symptom


def _own_runs(assessment: Assessment) -> list[Run]:
    """A lineage also holds runs of other chains, whose writes to memory were read or missed."""
    trace_id = assessment.start.trace_id if assessment.start else ""
    return [node.run for node in assessment.lineage.nodes if node.run.trace_id == trace_id]
