from datetime import timedelta

from django.conf import settings
from django.db import models

from apps.core import clock
from apps.fleets.models import Role
from apps.runs.models import Run


class Tick(models.Model):
    """A moment at which a schedule was due, and whether it started a run."""

    class Result(models.TextChoices):
        FIRED = "fired", "Started a run"
        MISSED = "missed", "No scheduler was running"
        PAUSED = "paused", "The role or the fleet was paused"
        QUEUE_FULL = "queue_full", "The queue was full"

    role = models.ForeignKey(Role, models.CASCADE, related_name="ticks", db_index=False)
    cron = models.CharField(max_length=200)
    due_at = models.DateTimeField()
    result = models.CharField(max_length=10, choices=Result)
    run = models.OneToOneField(Run, models.SET_NULL, null=True, related_name="tick")
    recorded_at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["role", "due_at", "cron"], name="each_tick_once")]


class ProcessQuerySet(models.QuerySet["Process"]):
    def alive(self, kind: "Process.Kind") -> "ProcessQuerySet":
        silence = timedelta(seconds=settings.FLEETDASH_LEASE_SECONDS)
        return self.filter(kind=kind, stopped=False, seen_at__gte=clock.now() - silence)

    def has_worker(self) -> bool:
        return self.alive(Process.Kind.WORKER).exists()


class Process(models.Model):
    """A worker or a scheduler, as it last reported."""

    class Kind(models.TextChoices):
        WORKER = "worker"
        SCHEDULER = "scheduler"

    name = models.CharField(max_length=200, unique=True)
    kind = models.CharField(max_length=10, choices=Kind)
    threads = models.PositiveIntegerField(default=0)
    busy = models.PositiveIntegerField(default=0)
    stopped = models.BooleanField(default=False)
    started_at = models.DateTimeField(default=clock.now)
    seen_at = models.DateTimeField(default=clock.now)

    objects = ProcessQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "processes"
