"""Spans, and the summaries that spare every page a walk through history.

The busy tables have no foreign-key constraints: checking one for each row would cost more than storing the row.
"""

from decimal import Decimal

from django.db import models

from apps.fleets.models import Fleet
from apps.llm.usage import Usage
from apps.traces.records import Kind, Status

NAME_LENGTH = 300
LABEL_LENGTH = 128  # of a role or a model
ERROR_LENGTH = 1000
USAGE_COLUMNS = ("fresh_input", "cache_read", "cache_write_5m", "cache_write_1h", "output")


class Counts(models.Model):
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    fresh_input = models.BigIntegerField(default=0)
    cache_read = models.BigIntegerField(default=0)
    cache_write_5m = models.BigIntegerField(default=0)
    cache_write_1h = models.BigIntegerField(default=0)
    output = models.BigIntegerField(default=0)

    class Meta:
        abstract = True

    @property
    def usage(self) -> Usage:
        return Usage(self.fresh_input, self.cache_read, self.cache_write_5m, self.cache_write_1h, self.output)


class Span(Counts):
    trace_id = models.CharField(max_length=32)
    span_id = models.CharField(max_length=16)
    parent_span_id = models.CharField(max_length=16, blank=True)
    run_id = models.UUIDField(null=True)  # None for a span from elsewhere
    name = models.CharField(max_length=NAME_LENGTH)
    kind = models.CharField(max_length=16, choices=Kind)
    status = models.CharField(max_length=16, choices=Status)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    role = models.CharField(max_length=LABEL_LENGTH, blank=True)
    model = models.CharField(max_length=LABEL_LENGTH, blank=True)
    error = models.CharField(max_length=ERROR_LENGTH, blank=True)
    cost = models.DecimalField(max_digits=24, decimal_places=10, null=True)
    counted = models.BooleanField(default=False)  # its usage and cost are in the totals, and no other repeats them

    # What an ingested span's `role`, `cost` and `counted` are worked out from. They allow null, so that adding them
    # did not rewrite the table.
    stated_role = models.CharField(max_length=LABEL_LENGTH, null=True)  # noqa: DJ001
    stated_cost = models.DecimalField(max_digits=24, decimal_places=10, null=True)
    listed_cost = models.DecimalField(max_digits=24, decimal_places=10, null=True)
    same_as = models.CharField(max_length=49, null=True)  # noqa: DJ001  # "trace id/span id" of the same call
    response_key = models.BigIntegerField(null=True)  # two digests, by which `store.duplicates` finds that
    usage_key = models.BigIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "trace_id", "span_id"], name="one_row_for_each_span")]
        indexes = [
            models.Index(
                fields=["run_id", "started_at"], condition=models.Q(run_id__isnull=False), name="spans_of_a_run"
            ),
            models.Index(
                fields=["response_key", "ended_at"],
                condition=models.Q(response_key__isnull=False),
                name="calls_by_response",
            ),
            models.Index(
                fields=["usage_key", "ended_at"], condition=models.Q(usage_key__isnull=False), name="calls_by_usage"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def duration_ms(self) -> float | None:
        return None if self.ended_at is None else (self.ended_at - self.started_at).total_seconds() * 1000


class SpanPayload(models.Model):
    """The large part of a span, which expires first."""

    span = models.OneToOneField(Span, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="payload")
    body = models.TextField()  # JSON, as text: it is never queried, and the order of its keys is kept


class SpanLog(models.Model):
    """Content that was sent as a log record. It is read as an event of its span, which may come sooner or later."""

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    address = models.CharField(max_length=200)  # how its span is found: see `traces.logs`
    digest = models.CharField(max_length=32)
    trace_id = models.CharField(max_length=32, blank=True)
    at = models.DateTimeField()
    body = models.TextField()  # the event, as JSON

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "address", "digest"], name="one_row_for_each_log")]
        indexes = [
            models.Index(fields=["fleet", "trace_id"], name="logs_of_a_trace"),
            models.Index(fields=["fleet", "at"], name="logs_by_age"),
        ]


class SpanWords(models.Model):
    """The distinct words of a span. The database's full-text index is built on this table."""

    span = models.OneToOneField(Span, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+")
    words = models.TextField()


class SearchBacklog(models.Model):
    """Spans that were written, and whose words are yet to be indexed."""

    span_pks = models.TextField()  # a JSON list


class ChangedTraces(models.Model):
    """The traces that one batch from elsewhere added to, whose runs are yet to be made or corrected."""

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    trace_ids = models.TextField()  # a JSON list


class Totals(Counts):
    known_cost = models.DecimalField(max_digits=30, decimal_places=10, default=0)
    calls = models.BigIntegerField(default=0)  # to a model
    unpriced_calls = models.BigIntegerField(default=0)  # without a price, or without usage

    class Meta:
        abstract = True

    @property
    def cost(self) -> Decimal | None:
        return None if self.unpriced_calls else self.known_cost


class Trace(Totals):
    trace_id = models.CharField(max_length=32)
    ingested = models.BooleanField()  # it began elsewhere
    root_span_id = models.CharField(max_length=16, blank=True)  # blank until a span without a parent has come
    name = models.CharField(max_length=NAME_LENGTH, blank=True)
    status = models.CharField(max_length=16, choices=Status)  # the root's
    span_count = models.BigIntegerField(default=0)
    error_count = models.BigIntegerField(default=0)
    running_count = models.BigIntegerField(default=0)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField()  # the latest moment of any span so far
    revision = models.BigIntegerField(default=0)  # rises with every change to its spans
    logs_arrived_at = models.DateTimeField(null=True)  # the last that came after one of its spans
    payloads_expired = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "trace_id"], name="one_row_for_each_trace")]
        indexes = [
            models.Index(fields=["fleet", "ingested", "started_at", "id"], name="traces_by_start"),
            models.Index(fields=["fleet", "started_at", "id"], name="all_traces_by_start"),
            models.Index(
                fields=["fleet", "started_at", "id"],
                condition=models.Q(ingested=True, status="error"),
                name="failed_ingested_traces",
            ),
            models.Index(
                fields=["fleet", "started_at"], condition=models.Q(payloads_expired=False), name="traces_with_payloads"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def duration_ms(self) -> float:
        return (self.ended_at - self.started_at).total_seconds() * 1000


class TraceSession(models.Model):
    """A session or conversation that a span of an ingested trace names."""

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    session = models.CharField(max_length=LABEL_LENGTH)
    trace_id = models.CharField(max_length=32)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["fleet", "session", "trace_id"], name="one_row_for_each_session")
        ]
        indexes = [models.Index(fields=["fleet", "trace_id"], name="sessions_of_a_trace")]


class HourlyUsage(Totals):
    """What ingested spans used. Our own runs' spend has a ledger."""

    hour = models.DateTimeField()
    role = models.CharField(max_length=LABEL_LENGTH, blank=True)
    model = models.CharField(max_length=LABEL_LENGTH, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "hour", "role", "model"], name="one_row_for_each_hour")]


class ObservedRole(models.Model):
    """An agent that runs elsewhere, known from its spans."""

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="observed_roles", db_index=False, db_constraint=False)
    name = models.CharField(max_length=LABEL_LENGTH)
    invocations = models.BigIntegerField(default=0)
    failures = models.BigIntegerField(default=0)
    last_seen_at = models.DateTimeField()
    last_trace_id = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "name"], name="one_observed_role_for_each_name")]

    def __str__(self) -> str:
        return self.name


class PendingExport(models.Model):
    """A finished run whose spans have not reached the OTLP endpoint yet."""

    run_id = models.UUIDField(primary_key=True)
    due_at = models.DateTimeField(db_index=True)  # the next attempt; during one, the end of its lease
    created_at = models.DateTimeField()
