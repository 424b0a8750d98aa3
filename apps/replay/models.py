import uuid

from django.db import models

from apps.accounts.models import User
from apps.core import clock
from apps.core.verbatim import VerbatimJSONField
from apps.evals.models import Trial
from apps.fleets.models import Fleet
from apps.replay.expectations import Expect
from apps.runs.models import Replay, Run

MAX_NAME_LENGTH = 100


class Case(models.Model):
    """A chain that is kept as a test."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="cases", db_index=False)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    run = models.ForeignKey(Run, models.CASCADE, related_name="kept_as")  # any run of the chain
    expect = VerbatimJSONField()  # by role, as it was written
    author = models.CharField(max_length=254)
    author_account = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "name"], name="one_case_for_each_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def expectations(self) -> dict[str, Expect]:
        return {role: Expect.read(written) for role, written in self.expect.items()}


class Purpose(models.Model):
    """What a replay is for, if it is more than a question of what if."""

    replay = models.OneToOneField(Replay, models.CASCADE, related_name="purpose")
    case = models.ForeignKey(Case, models.SET_NULL, null=True, related_name="replays")
    trial = models.ForeignKey(Trial, models.SET_NULL, null=True, related_name="replays")
    cause = models.CharField(max_length=50, blank=True)  # the code of the cause that it undoes
