"""An owner sets a suspect aside, and may take that back."""

from django.utils.translation import gettext as _

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.errors import Conflict
from apps.diagnosis import branches, outcomes, stored
from apps.diagnosis.models import Dismissal
from apps.diagnosis.rules import find_all
from apps.runs.locking import assert_locked
from apps.runs.models import Run


def dismiss(run: Run, code: str, *, from_now_on: bool, actor: Actor) -> None:
    """`run` is the one that the cause is laid at. To do it twice changes nothing."""
    assert_locked(run.fleet_id)
    topics = sorted(_topics(run, code))
    scope = {"role": run.role, "run": None if from_now_on else run, "code": code}
    if not any(it.topics == topics and it.since <= run.created_at for it in Dismissal.objects.filter(**scope)):
        since = run.triggered_at if run.branch else run.created_at  # so that it covers the other branches
        dismissal = Dismissal.objects.create(**scope, since=since, topics=topics, by=actor.name)
        note = _("from now on") if from_now_on else _("run {id}").format(id=run.short_id)
        audit.record(actor, "cause.dismiss", fleet=run.fleet.slug, subject=str(dismissal), note=note)


def restore(run: Run, code: str, *, actor: Actor) -> None:
    """Takes back whatever dismisses this cause, for later runs too."""
    assert_locked(run.fleet_id)
    topics = _topics(run, code)
    for dismissal in run.role.dismissals.all():
        if dismissal.applies_to(run, code) and not topics.isdisjoint(dismissal.topics):
            audit.record(actor, "cause.restore", fleet=run.fleet.slug, subject=str(dismissal))
            dismissal.delete()


def _topics(run: Run, code: str) -> set[str]:
    # An edit is a suspect only for what became of the chain's answer.
    found = [*find_all(stored.whole_chain(run)), *find_all(outcomes.of_trace(run.fleet, run.id).lineage)]
    alike = (cause for cause in found if cause.run and (cause.run == run or branches.are_alike(cause.run, run)))
    causes = [cause for cause in alike if cause.code == code]
    if not causes:
        raise Conflict(_("Why lays no such cause at run {id}.").format(id=run.short_id))
    if not any(cause.suspect for cause in causes):
        raise Conflict(_("The records prove this cause, so it cannot be dismissed."))
    return {topic for cause in causes if cause.suspect for topic in cause.topics}
