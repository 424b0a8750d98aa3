from functools import cached_property
from zoneinfo import ZoneInfo

from django.db import models

from apps.accounts.models import Team, User
from apps.core import clock
from apps.fleets.spec import FleetSpec, RoleSpec


class Fleet(models.Model):
    """`definition` is the truth; roles, contracts, schedules and the owner columns are kept in step with it."""

    slug = models.CharField(max_length=64, unique=True)
    definition = models.JSONField()
    last_applied = models.JSONField(null=True)  # the base against which a file and browser edits are merged
    revision = models.PositiveIntegerField(default=0)
    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="fleets")
    owner = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="owned_fleets")
    backup_owner = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="backed_up_fleets")
    paused = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=clock.now)

    def __str__(self) -> str:
        return self.slug

    @cached_property
    def spec(self) -> FleetSpec:
        return FleetSpec.model_validate(self.definition)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.spec.timezone)


class Role(models.Model):
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="roles")
    name = models.CharField(max_length=64)
    current = models.ForeignKey("RoleVersion", models.SET_NULL, null=True, related_name="+")
    owner = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="owned_roles")
    archived = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "name"], name="one_role_for_each_name")]

    def __str__(self) -> str:
        return self.name


class Version(models.Model):
    """One edit. Versions are never changed."""

    number = models.PositiveIntegerField()
    definition = models.JSONField()
    author = models.CharField(max_length=254)
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        abstract = True


class RoleVersion(Version):
    """A role's definition, less `paused` and `owner`, which do not change what it does."""

    role = models.ForeignKey(Role, models.CASCADE, related_name="versions")
    draft = models.BooleanField(default=False)  # for trial runs only; its number is 0

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["role", "number"], condition=models.Q(draft=False), name="one_role_version")
        ]

    @cached_property
    def spec(self) -> RoleSpec:
        return RoleSpec.model_validate(self.definition)


class Contract(models.Model):
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="contracts")
    name = models.CharField(max_length=56)
    current = models.ForeignKey("ContractVersion", models.SET_NULL, null=True, related_name="+")
    archived = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "name"], name="one_contract_for_each_name")]

    def __str__(self) -> str:
        return self.name


class ContractVersion(Version):
    contract = models.ForeignKey(Contract, models.CASCADE, related_name="versions")
    schema = models.JSONField()  # JSON Schema, compiled from the definition

    class Meta:
        constraints = [models.UniqueConstraint(fields=["contract", "number"], name="one_contract_version")]


class Schedule(models.Model):
    """A role's cron trigger, with the next moment at which it is due."""

    role = models.ForeignKey(Role, models.CASCADE, related_name="schedules")
    cron = models.CharField(max_length=200)
    input = models.TextField(blank=True)
    next_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["role", "cron"], name="one_schedule_for_each_cron_line")]
