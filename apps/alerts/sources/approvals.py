"""An approval that waits for a person."""

from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.alerts import incidents, notifications
from apps.alerts.incidents import Finding
from apps.alerts.models import Incident, Symptom
from apps.alerts.sources import outcomes
from apps.approvals.models import Approval
from apps.background.batches import each
from apps.core.text import as_text
from apps.diagnosis.wording import when
from apps.runs.locking import locked_fleet
from apps.runs.states import Mode

BATCH = 20


def update_incidents() -> None:
    """It runs every second and mostly finds nothing, so it selects no related rows in advance."""
    approvals, pending = Approval.objects, Approval.Status.PENDING
    each(approvals.filter(status=pending, symptom=None, run__mode=Mode.REAL).order_by("created_at")[:BATCH], _report)
    uncleared = Symptom.objects.filter(cleared=False, approval__isnull=False).exclude(approval__status=pending)
    each(approvals.filter(pk__in=uncleared.values("approval"))[:BATCH], _clear)


def _report(approval: Approval) -> None:
    run, summary = approval.run, approval.summary
    lines = {
        "customer": _("Customer: {value}"),
        "cause": _("Cause: {value}"),
        "amount": _("Amount: {value}"),
        "recommendation": _("Recommendation: {value}"),
    }
    facts = [lines[key].format(value=as_text(summary[key])) for key in lines if summary.get(key) not in (None, "")]
    expiry = _("Unless someone decides, it expires {when}.").format(when=when(approval.expires_at, approval.fleet))
    finding = Finding(
        kind=Incident.Kind.APPROVAL,
        cause=f"approval:{approval.id}",
        symptom=Symptom(key=f"approval:{approval.id}", approval=approval),
        title=_("A run of {role} waits for a decision.").format(role=run.role),
        paragraphs=[*facts, expiry],
        link=reverse("dashboard:approvals", args=[approval.fleet.slug]),
        role=run.role,
        run=run,
    )
    with locked_fleet(approval.fleet) as fleet:
        if fleet.approvals.filter(pk=approval.pk, status=Approval.Status.PENDING).exists():
            incidents.report(fleet, finding)
            notifications.notify_requester(fleet.runs.get(id=run.root_id))


def _clear(approval: Approval) -> None:
    with locked_fleet(approval.fleet) as fleet:
        incidents.clear(fleet, Q(approval=approval))
        if approval.kind == Approval.Kind.HANDOFF:  # a hand-off that is refused ends its chain, and no run with it
            outcomes.update_after_run(fleet.runs.get(id=approval.run.root_id))
