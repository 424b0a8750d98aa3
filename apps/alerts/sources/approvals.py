"""An approval that waits for a person."""

from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.alerts import approval_posts, incidents, notifications
from apps.alerts.incidents import Finding
from apps.alerts.models import Incident, Symptom
from apps.alerts.sources import outcomes
from apps.approvals import approvers, duplicates
from apps.approvals.models import Approval
from apps.background.batches import each
from apps.core.text import as_text
from apps.diagnosis.wording import when
from apps.fleets.models import Fleet
from apps.runs.labels import Label
from apps.runs.locking import locked_fleet, run_of
from apps.runs.states import Mode

BATCH = 20


def update_incidents() -> None:
    """It runs every second and mostly finds nothing, so it selects no related rows in advance."""
    approvals, pending = Approval.objects, Approval.Status.PENDING
    each(approvals.filter(status=pending, symptom=None, run__mode=Mode.REAL).order_by("created_at")[:BATCH], _report)
    uncleared = Symptom.objects.filter(cleared=False, approval__isnull=False).exclude(approval__status=pending)
    each(approvals.filter(pk__in=uncleared.values("approval"))[:BATCH], _clear)


def reassign(fleet: Fleet) -> None:
    """After an edit, which may have named other approvers."""
    pending = fleet.approvals.filter(status=Approval.Status.PENDING).defer("input")
    each(pending if fleet.spec.approvers else pending.filter(approvers__isnull=False).distinct(), _assign)


def _report(approval: Approval) -> None:
    run, summary = approval.run, approval.summary
    lines = {
        "customer": _("Customer: {value}"),
        "cause": _("Cause: {value}"),
        "amount": _("Amount: {value}"),
        "recommendation": _("Recommendation: {value}"),
    }
    facts = [lines[key].format(value=as_text(summary[key])) for key in lines if summary.get(key) not in (None, "")]
    if Label.CONFIDENTIAL in run.labels:
        facts = [_("It is confidential. Open it to read it.")]
    expiry = _("Unless someone decides, it expires {when}.").format(when=when(approval.expires_at, approval.fleet))
    alike = duplicates.of(approval)
    title, link = _("A run of {role} waits for a decision."), reverse("dashboard:approvals", args=[approval.fleet.slug])
    if is_an_answer := approval.kind == Approval.Kind.DELIVERY:
        title, link = _("An answer of {role} waits for a decision before it is sent."), approval_posts.page_of(approval)
    finding = Finding(
        kind=Incident.Kind.APPROVAL,
        cause=f"approval:{approval.id}",
        symptom=Symptom(key=f"approval:{approval.id}", approval=approval),
        title=title.format(role=run.role),
        paragraphs=[alike.warning if alike else "", *facts, expiry],
        link=link,
        role=run.role,
        run=run,
    )
    with locked_fleet(approval.fleet) as fleet:
        if pending := fleet.approvals.filter(pk=approval.pk, status=Approval.Status.PENDING).first():
            incidents.report(fleet, finding)
            _assign(pending)
            notifications.notify_requester(fleet.runs.get(id=run.root_id))
        if is_an_answer:  # what is wrong with it has waited for this alert
            outcomes.update_after_review(run_of(fleet, run.id))


def _assign(approval: Approval) -> None:
    people = approvers.assign(approval)
    if people and (incident := Incident.objects.filter(symptoms__approval=approval).first()):
        notifications.notify_approvers(incident, approval, people)


def _clear(approval: Approval) -> None:
    with locked_fleet(approval.fleet) as fleet:
        incidents.clear(fleet, Q(approval=approval))
        approval_posts.show_decision(approval)
        if approval.kind == Approval.Kind.HANDOFF:  # a hand-off that is refused ends its chain, and no run with it
            outcomes.update_after_run(fleet.runs.get(id=approval.run.root_id))
        elif approval.kind == Approval.Kind.DELIVERY:  # from now on the incident is about what is wrong with it
            outcomes.update_after_review(run_of(fleet, approval.run_id))
