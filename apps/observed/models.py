from django.db import models

from apps.fleets.models import Fleet
from apps.runs.models import Run


class PendingTrace(models.Model):
    """A trace whose runs have to be made or corrected. The row stays until that is done, so a crash loses nothing."""

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="+", db_index=False)
    trace_id = models.CharField(max_length=32)
    due_at = models.DateTimeField(db_index=True)  # the next attempt; during one, the end of its lease
    changed = models.BooleanField(default=True)  # since the last attempt began
    claim = models.UUIDField(null=True)  # of the attempt under way, whose writes depend on it
    failures = models.PositiveIntegerField(default=0)  # attempts in a row that did not finish

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "trace_id"], name="each_pending_trace_once")]

    def __str__(self) -> str:
        return self.trace_id


class Observation(models.Model):
    """What a run was made from. It holds digests and ids, and nothing that was said."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="observation")
    spans_digest = models.CharField(max_length=32, blank=True)  # blank until its spans' content has been read
    content_digest = models.CharField(max_length=32, blank=True)  # of all that an eval sees
    input_digest = models.CharField(max_length=32, blank=True)  # this and the next are blank where the text is
    answer_digest = models.CharField(max_length=32, blank=True, db_index=True)
    links = models.JSONField(default=list)  # each a trace id and a span id
    settled = models.BooleanField(default=False)  # its evidence is gathered, and its follow-up asked for


class Backfill(models.Model):
    """How far a fleet's stored traces have been gone through, since its observed roles or hand-offs last changed."""

    fleet = models.OneToOneField(Fleet, models.CASCADE, primary_key=True, related_name="backfill")
    revision = models.PositiveIntegerField()
    digest = models.CharField(max_length=32)  # of the part of the definition that decides which runs there are
    below_pk = models.BigIntegerField(null=True)  # the traces that are left; none when it is done
