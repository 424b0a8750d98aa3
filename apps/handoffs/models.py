import uuid

from django.db import models

from apps.approvals.models import Approval
from apps.core import clock
from apps.core.verbatim import VerbatimJSONField
from apps.fleets.models import Contract, ContractVersion, Fleet, Role
from apps.runs.models import Run


class Handoff(models.Model):
    """One payload that a producer submitted, and what became of it."""

    class Status(models.TextChoices):
        STAGED = "staged", "Staged"
        HELD = "held", "Held"
        DELIVERED = "delivered", "Delivered"
        REJECTED = "rejected", "Rejected"
        ROLLED_BACK = "rolled_back", "Rolled back"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="handoffs", db_index=False)
    contract = models.ForeignKey(Contract, models.CASCADE, related_name="handoffs", db_index=False)
    contract_version = models.ForeignKey(ContractVersion, models.RESTRICT, related_name="handoffs")  # checked last
    status = models.CharField(max_length=12, choices=Status)
    payload = VerbatimJSONField()
    item_count = models.PositiveIntegerField(null=True)  # over the payload's lists; null when it has none
    size = models.PositiveIntegerField()  # in characters
    errors = models.JSONField(default=list)  # each with field and message
    missing_keys = models.JSONField(default=list)  # the memory keys that it names and that were not there
    judged_at = models.DateTimeField(default=clock.now)
    fitted_version = models.ForeignKey(ContractVersion, models.RESTRICT, null=True, related_name="+")  # see `validate`
    producer_run = models.ForeignKey(Run, models.CASCADE, related_name="handoffs")
    holder = models.ForeignKey(Run, models.CASCADE, related_name="+")  # the producer, then its callers
    consumer_runs = models.ManyToManyField(Run, related_name="received_handoffs")
    chosen = models.JSONField(null=True)  # with `each`, the positions of the items that were delivered
    left_out = models.BooleanField(default=False)  # `when` let nothing through
    approval = models.OneToOneField(Approval, models.SET_NULL, null=True, related_name="handoff")
    release_at = models.DateTimeField(null=True)
    span_id = models.CharField(max_length=16)
    parent_span_id = models.CharField(max_length=16)
    created_at = models.DateTimeField(default=clock.now)
    delivered_at = models.DateTimeField(null=True)
    payloads_expired = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["fleet", "created_at"]),
            models.Index(fields=["fleet", "status", "created_at"]),
            models.Index(fields=["contract", "created_at"]),
            models.Index(fields=["status", "release_at"]),
        ]

    @property
    def problems(self) -> str:
        return "; ".join(": ".join(filter(None, (error["field"], error["message"]))) for error in self.errors)

    @property
    def was_checked(self) -> bool:
        """Between roles that run elsewhere, a contract may have no schema, and a payload may not have been recorded."""
        return self.size > 0 and self.contract_version.spec.has_schema

    @property
    def newer(self) -> "models.QuerySet[Handoff]":
        """The payloads of its contract that have been handed over since, the newest first."""
        later = Handoff.objects.filter(contract=self.contract_id, created_at__gt=self.created_at)
        passed = later.filter(status__in=(self.Status.DELIVERED, self.Status.HELD), producer_run__replay=None)
        return passed.exclude(producer_run=self.producer_run_id).defer("payload").order_by("-created_at")

    @property
    def was_refused(self) -> bool:
        """Whether it lacks a person's approval, as against breaking its contract."""
        undecided_or_given = (Approval.Status.PENDING, Approval.Status.APPROVED)
        return self.approval is not None and self.approval.status not in undecided_or_given


class Join(models.Model):
    """What one chain has handed to a role with `join`, and what that role still waits for."""

    class Status(models.TextChoices):
        WAITING = "waiting", "Waiting"
        WITHHELD = "withheld", "Withheld"
        STARTED = "started", "Started"

    role = models.ForeignKey(Role, models.CASCADE, related_name="joins")
    trace_id = models.CharField(max_length=32)
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    opened_by = models.ForeignKey(Run, models.CASCADE, related_name="+")
    # These two are as the fleet was when it opened, so that an edit cannot make it forget a branch.
    mode = models.CharField(max_length=10)
    feeders = models.JSONField()  # for each role on the way, the roles whose runs can lead to a run of it
    handoffs = models.ManyToManyField(Handoff, related_name="joins")
    missing = models.JSONField(default=list)  # each with role, run_id and error
    run = models.OneToOneField(Run, models.CASCADE, null=True, related_name="join")  # its first attempt

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trace_id", "role"], name="one_join_for_each_chain")]
