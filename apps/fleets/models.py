import copy
import json
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils.translation import gettext as _

from apps.accounts.models import Team, User
from apps.core import clock
from apps.core.errors import Conflict
from apps.core.verbatim import VerbatimJSONField
from apps.fleets.spec import FleetSpec, HandoffSpec, RoleSpec
from apps.privacy import secrets
from apps.privacy.secrets import Secrets
from apps.vault import loaded


@lru_cache(maxsize=256)
def parsed_spec(definition: str) -> FleetSpec:
    """Keyed by content and not by revision, which a rolled-back transaction would use twice."""
    return FleetSpec.model_validate(json.loads(definition))


class Fleet(models.Model):
    """`definition` is the truth; roles, contracts, schedules and the owner columns are kept in step with it."""

    slug = models.CharField(max_length=64, unique=True)
    title = models.CharField(max_length=100, db_default="")  # for people: the definition's, or else the slug
    definition = VerbatimJSONField()
    last_applied = VerbatimJSONField(null=True)  # the base against which a file and browser edits are merged
    revision = models.PositiveIntegerField(default=0)
    changes = models.BigIntegerField(default=0, db_default=0, editable=False)  # see runs/changes.py
    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="fleets")
    owner = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="owned_fleets")
    backup_owner = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="backed_up_fleets")
    paused = models.BooleanField(default=False)
    # Once it has marked anything so. Its runs keep their labels after the mark has gone.
    holds_confidential = models.BooleanField(default=False, db_default=False)
    archived_at = models.DateTimeField(null=True, blank=True)  # an archived fleet is also paused
    deleted_at = models.DateTimeField(null=True, editable=False)  # nobody reaches it, and its rows are being removed
    created_at = models.DateTimeField(default=clock.now)

    _parsed: tuple[object, FleetSpec] | None = None

    def __str__(self) -> str:
        return self.slug

    @property
    def spec(self) -> FleetSpec:
        """Shared between instances and threads: never change what it holds."""
        if self._parsed is None or self._parsed[0] is not self.definition:
            self._parsed = (self.definition, parsed_spec(json.dumps(self.definition)))
        return self._parsed[1]

    def with_definition(self, definition: dict[str, Any]) -> "Fleet":
        """The fleet as it was or as a replay has it, to look at and never to save."""
        other = copy.copy(self)
        other.definition = definition
        return other

    def require_not_archived(self) -> None:
        if self.archived_at:
            raise Conflict(f"{self.title} is archived, and starts nothing until an owner restores it.")

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.spec.timezone)

    def load_secrets(self) -> Secrets:
        """Its own, and those of the environment that are not confined to other fleets."""
        own = self.own_secrets()
        confined = _("${%(name)s} is confined to other fleets. An administrator can change that under Connections.")
        problems = {name: confined % {"name": name} for name in self.withheld_secrets()}
        return Secrets(
            secrets.in_environment() | {name: value.read() for name, value in own.items() if value.texts},
            problems | {name: value.problem for name, value in own.items()},
            own=_texts(own),
        )

    def secret_entry(self, name: str) -> str:
        """By key and not by slug, which a later fleet could take."""
        return f"secret/{self.pk}/{name}"

    def own_secrets(self) -> dict[str, loaded.Value]:
        return self._own_among(loaded.refresh())

    def mask(self, text: str) -> str:
        """Also its own short secrets, for text that arrives outside a run. It needs no query."""
        with secrets.masking(_texts(self._own_among(loaded.current()))):
            return secrets.mask(text)

    def _own_among(self, values: Mapping[str, loaded.Value]) -> dict[str, loaded.Value]:
        prefix = self.secret_entry("")
        return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}

    def withheld_secrets(self) -> set[str]:
        if not (names := list(secrets.in_environment())):
            return set()
        confined = Confinement.objects.filter(name__in=names)
        return set(confined.exclude(fleets=self.pk or 0).values_list("name", flat=True))

    def is_paused(self, role_name: str) -> bool:
        role = self.spec.roles.get(role_name)
        if role and role.observed:  # nothing here can hold it back
            return False
        return self.paused or (role is not None and role.paused)


def _texts(own: Mapping[str, loaded.Value]) -> list[tuple[str, str]]:
    return [(name, text) for name, value in own.items() for text in value.texts]


@receiver(post_delete, sender=Fleet)
def _delete_secrets(instance: Fleet, **details: Any) -> None:
    """The vault lies below fleets, so no foreign key can do this."""
    loaded.delete(*map(instance.secret_entry, instance.own_secrets()))


class Confinement(models.Model):
    """The only fleets that a secret of the environment serves. One without a row serves all."""

    name = models.TextField(unique=True)
    fleets = models.ManyToManyField(Fleet, related_name="+")


class Membership(models.Model):
    """Access to a fleet for someone who is not its owner, its backup, a role's owner or in its team."""

    class Level(models.TextChoices):
        VIEWER = "viewer"
        ENGINEER = "engineer"

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    level = models.CharField(max_length=10, choices=Level, default=Level.VIEWER)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "user"], name="one_membership_for_each_fleet")]


class Succession(models.Model):
    """Being the owner or backup owner, promised to someone who cannot sign in to the fleet yet."""

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="successions")
    access = models.CharField(max_length=12)
    holder = models.ForeignKey(User, models.CASCADE, related_name="+")
    successor = models.ForeignKey(User, models.CASCADE, related_name="successions")
    asked_by = models.ForeignKey(User, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "access"], name="one_successor_for_each_owner")]


class Role(models.Model):
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="roles")
    name = models.CharField(max_length=64)
    # None if it has only ever been part of a replay. The same goes for a contract.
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
    draft = models.BooleanField(default=False)  # for trials and replays only; its number is 0
    definition = VerbatimJSONField()
    author = models.CharField(max_length=254)
    author_account = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        abstract = True


class RoleVersion(Version):
    """A role's definition, less `paused` and `owner`, which do not change what it does."""

    role = models.ForeignKey(Role, models.CASCADE, related_name="versions")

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
    schema = VerbatimJSONField()  # JSON Schema, compiled from the definition

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["contract", "number"], condition=models.Q(draft=False), name="one_contract_version"
            )
        ]

    @cached_property
    def spec(self) -> HandoffSpec:
        return HandoffSpec.model_validate(self.definition)


class Schedule(models.Model):
    """A role's cron trigger, with the next moment at which it is due."""

    role = models.ForeignKey(Role, models.CASCADE, related_name="schedules")
    cron = models.CharField(max_length=200)
    input = models.TextField(blank=True)
    next_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["role", "cron"], name="one_schedule_for_each_cron_line")]


class SlackChannel(models.Model):
    """A role's Slack trigger."""

    role = models.ForeignKey(Role, models.CASCADE, related_name="slack_channels")
    channel = models.CharField(max_length=64, unique=True)


class ApiToken(models.Model):
    """A key to the API. With no fleet and the access `own`, it is an administrator's.

    It never has more access than its maker has now. One from the command line has no maker.
    """

    class Access(models.TextChoices):
        VIEW = "view"
        RUN = "run"
        INGEST = "ingest"
        OWN = "own"

    name = models.CharField(max_length=100)
    fleet = models.ForeignKey(Fleet, models.CASCADE, null=True, blank=True, related_name="tokens")
    access = models.CharField(max_length=10, choices=Access)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField(max_length=12, editable=False)  # enough to tell tokens apart
    created_by = models.CharField(max_length=254)
    maker = models.ForeignKey(User, models.CASCADE, null=True, editable=False, related_name="tokens")
    created_at = models.DateTimeField(default=clock.now)
    last_used_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name
