"""An owner sets a suspect aside, and may take that back."""

from django.utils.translation import gettext as _

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.errors import Conflict
from apps.diagnosis import stored
from apps.diagnosis.models import Dismissal
from apps.diagnosis.rules import find_all
from apps.runs.locking import assert_locked
from apps.runs.models import Run


def dismiss(run: Run, code: str, *, from_now_on: bool, actor: Actor) -> Dismissal:
    """`run` is the one that the cause is laid at. To do it twice changes nothing."""
    assert_locked(run.fleet_id)
    causes = [cause for cause in find_all(stored.whole_chain(run)) if (cause.run, cause.code) == (run, code)]
    if not any(cause.suspect for cause in causes):
        reason = _("The records prove this cause, so it cannot be dismissed.")
        raise Conflict(reason if causes else _("Run {id} has no suspect {code}.").format(id=run.short_id, code=code))
    topics = sorted({topic for cause in causes if cause.suspect for topic in cause.topics})
    scope = {"role": run.role, "run": None if from_now_on else run, "code": code}
    known = (it for it in Dismissal.objects.filter(**scope) if it.topics == topics and it.since <= run.created_at)
    if dismissal := next(known, None):
        return dismissal
    dismissal = Dismissal.objects.create(**scope, since=run.created_at, topics=topics, by=actor.name)
    note = _("from now on") if from_now_on else _("run {id}").format(id=run.short_id)
    audit.record(actor, "cause.dismiss", fleet=run.fleet.slug, subject=str(dismissal), note=note)
    return dismissal


def restore(dismissal: Dismissal, *, actor: Actor) -> None:
    assert_locked(dismissal.role.fleet_id)
    if Dismissal.objects.filter(pk=dismissal.pk).delete()[0]:
        audit.record(actor, "cause.restore", fleet=dismissal.role.fleet.slug, subject=str(dismissal))
