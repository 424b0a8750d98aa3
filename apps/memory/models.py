from django.db import models
from django.db.models import Q

from apps.core import clock
from apps.core.verbatim import VerbatimJSONField
from apps.fleets.models import Fleet, Role
from apps.runs.models import Replay, Run

MAX_KEY_LENGTH = 500


class Version(models.Model):
    """One write. It is staged until its run's root succeeds, and gets its number then."""

    class State(models.TextChoices):
        STAGED = "staged"
        PUBLISHED = "published"
        ROLLED_BACK = "rolled_back"
        REPLAYED = "replayed"  # in place of being published: the rest of its replay sees it

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=MAX_KEY_LENGTH)
    value = VerbatimJSONField()
    label_sources = models.JSONField(default=dict, db_default={})  # the writer's, for the key and the value alike
    number = models.PositiveIntegerField(null=True)
    state = models.CharField(max_length=12, choices=State, default=State.STAGED)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="memory_writes")
    holder = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")  # the writer, then its callers
    replay = models.ForeignKey(Replay, models.CASCADE, null=True, related_name="memory_writes", db_index=False)
    trace_id = models.CharField(max_length=32)
    span_id = models.CharField(max_length=16)
    written_at = models.DateTimeField(default=clock.now)
    committed_at = models.DateTimeField(default=clock.now)  # when it reached its holder, or was published
    payloads_expired = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "key", "number"], name="one_memory_version")]
        indexes = [models.Index(fields=["replay", "key"], condition=Q(replay__isnull=False), name="version_by_replay")]


class Entry(models.Model):
    """A key that everyone with a grant can read now. An eviction deletes this row and keeps the versions."""

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="memory_entries", db_index=False)
    key = models.CharField(max_length=MAX_KEY_LENGTH)
    version = models.OneToOneField(Version, models.RESTRICT, related_name="entry")
    published_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "entries"
        constraints = [models.UniqueConstraint(fields=["fleet", "key"], name="one_entry_for_each_key")]
        indexes = [models.Index(fields=["fleet", "published_at"])]


class Event(models.Model):
    """The audit log of shared memory."""

    class Op(models.TextChoices):
        WRITE = "write"
        READ = "read"
        MISS = "miss"
        EVICT = "evict"
        DENIED = "denied"
        CONFLICT = "conflict"

    class Reason(models.TextChoices):
        TTL = "ttl", "its time to live ran out"
        MAX_ENTRIES = "max_entries", "the namespace was full"
        DELETED = "deleted", "it was deleted"
        LIST = "list", "keys were listed"
        NO_READ_GRANT = "no_read_grant", "the role may not read there"
        NO_WRITE_GRANT = "no_write_grant", "the role may not write there"

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="memory_events", db_index=False)
    op = models.CharField(max_length=10, choices=Op)
    key = models.CharField(max_length=MAX_KEY_LENGTH)
    role = models.ForeignKey(Role, models.CASCADE, null=True, related_name="+")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="memory_events")
    replay = models.ForeignKey(Replay, models.CASCADE, null=True, related_name="+", db_index=False)
    other_run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")  # whose write was overwritten
    version = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="events")
    reason = models.CharField(max_length=20, choices=Reason, blank=True)
    count = models.PositiveIntegerField(null=True)  # the keys that a listing found
    detail = models.CharField(max_length=300, blank=True)  # the rule or the person behind an eviction
    span_id = models.CharField(max_length=16, blank=True)
    at = models.DateTimeField(default=clock.now)

    class Meta:
        indexes = [
            models.Index(fields=["fleet", "at"]),
            models.Index(fields=["fleet", "key", "at"]),
            models.Index(fields=["fleet", "op", "at"]),
            models.Index(fields=["replay"], condition=Q(replay__isnull=False), name="memory_event_by_replay"),
        ]


class Snapshot(models.Model):
    """A page's text as a role saw it: the baseline of its next visit, once the run has succeeded."""

    role = models.ForeignKey(Role, models.CASCADE, related_name="+", db_index=False)
    url = models.TextField()
    url_digest = models.CharField(max_length=32)
    text = models.TextField()
    details = models.JSONField(null=True)  # how it was read; null in format 1
    accepted = models.BooleanField(default=False)  # by an owner, after it was taken for a wall
    holder = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    published_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["role", "url_digest", "published_at"])]
        constraints = [
            models.CheckConstraint(
                condition=Q(holder__isnull=False, published_at=None) | Q(holder=None, published_at__isnull=False),
                name="snapshot_is_staged_or_published",
            )
        ]
