"""An incident's life: opened by its first symptom, joined by later ones, closed when all have cleared."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.alerts import notifications
from apps.alerts.models import Incident, Symptom
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.text import clip, one_line
from apps.fleets import permissions
from apps.fleets.models import Fleet, Role
from apps.fleets.permissions import Action
from apps.privacy.secrets import mask
from apps.runs.locking import assert_locked
from apps.runs.models import Run

MAX_ALERTS_A_DAY = 3  # for one cause that comes and goes
MAX_TITLE_LENGTH = 300  # a longer one is cut
MAX_PARAGRAPH_LENGTH = 1500  # the same


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: Incident.Kind
    cause: str  # findings with the same cause are one incident
    symptom: Symptom
    related: list[Symptom] = field(default_factory=list)  # the same trouble, seen from another side
    title: str
    paragraphs: list[str]
    link: str
    role: Role | None = None
    run: Run | None = None
    for_administrators: bool = False  # they alone can fix it

    @property
    def description(self) -> dict[str, object]:
        text = "\n".join(_brief(part, MAX_PARAGRAPH_LENGTH) for part in self.paragraphs if part)
        words = {"title": _brief(self.title, MAX_TITLE_LENGTH), "text": text, "link": self.link}
        return words | {"kind": self.kind, "role": self.role, "run": self.run, "last_seen_at": self.symptom.at}


def report(fleet: Fleet, finding: Finding) -> None:
    """Records it and notifies people, unless they know of this symptom, a related one or this cause."""
    assert_locked(fleet.pk)
    if fleet.archived_at:
        return
    symptoms = [finding.symptom, *finding.related]
    seen = Symptom.objects.filter(key__in=[symptom.key for symptom in symptoms]).select_related("incident")
    known = {symptom.key: symptom for symptom in seen}
    if same := known.get(finding.symptom.key):
        if same.cleared:
            return
        incident = same.incident
        was_held = incident.kind == Incident.Kind.APPROVAL
        if same.outcome and (was_held or incident.last_seen_at <= finding.symptom.at):
            update_description(incident, finding)  # what was late may have turned out empty
    elif shared := [symptom.incident for symptom in known.values() if not symptom.cleared]:
        incident = shared[0]
        update_description(incident, finding)
    else:
        incident = _open_or_reuse(fleet, finding)
    new = [symptom for symptom in symptoms if symptom.key not in known]
    for symptom in new:
        symptom.incident = incident
    Symptom.objects.bulk_create(new, ignore_conflicts=True)


def join(incident_id: UUID, symptom: Symptom) -> bool:
    """Adds a new symptom to an incident that people know of. Gives whether it is part of that one."""
    symptom.incident_id = incident_id
    Symptom.objects.bulk_create([symptom], ignore_conflicts=True)
    return Symptom.objects.filter(key=symptom.key, incident=incident_id).exists()


def correct(finding: Finding) -> None:
    """Rewords the incident that describes this finding's run, and notifies nobody."""
    for incident in Incident.objects.filter(symptoms__key=finding.symptom.key, kind=finding.kind, run=finding.run):
        update_description(incident, finding)


def reopen(finding: Finding) -> None:
    """For a symptom that was cleared and holds after all. People know of it, so nobody is notified."""
    if symptom := Symptom.objects.filter(key=finding.symptom.key, cleared=True).select_related("incident").first():
        incident = Incident.objects.filter(cause=symptom.incident.cause, closed_at=None).first() or symptom.incident
        Symptom.objects.filter(pk=symptom.pk).update(cleared=False, incident=incident)
        Incident.objects.filter(pk=incident.pk).update(closed_at=None, **finding.description)


def report_missed(finding: Finding, due_at: datetime, *, due_before: datetime) -> None:
    """After `report`. Notifies people anew if all they know of is an earlier due time."""
    symptom = Symptom.objects.select_related("incident").get(key=finding.symptom.key)
    incident = symptom.incident
    prefix = f"due:{incident.fleet_id}:{finding.symptom.outcome}:"
    key = f"{prefix}{due_at.timestamp():.0f}"
    if symptom.cleared or is_known(key):
        return
    missed_before = incident.symptoms.filter(key__startswith=prefix).exists()
    incident.symptoms.create(key=key, outcome=finding.symptom.outcome, at=finding.symptom.at)
    if missed_before or incident.created_at < due_before:
        notifications.remind(incident)


def is_known(key: str) -> bool:
    return Symptom.objects.filter(key=key).exists()


def uncleared(fleet: Fleet) -> QuerySet[Symptom]:
    # Not a join, which SQLite would begin at the fleet's incidents and not at the role or outcome that is asked for.
    return Symptom.objects.filter(Exists(fleet.incidents.filter(pk=OuterRef("incident"))), cleared=False)


def clear(fleet: Fleet, which: Q) -> bool:
    """Gives whether there was anything to clear."""
    assert_locked(fleet.pk)
    gone = uncleared(fleet).filter(which)
    if not gone.exists():
        return False
    gone.update(cleared=True)
    left = Symptom.objects.filter(incident=OuterRef("pk"), cleared=False)
    fleet.incidents.filter(~Exists(left), closed_at=None).update(closed_at=clock.now())
    return True


def visible_to(who: permissions.Principal) -> QuerySet[Incident]:
    return Incident.objects.filter(fleet__in=permissions.visible_fleets(who))


def unread(user: User, visible_fleets: list[Fleet]) -> QuerySet[Incident]:
    """Those that they were notified of, that are still open, and that nobody has acknowledged."""
    notified = user.notices.filter(incident=OuterRef("pk"))
    return Incident.objects.filter(Exists(notified), fleet__in=visible_fleets, closed_at=None, acknowledged_at=None)


def needed_to_acknowledge(incident: Incident) -> Action:
    """It keeps the backup owner from being notified, so it is for those who can act on the incident."""
    return Action.EDIT_ROLE if incident.kind == Incident.Kind.SCORE else Action.MANAGE


def acknowledge(incident: Incident, *, actor: Actor) -> None:
    """The first acknowledgement counts, and a second changes nothing."""
    with write_transaction():
        waiting = Incident.objects.filter(pk=incident.pk, acknowledged_at=None)
        by = {"acknowledged_by": actor.name[:254], "acknowledged_by_account": actor.user}
        if waiting.update(acknowledged_at=clock.now(), escalate_at=None, **by):
            audit.record(actor, "alert.acknowledge", fleet=incident.fleet.slug, subject=incident.title)


def _open_or_reuse(fleet: Fleet, finding: Finding) -> Incident:
    same_cause = Incident.objects.filter(cause=finding.cause)
    today = list(same_cause.filter(created_at__gt=clock.now() - timedelta(days=1)).order_by("created_at"))
    if len(today) >= MAX_ALERTS_A_DAY:
        same_cause.filter(pk=today[-1].pk).update(closed_at=None)
    incident, opened = same_cause.get_or_create(
        cause=finding.cause, closed_at=None, defaults={"fleet": fleet, **finding.description}
    )
    if opened:
        approval = finding.symptom.approval
        notifications.send_alerts(incident, administrators_too=finding.for_administrators, approval=approval)
    elif incident.fleet_id == fleet.pk:  # a shared budget's incident may be another fleet's
        same_cause.filter(pk=incident.pk).update(times=F("times") + 1, **finding.description)
    return incident


def update_description(incident: Incident, finding: Finding) -> None:
    description = finding.description
    if (incident.title, incident.text) != (description["title"], description["text"]):
        Incident.objects.filter(pk=incident.pk).update(**description)


def _brief(text: str, limit: int) -> str:
    return clip(one_line(mask(text)), limit)
