import uuid

from django.db import models
from django.db.models import Q

from apps.accounts.models import User
from apps.core import clock
from apps.core.verbatim import VerbatimJSONField
from apps.fleets.models import ApiToken, Role, RoleVersion
from apps.fleets.spec import EvalSpec
from apps.runs.models import Run


class Grade(models.Model):
    """What one eval made of one run."""

    class Kind(models.TextChoices):
        CHECK = "check", "Check"
        JUDGE = "judge", "Model-judged"

    class Status(models.TextChoices):
        PENDING = "pending", "Being judged"
        PASSED = "passed", "Passed"
        FAILED = "failed", "Failed"
        UNGRADED = "ungraded", "Ungraded"

    run = models.ForeignKey(Run, models.CASCADE, related_name="grades", db_index=False)
    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=5, choices=Kind)
    status = models.CharField(max_length=8, choices=Status)
    reason = models.TextField(blank=True)  # the judge's, or why there is no grade
    scored = models.BooleanField(db_default=True)  # whether it says anything about how the role does its job
    reviewed = models.BooleanField(db_default=True)  # false while a required eval's late result awaits its follow-up

    # Copied from the run, so that a score reads this table alone.
    role_version = models.ForeignKey(RoleVersion, models.CASCADE, related_name="grades", db_index=False)
    trial = models.BooleanField()
    at = models.DateTimeField()

    # For judges
    model = models.CharField(max_length=200, blank=True)
    span_id = models.CharField(max_length=16, blank=True)
    due_at = models.DateTimeField(null=True)  # the next attempt; during one, the end of its lease
    attempt = models.PositiveIntegerField(default=0)  # each claim raises it, and a worker's writes depend on it

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="each_eval_once")]
        indexes = [
            models.Index(fields=["role_version", "at"], name="grade_by_version"),
            models.Index(fields=["due_at"], condition=Q(status="pending"), name="grade_due"),
            models.Index(fields=["run"], condition=Q(status="failed"), name="grade_failed"),
            models.Index(fields=["at"], condition=Q(reviewed=False), name="grade_to_review"),
        ]

    def __str__(self) -> str:
        return f"{self.name}: {self.get_status_display().lower()}"

    @property
    def spec(self) -> EvalSpec:
        own = [spec for spec in self.role_version.spec.evals if spec.name == self.name]
        return own[0] if own else next(spec for spec in self.run.evals if spec.name == self.name)


class Rating(models.Model):
    """One person's opinion of one run's answer, or one that a program passed on."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="ratings", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="ratings")
    token = models.ForeignKey(ApiToken, models.CASCADE, null=True, related_name="ratings")
    good = models.BooleanField()
    note = models.TextField(blank=True)
    at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "user"], name="one_rating_for_each_person"),
            models.UniqueConstraint(fields=["run", "token"], name="one_rating_for_each_token"),
        ]

    @property
    def rater(self) -> str:
        return f"token {self.token}" if self.token else str(self.user)


class Trial(models.Model):
    """A draft of a role, tried against the version that was current then."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    role = models.ForeignKey(Role, models.CASCADE, related_name="trials")
    draft = models.OneToOneField(RoleVersion, models.CASCADE, related_name="trial")
    base = models.ForeignKey(RoleVersion, models.CASCADE, related_name="+")
    definition = VerbatimJSONField()  # the draft as the fleet file would spell it
    created_at = models.DateTimeField(default=clock.now)


class Case(models.Model):
    """One input of a trial, as each of the two versions answered it."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="cases")
    base_run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    draft_run = models.ForeignKey(Run, models.CASCADE, related_name="+")
