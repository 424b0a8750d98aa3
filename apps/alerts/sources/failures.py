"""A run that failed, timed out, went over budget or was turned away."""

from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.alerts import incidents
from apps.alerts.incidents import Finding
from apps.alerts.models import Incident, Symptom
from apps.confidential import readers
from apps.core import clock
from apps.diagnosis import outcomes
from apps.diagnosis.assessment import Assessment
from apps.diagnosis.explain import explain
from apps.diagnosis.records import Records
from apps.fleets.models import Fleet
from apps.runs.models import Run
from apps.runs.states import Mode, Status

FAILED = (Status.FAILED, Status.TIMED_OUT, Status.OVER_BUDGET, Status.TURNED_AWAY)
OLD_NEWS = timedelta(minutes=1)


def update_after_run(run: Run) -> None:
    """A sub-agent's failure is its caller's to recover from. If the caller cannot, the caller fails."""
    if run.is_trial or run.parent_id:
        return
    if run.status == Status.SUCCEEDED:
        incidents.clear(run.fleet, Q(role=run.role, good_version=None) & _made_good_by(run))
    elif run.is_observed:
        _update_after_observed_failure(run)
    elif is_alarming(run) and not incidents.is_known(key_of(run)):
        incidents.report(run.fleet, _finding(run))


def is_alarming(run: Run) -> bool:
    return run.status in FAILED and not (run.parent_id or run.replaced or run.role.archived)


def is_old_news(moment: datetime) -> bool:
    """Spans may come late, or a role be declared long after them. Trouble that has passed since alerts nobody."""
    return moment < clock.now() - OLD_NEWS


def _update_after_observed_failure(run: Run) -> None:
    ended_at = run.ended_at or run.created_at
    recovered = run.role.runs.filter(created_at__gte=ended_at, parent=None, status=Status.SUCCEEDED).exists()
    if not is_alarming(run) or (recovered and is_old_news(ended_at)):
        return
    if incidents.is_known(key_of(run)):  # a late span may show more of the cause
        incidents.correct(_finding(run))
    else:
        incidents.report(run.fleet, _finding(run))
    if recovered:
        update_incidents(run.fleet)


def _finding(run: Run) -> Finding:
    assessment = outcomes.of_run(run, Records.around(run))
    title, paragraphs = in_words(assessment)
    if not assessment.causes:
        title = _("A run of {role} did not succeed.").format(role=run.role)
        with readers.for_outsiders(run.fleet):
            paragraphs.append(_("Its error: {error}").format(error=run.error))
    return Finding(
        kind=Incident.Kind.RUN,
        cause=cause_of(assessment, otherwise=f"{run.role}:{run.fault or run.status}"),
        symptom=Symptom(key=key_of(run), role=run.role, at=run.ended_at or run.created_at),
        title=title,
        paragraphs=paragraphs,
        link=reverse("dashboard:run_why", args=[run.id]),
        role=run.role,
        run=run,
    )


def _made_good_by(run: Run) -> Q:
    """One item's success says nothing about another item of the same list."""
    if not run.branch:
        return Q(at__lte=run.started_at)
    attempt, keys = run, []
    while attempt.retry_of:
        attempt = attempt.retry_of
        keys.append(key_of(attempt))
    return Q(at__lte=run.triggered_at) | Q(key__in=keys)


def update_incidents(fleet: Fleet) -> None:
    """Also for a failure that was followed up only after the success that came next."""
    later = fleet.runs.filter(role=OuterRef("role"), created_at__gte=OuterRef("at"), mode=Mode.REAL, parent=None)
    recovered = Q(Exists(later.filter(status=Status.SUCCEEDED, branch="")), good_version=None)
    incidents.clear(fleet, recovered | Q(role__archived=True))


def describe_what_is_left(fleet: Fleet) -> None:
    """An incident that only a failed run keeps open must no longer say that its outcome is missing."""
    of_an_outcome = Symptom.objects.filter(incident=OuterRef("pk"), cleared=False).exclude(outcome="")
    for incident in fleet.incidents.filter(~Exists(of_an_outcome), kind=Incident.Kind.OUTCOME, closed_at=None):
        symptom = incident.symptoms.filter(cleared=False, key__startswith="run:").order_by("at").last()
        if symptom and (run := fleet.runs.filter(id=symptom.key.removeprefix("run:")).first()):
            incidents.update_description(incident, _finding(run))


def key_of(run: Run) -> str:
    return f"run:{run.id}"


def cause_of(assessment: Assessment, *, otherwise: str) -> str:
    """The root cause and where it arose, so that everything downstream of it is one incident."""
    root = next(iter(assessment.causes), None)
    return f"fault:{assessment.lineage.fleet.pk}:{f'{root.role}:{root.code}' if root else otherwise}"


def in_words(assessment: Assessment) -> tuple[str, list[str]]:
    """A title, and enough to act on without opening the link, unless that is confidential."""
    with readers.for_outsiders(assessment.lineage.fleet):
        if not assessment.causes or assessment.is_withheld:
            return assessment.headline, [explain(assessment).summary]  # it adds what was ruled out
        root = assessment.causes[0]
        return assessment.headline, [assessment.summary, root.detail, _("What to do: {fix}").format(fix=root.fix)]
