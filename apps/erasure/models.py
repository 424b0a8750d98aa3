import uuid

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy

from apps.accounts.models import User
from apps.core import clock
from apps.fleets.models import Fleet


class Kind(models.TextChoices):
    """What holds the text, as its owner would put it."""

    MEMORY = "memory", gettext_lazy("Memory")
    DOCUMENTS = "documents", gettext_lazy("Documents")
    PAGES = "pages", gettext_lazy("Baselines of pages")
    RUNS = "runs", gettext_lazy("Runs")
    JOURNALS = "journals", gettext_lazy("Messages and tool calls")
    CONVERSATIONS = "conversations", gettext_lazy("Names of conversations")
    HANDOFFS = "handoffs", gettext_lazy("Hand-offs")
    APPROVALS = "approvals", gettext_lazy("Approvals")
    DELIVERIES = "deliveries", gettext_lazy("Deliveries")
    ALERTS = "alerts", gettext_lazy("Alerts")
    EVALS = "evals", gettext_lazy("Evals and ratings")
    CASES = "cases", gettext_lazy("Tests and replays")
    SPANS = "spans", gettext_lazy("Traces")
    VERSIONS = "versions", gettext_lazy("Earlier versions of the fleet")
    AUDIT = "audit", gettext_lazy("Audit log")


class Erasure(models.Model):
    """A search for a text in one fleet, and its replacement. It says how far it has got, so any worker can go on."""

    class Status(models.TextChoices):
        SEARCHING = "searching", gettext_lazy("Searching")
        FOUND = "found", gettext_lazy("Searched, and nothing changed")
        ERASING = "erasing", gettext_lazy("Erasing")
        ERASED = "erased", gettext_lazy("Erased")
        FAILED = "failed", gettext_lazy("Failed")

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="erasures")
    status = models.CharField(max_length=10, choices=Status)
    sealed_text = models.TextField(blank=True)  # encrypted, and blank once it is no longer needed
    progress = models.JSONField(default=dict)  # see `apps.erasure.progress`
    error = models.TextField(blank=True)
    requested_by = models.CharField(max_length=254)
    requested_by_account = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    created_at = models.DateTimeField(default=clock.now)
    ended_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True)  # when a worker may take it; while one has it, the end of its lease
    attempt = models.PositiveIntegerField(default=0)  # each claim raises it, and a worker's writes depend on it

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="erasure_due")]

    @property
    def is_under_way(self) -> bool:
        return self.status in (self.Status.SEARCHING, self.Status.ERASING)
