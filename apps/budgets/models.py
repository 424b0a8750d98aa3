from datetime import datetime

from django.db import models
from django.db.models import Q

from apps.accounts.models import Team
from apps.core import clock
from apps.fleets.models import Fleet, Role
from apps.runs.models import Run
from apps.runs.states import Mode


class Spend(models.Model):
    """The ledger: one row for each model call. Every budget counts it, so it outlives its run and its fleet."""

    class Purpose(models.TextChoices):
        TURN = "turn"
        SUMMARY = "summary"
        JUDGE = "judge"
        SEARCH = "search"

    fleet = models.ForeignKey(Fleet, models.SET_NULL, null=True, related_name="spend", db_index=False)
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+", db_index=False)
    role = models.ForeignKey(Role, models.SET_NULL, null=True, related_name="spend")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="spend")
    charged_roles = models.TextField()  # the ids of its role and its callers' roles, as /3/7/
    purpose = models.CharField(max_length=10, choices=Purpose, default=Purpose.TURN)
    mode = models.CharField(max_length=10, default=Mode.REAL.value, db_default=Mode.REAL.value)  # outlives its run
    model = models.CharField(max_length=200)
    fresh_input = models.PositiveBigIntegerField()
    cache_read = models.PositiveBigIntegerField()
    cache_write_5m = models.PositiveBigIntegerField()
    cache_write_1h = models.PositiveBigIntegerField()
    output = models.PositiveBigIntegerField()
    web_searches = models.PositiveIntegerField(default=0, db_default=0)
    cost = models.DecimalField(max_digits=18, decimal_places=9, null=True)  # null: price unknown
    at = models.DateTimeField(default=clock.now, db_index=True)

    class Meta:
        verbose_name_plural = "spend"
        indexes = [models.Index(fields=["fleet", "at"]), models.Index(fields=["team", "at"])]


class Total(models.Model):
    """The ledger, added up by day in UTC and by quarter of an hour, so that no budget reads a period's rows.

    Triggers on the ledger keep it, in the statement that changes a row: see the migration `0006_totals`.
    It is in no backup, since restoring the ledger fills it again.
    """

    DAY, QUARTER = 86_400, 900  # every zone's midnight is on a quarter of an hour

    pk = models.CompositePrimaryKey("fleet_id", "seconds", "start", "team_id", "charged_roles")
    fleet_id = models.BigIntegerField()  # 0: deleted
    team_id = models.BigIntegerField()  # 0: none
    charged_roles = models.TextField()
    seconds = models.IntegerField()
    start = models.BigIntegerField()  # Unix time
    tokens = models.BigIntegerField()
    cost = models.DecimalField(max_digits=30, decimal_places=9)

    class Meta:
        managed = False

    @classmethod
    def since(cls, moment: datetime, whose: Q) -> "models.QuerySet[Total]":
        """The quarters up to midnight in UTC, and whole days from there."""
        start = int(moment.timestamp())
        midnight = start + -start % cls.DAY
        days = Q(seconds=cls.DAY, start__gte=midnight)
        quarters = Q(seconds=cls.QUARTER, start__gte=start, start__lt=midnight)
        return cls.objects.filter(whose & days | whose & quarters)  # or SQLite reads all the totals of a fleet


class SharedBudget(models.Model):
    """A cap on several fleets: a team's, or without a team the whole organisation's. Its periods are in UTC."""

    class Period(models.TextChoices):
        DAY = "day"
        WEEK = "week"
        MONTH = "month"

    team = models.ForeignKey(
        Team, models.CASCADE, null=True, blank=True, related_name="budgets", help_text="Empty: the whole organisation."
    )
    usd = models.DecimalField("dollars", max_digits=12, decimal_places=2, null=True, blank=True)
    tokens = models.PositiveBigIntegerField(null=True, blank=True)
    per = models.CharField(max_length=5, choices=Period, default=Period.MONTH)

    class Meta:
        verbose_name = "team or organisation budget"
        constraints = [
            models.CheckConstraint(
                condition=Q(usd__isnull=False, usd__gte=0, tokens=None) | Q(usd=None, tokens__isnull=False),
                name="budget_in_dollars_or_tokens",
                violation_error_message="Give the budget in dollars or in tokens, not both.",
            )
        ]

    def __str__(self) -> str:
        return f"{self.team or 'Organisation'}, each {self.per}"
