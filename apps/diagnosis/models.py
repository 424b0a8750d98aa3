import uuid

from django.db import models

from apps.core import clock
from apps.fleets.models import Fleet, Role
from apps.runs.models import Run


class Dismissal(models.Model):
    """An owner's word that a suspect is no fault: in one run, or in the role's runs from then on."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    role = models.ForeignKey(Role, models.CASCADE, related_name="dismissals")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="dismissals")  # none: from `since` on
    since = models.DateTimeField()
    code = models.CharField(max_length=20)
    topics = models.JSONField(default=list)
    by = models.CharField(max_length=254)
    at = models.DateTimeField(default=clock.now)

    def __str__(self) -> str:
        return f"{self.role}: {self.code}"

    def applies_to(self, run: Run, code: str) -> bool:
        is_meant = run.id == self.run_id if self.run_id else run.created_at >= self.since
        if run.branch and self.run:  # a suspect in many branches is shown as one
            is_meant = run.trace_id == self.run.trace_id
        return is_meant and (run.role_id, code) == (self.role_id, self.code)


class StoredVerdicts(models.Model):
    """The verdicts of one fleet's outcomes. Read them through `verdicts`, which knows whether they still hold."""

    fleet = models.OneToOneField(Fleet, models.CASCADE, primary_key=True, related_name="verdicts")
    outcomes = models.JSONField(default=list)  # as a viewer is told them, so nothing confidential is kept here
    withholds = models.BooleanField(default=False)  # others are told more
    changes = models.BigIntegerField()  # the fleet's, before they were worked out
    release = models.CharField(max_length=64)
    stored_at = models.DateTimeField()
    valid_until = models.DateTimeField()
    rests_until = models.DateTimeField()  # they are not stored again before

    class Meta:
        verbose_name_plural = "stored verdicts"

    def __str__(self) -> str:
        return str(self.fleet)
