import uuid
from typing import Any

from django.db import models
from django.db.models import Q

from apps.accounts.models import User
from apps.core import clock
from apps.core.verbatim import VerbatimJSONField
from apps.fleets.models import Fleet
from apps.outbox.models import Message
from apps.runs.models import Run, ToolCall


class Approval(models.Model):
    """A question for a person, with enough in `summary` to decide without reading the conversation."""

    class Kind(models.TextChoices):
        HOOK = "hook", "A rule asks before this call"
        ESCALATION = "escalation", "The agent asks for help"
        REPEAT = "repeat", "A call was interrupted"
        HANDOFF = "handoff", "A hand-off is held"
        DELIVERY = "delivery", "An answer is held"

    class Status(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"
        EXPIRED = "expired"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="approvals", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="approvals")
    call = models.ForeignKey(ToolCall, models.CASCADE, null=True, related_name="approvals")
    kind = models.CharField(max_length=10, choices=Kind)
    tool = models.CharField(max_length=200)
    hooks = models.JSONField(default=list)  # the names of the rules that asked
    input = VerbatimJSONField()
    digest = models.CharField(max_length=32, blank=True, db_default="")  # the same for identical requests
    correction = VerbatimJSONField(null=True)  # a person's input, in place of what the model wrote
    corrected_input = VerbatimJSONField(null=True)  # the same after the hooks, as `input` is
    approvers = models.ManyToManyField(User, related_name="assigned_approvals")  # see `approvers.assign`
    messages = models.ManyToManyField(Message, related_name="approvals")  # the held answers, and its posts in Slack
    summary = VerbatimJSONField()  # customer, cause, amount, recommendation
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    note = models.TextField(blank=True)
    private_note = models.TextField(blank=True, db_default="")  # never in the verdict, which the model reads
    decided_by = models.CharField(max_length=254, blank=True)
    decided_by_account = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    span_id = models.CharField(max_length=16)
    parent_span_id = models.CharField(max_length=16)
    created_at = models.DateTimeField(default=clock.now)
    expires_at = models.DateTimeField()
    decided_at = models.DateTimeField(null=True)
    payloads_expired = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["call"], condition=Q(status="pending"), name="one_open_question_a_call")
        ]
        indexes = [
            models.Index(fields=["fleet", "created_at"]),
            models.Index(fields=["status", "expires_at"]),
            models.Index(fields=["digest", "status"]),
        ]

    @property
    def approved_input(self) -> Any:
        return self.input if self.corrected_input is None else self.corrected_input

    @property
    def can_be_corrected(self) -> bool:
        return self.kind in (self.Kind.HOOK, self.Kind.HANDOFF)

    @property
    def answers(self) -> "models.QuerySet[Message]":
        return self.messages.filter(purpose__in=(Message.Purpose.DELIVERY, Message.Purpose.REPLY))

    @property
    def verdict(self) -> str:
        """The decision as a sentence."""
        return self._verdict_by(self.decided_by)

    @property
    def verdict_for_model(self) -> str:
        """Without the address after the decider's name, since a model may repeat it to a customer."""
        account = self.decided_by_account
        return self._verdict_by(self.decided_by.removesuffix(f" ({account.email})") if account else self.decided_by)

    @property
    def decision(self) -> str:
        """Without the note, for those who may have no access to the fleet."""
        return self._verdict_by(self.decided_by, with_note=False)

    def _verdict_by(self, decider: str, *, with_note: bool = True) -> str:
        if self.status == self.Status.EXPIRED:
            return self.note or "Nobody decided in time."
        decision = self.get_status_display() if self.correction is None else "Corrected and approved"
        return f"{decision} by {decider}" + (f": {self.note}" if self.note and with_note else ".")
