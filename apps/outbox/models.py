import uuid
from urllib.parse import urlsplit

from django.db import models
from django.db.models import Q

from apps.core import clock
from apps.fleets.models import Fleet
from apps.runs.models import Run


class Message(models.Model):
    """A Slack post, a webhook call or a mail, written in the transaction of whatever caused it."""

    class Carrier(models.TextChoices):
        SLACK = "slack", "Slack"
        WEBHOOK = "webhook", "Webhook"
        EMAIL = "email", "Mail"

    class Purpose(models.TextChoices):
        DELIVERY = "delivery"
        REPLY = "reply"
        NOTICE = "notice"  # to whoever waits for a reply, about the wait
        ALERT = "alert"
        INVITATION = "invitation"  # holds a sign-in link: never shown, and erased once sent
        TEST = "test"

    class Status(models.TextChoices):
        CHECKING = "checking"  # it waits for the required evals
        HELD = "held"  # it waits for a person
        WITHHELD = "withheld"  # it was not approved, and is never sent
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    key = models.CharField(max_length=32, unique=True)  # a digest of the key that its cause gave it
    fleet = models.ForeignKey(Fleet, models.CASCADE, null=True, related_name="messages", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="messages")
    purpose = models.CharField(max_length=10, choices=Purpose)

    # Where it goes, as the fleet file spells it: ${NAME} is filled in only for the moment of sending.
    carrier = models.CharField(max_length=10, choices=Carrier)
    address = models.TextField()
    thread = models.TextField(blank=True)
    only_for = models.TextField(blank=True)  # the one Slack user who sees it
    secret = models.TextField(blank=True)

    subject = models.CharField(max_length=200, blank=True)
    text = models.TextField(blank=True)  # Markdown
    warning = models.TextField(blank=True)  # why the text is empty, or not to be trusted in full
    link = models.TextField(blank=True)
    buttons = models.JSONField(null=True)  # in Slack, as Block Kit's elements
    post = models.JSONField(null=True)  # Slack's `channel` and `ts`: of the post that has the buttons, or to replace
    payloads_expired = models.BooleanField(default=False)

    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    refused = models.BooleanField(default=False, db_default=False)  # withheld by the guard, so nobody has seen it
    due_at = models.DateTimeField(default=clock.now)  # the next attempt; during one, the end of its lease
    attempt = models.PositiveIntegerField(default=0)  # each claim raises it, and a sender's writes depend on it
    tries = models.PositiveIntegerField(default=0)  # attempts since it last got further; sets the back-off
    parts_sent = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=clock.now)
    ended_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        indexes = [
            models.Index(fields=["carrier", "due_at"], condition=Q(status="pending"), name="message_due"),
            models.Index(fields=["due_at"], condition=Q(status="checking"), name="message_to_check"),
            models.Index(fields=["fleet", "created_at"], name="message_by_fleet"),
        ]

    def __str__(self) -> str:
        return f"{self.get_purpose_display()} to {self.recipient}"

    @property
    def markdown(self) -> str:
        """For people. A webhook gets the two apart, so that an answer in JSON stays JSON."""
        return f"> ⚠️ {self.warning}\n\n{self.text}" if self.warning else self.text

    @property
    def is_being_sent(self) -> bool:
        """Then `due_at` is the end of a lease, and not the next attempt."""
        return any(attempt.ended_at is None for attempt in self.attempts.all())

    @property
    def recipient(self) -> str:
        """The address as it may be shown. A webhook's path and query are often its password."""
        if self.carrier != self.Carrier.WEBHOOK:
            return self.address
        return urlsplit(self.address).netloc.rpartition("@")[2] or self.address.partition("/")[0]


class Attempt(models.Model):
    message = models.ForeignKey(Message, models.CASCADE, related_name="attempts", db_index=False)
    number = models.PositiveIntegerField()
    started_at = models.DateTimeField(default=clock.now)
    ended_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["message", "number"], name="each_attempt_once")]
