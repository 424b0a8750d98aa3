"""A score that fell after an edit, by more than chance would explain."""

from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.alerts import incidents
from apps.alerts.incidents import Finding
from apps.alerts.models import Incident, Symptom
from apps.evals import drops
from apps.evals.models import Grade
from apps.evals.tally import GRADED
from apps.fleets.models import Fleet, Role, RoleVersion
from apps.runs.models import Run


def update_after_run(run: Run) -> None:
    """Only a failed check can make a drop clear. Reading the grades after every other run would find nothing."""
    if run.is_trial or run.role_version.number < 2 or not run.role_version.spec.evals:
        return
    if run.grades.filter(status=Grade.Status.FAILED).exists() or _uncleared_drop(run.fleet, run.role):
        _report_or_clear(run.fleet, run.role)


def update_incidents(fleet: Fleet) -> None:
    """For judges' verdicts, which come after the run, and for edits that undo a drop."""
    for role in fleet.roles.filter(archived=False, current__number__gt=1).select_related("current"):
        _report_or_clear(fleet, role)


def _report_or_clear(fleet: Fleet, role: Role) -> None:
    version = role.current
    assert version
    if uncleared := _uncleared_drop(fleet, role):
        if uncleared.good_version and not _has_recovered(uncleared.good_version, version):
            return
        incidents.clear(fleet, Q(pk=uncleared.pk))
    drop = drops.drop_after_edit(role)
    # Once the sample is full it moves on from the edit, and a bad stretch in it is no longer the edit's doing.
    if drop and drop.is_clear and drop.after.runs < drops.MAX_RUNS:
        note = _("The edit's note: {note}").format(note=version.note) if version.note else ""
        fix = _("What to do: Compare the versions. If the edit is to blame, restore version {number}.")
        finding = Finding(
            kind=Incident.Kind.SCORE,
            cause=f"score:{role.pk}",
            symptom=Symptom(key=f"score:{version.pk}", role=role, good_version=drop.before_version),
            title=drop.headline,
            paragraphs=[drop.sentence, note, fix.format(number=drop.before_version.number)],
            link=reverse("dashboard:role", args=[fleet.slug, role.name]),
            role=role,
        )
        incidents.report(fleet, finding)


def _uncleared_drop(fleet: Fleet, role: Role) -> Symptom | None:
    return incidents.uncleared(fleet).filter(role=role, good_version__isnull=False).order_by("good_version").first()


def _has_recovered(good: RoleVersion, current: RoleVersion) -> bool:
    """Another edit proves nothing until it has been graded, unless it restores the good version."""
    shared = drops.shared_evals(good, current)
    if current.definition == good.definition or not shared:
        return True
    graded = (
        current.grades.filter(trial=False, scored=True, status__in=GRADED, name__in=shared).values("name").distinct()
    )
    waits_for = good.grades.filter(trial=False, scored=True, status__in=GRADED, name__in=shared).exclude(
        name__in=graded
    )
    return not waits_for.exists() and drops.between(good, current) is None
