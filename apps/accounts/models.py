from typing import Any, ClassVar

from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.db import models
from django.db.models.functions import Lower

from apps.core import clock
from apps.core.text import clip

NAME_LENGTH = 150
SIGNED_NAME_LENGTH = 60


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email__iexact=username)

    def create_user(self, email: str, password: str | None = None, **fields: Any) -> "User":
        user = self.model(email=email.strip().lower(), **fields)
        user.set_password(password)
        user.save()
        return user

    def create_superuser(self, email: str, password: str | None = None, **fields: Any) -> "User":
        return self.create_user(email, password, is_superuser=True, **fields)


class User(AbstractBaseUser, PermissionsMixin):
    """A person. Someone who was named in a fleet file and has not joined yet has no usable password."""

    email = models.EmailField(unique=True)
    name = models.CharField(max_length=NAME_LENGTH, blank=True)
    is_active = models.BooleanField(default=True)
    away_until = models.DateField(null=True, blank=True, help_text="Until this day, alerts also go to the backup.")
    created_at = models.DateTimeField(default=clock.now, editable=False)
    # A link that an inviter could read proves nothing about the address: the inviter may have used it. Until the
    # address is confirmed, such an account reaches only the fleets whose owners have accepted that.
    vouched_for_by = models.CharField(max_length=254, blank=True, editable=False)
    vouched_in = models.JSONField(default=list, editable=False)  # the slugs of those fleets
    has_used_provider = models.BooleanField(default=False, db_default=False, editable=False)  # single sign-on

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = EMAIL_FIELD = "email"

    class Meta:
        constraints = [models.UniqueConstraint(Lower("email"), name="one_user_for_each_address")]

    def __str__(self) -> str:
        return self.name or self.email

    @property
    def signature(self) -> str:
        """For records. Anyone can take any name, but an account's address is its own and never changes."""
        if not self.name or "@" in self.name:
            return self.email
        return f"{clip(self.name, SIGNED_NAME_LENGTH)} ({self.email})"[-254:]

    @property
    def is_administrator(self) -> bool:
        return self.is_active and self.is_superuser and not self.vouched_for_by

    @property
    def is_invited(self) -> bool:
        return not (self.has_usable_password() or self.has_used_provider)

    @property
    def has_joined(self) -> bool:
        return self.is_active and (not self.is_invited or self.last_login is not None)

    @property
    def is_away(self) -> bool:
        return self.away_until is not None and self.away_until >= clock.now().date()

    def is_confirmed_for(self, fleet_slug: str) -> bool:
        return not self.vouched_for_by or fleet_slug in self.vouched_in


class OneTimeLink(models.Model):
    """Only a hash of the link's secret is stored. A row is deleted when it is used."""

    class Purpose(models.TextChoices):
        FIRST_USER = "first_user"
        SIGN_IN = "sign_in"
        PASSWORD = "password"  # an invitation, or a forgotten password

    digest = models.CharField(max_length=64, unique=True)
    purpose = models.CharField(max_length=10, choices=Purpose)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    expires_at = models.DateTimeField()
    fleet = models.CharField(max_length=64, blank=True)  # the slug of the fleet that it invites to
    shown_to = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")  # who was to pass it on
    passed_on_by = models.CharField(max_length=254, blank=True)  # their address, unless they were an administrator


class Attempt(models.Model):
    """A recent try at a password or a code, in the database so that every process counts the same ones."""

    key = models.CharField(max_length=32)
    at = models.DateTimeField(default=clock.now, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["key", "at"])]


class CacheEntry(models.Model):
    """The table of Django's database cache, in which allauth notes used codes and tokens for every process."""

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)


class SignInSettings(models.Model):
    """One row, made by the first change. The provider's client secret is in the vault."""

    issuer = models.CharField(max_length=500, blank=True)
    client_id = models.CharField(max_length=500, blank=True)
    provider_only = models.BooleanField(default=False)
    codes_required = models.BooleanField(default=False)

    @classmethod
    def current(cls) -> "SignInSettings":
        return cls.objects.first() or cls()

    @classmethod
    def locked(cls) -> "SignInSettings":
        return cls.objects.select_for_update().get_or_create(pk=1)[0]


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True)
    members = models.ManyToManyField(User, related_name="teams", blank=True)

    def __str__(self) -> str:
        return self.name


class AuditEntry(models.Model):
    """A change or a decision. It names its fleet and subject in words, so it outlives them."""

    at = models.DateTimeField(default=clock.now)
    actor = models.CharField(max_length=254)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    action = models.CharField(max_length=50)
    fleet = models.CharField(max_length=64, blank=True)
    subject = models.TextField(blank=True)
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)
    note = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "audit log"
        indexes = [models.Index(fields=["fleet", "at"])]

    @property
    def who(self) -> str:
        """With the account's address, which the text of a token's entry or an older one lacks."""
        if self.user is None or self.actor == self.user.email or self.actor.endswith(f"({self.user.email})"):
            return self.actor
        return f"{self.actor} ({self.user.email})"
