import uuid

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy

from apps.accounts.models import User
from apps.approvals.models import Approval
from apps.core import clock
from apps.fleets.models import Fleet, Role, RoleVersion
from apps.outbox.models import Message
from apps.runs.models import Run


class Incident(models.Model):
    """One cause, from when it first showed until it has gone. People are notified once for each due time."""

    class Kind(models.TextChoices):
        OUTCOME = "outcome", gettext_lazy("Outcome")
        QUIET = "quiet", gettext_lazy("Nothing to report")
        RUN = "run", gettext_lazy("Failed run")
        APPROVAL = "approval", gettext_lazy("Approval")
        BUDGET = "budget", gettext_lazy("Budget")
        SCORE = "score", gettext_lazy("Score")

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="incidents", db_index=False)
    cause = models.CharField(max_length=255)

    # As it last showed
    kind = models.CharField(max_length=10, choices=Kind)
    title = models.TextField()
    text = models.TextField()  # plain text, a paragraph on each line
    link = models.TextField()  # a path in fleetdash
    role = models.ForeignKey(Role, models.CASCADE, null=True, related_name="+")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    times = models.PositiveIntegerField(default=1)
    last_seen_at = models.DateTimeField(default=clock.now)

    created_at = models.DateTimeField(default=clock.now)
    closed_at = models.DateTimeField(null=True)
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.CharField(max_length=254, blank=True)
    acknowledged_by_account = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    escalate_at = models.DateTimeField(null=True)  # none once nobody else is to be notified
    reminders = models.PositiveIntegerField(default=0)  # how often people were notified anew
    messages = models.ManyToManyField(Message, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cause"], condition=Q(closed_at=None), name="one_open_incident_a_cause")
        ]
        indexes = [
            models.Index(fields=["fleet", "created_at"], name="incident_by_fleet"),
            models.Index(fields=["cause", "created_at"], name="incident_by_cause"),
            models.Index(fields=["fleet", "acknowledged_at"], condition=Q(closed_at=None), name="incident_open"),
            models.Index(fields=["escalate_at"], condition=Q(closed_at=None), name="incident_to_escalate"),
        ]

    def __str__(self) -> str:
        return self.title


class Symptom(models.Model):
    """A failed run, a missed outcome or the like. It belongs to one incident for good, so it never alerts twice."""

    key = models.CharField(max_length=255, unique=True)
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="symptoms")
    at = models.DateTimeField(default=clock.now)
    cleared = models.BooleanField(default=False)

    # What has to recover for it to clear
    outcome = models.CharField(max_length=64, blank=True)
    role = models.ForeignKey(Role, models.CASCADE, null=True, related_name="+")
    approval = models.OneToOneField(Approval, models.CASCADE, null=True, related_name="symptom")
    good_version = models.ForeignKey(RoleVersion, models.CASCADE, null=True, related_name="+")

    class Meta:
        indexes = [
            models.Index(fields=["incident"], condition=Q(cleared=False), name="symptom_not_cleared"),
            models.Index(fields=["outcome"], condition=Q(cleared=False), name="symptom_of_outcome"),
            models.Index(fields=["role", "good_version"], condition=Q(cleared=False), name="symptom_of_role"),
            models.Index(
                fields=["approval"], condition=Q(cleared=False, approval__isnull=False), name="symptom_of_approval"
            ),
        ]


class Notice(models.Model):
    """That a person was notified of an incident, and in which capacity."""

    class Capacity(models.TextChoices):
        OWNER = "owner", gettext_lazy("owner")
        BACKUP = "backup", gettext_lazy("backup owner")
        ROLE_OWNER = "role_owner", gettext_lazy("role owner")
        APPROVER = "approver", gettext_lazy("approver")
        ADMINISTRATOR = "administrator", gettext_lazy("administrator")

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="notices", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="notices")
    capacity = models.CharField(max_length=13, choices=Capacity)
    at = models.DateTimeField(default=clock.now)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["incident", "user"], name="each_person_is_told_once")]


class Watch(models.Model):
    """When a fleet was last reviewed and when it next needs it, so that an idle fleet costs nothing."""

    fleet = models.OneToOneField(Fleet, models.CASCADE, primary_key=True, related_name="watch")
    revision = models.PositiveIntegerField()
    reviewed_at = models.DateTimeField()
    next_at = models.DateTimeField(null=True)
