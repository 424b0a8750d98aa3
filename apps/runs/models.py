import json
import uuid
from datetime import timedelta
from decimal import Decimal
from functools import cached_property

from django.db import models
from django.db.models import Q

from apps.accounts.models import User
from apps.core import clock, rows
from apps.core.verbatim import VerbatimJSONField
from apps.fleets.models import ContractVersion, Fleet, Role, RoleVersion, parsed_spec
from apps.fleets.spec import EvalSpec, FleetSpec
from apps.runs.states import SENDING, UNFINISHED, Fault, Mode, Origin, Reason, Status, Trigger

HAS_A_FAULT = Q(unrecovered__gt=0) | Q(cause__gt="")
_WAS_HARMED = HAS_A_FAULT | Q(broken_input=True) | Q(unsent=True)
# SQLite cannot match a test of JSON keys with an index's condition, so the index takes every failed follow-up.
_MAY_BE_DEGRADED = _WAS_HARMED | ~Q(follow_up_errors={})
# A run that succeeded is not plain green if it had a fault, was handed one, or its answer did not go out.
IS_DEGRADED = _MAY_BE_DEGRADED & (_WAS_HARMED | Q(follow_up_errors__has_any_keys=SENDING))


class Conversation(models.Model):
    """Runs that share one history. Journals never change, so a fork points at its source's runs and copies nothing."""

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="conversations")
    role = models.ForeignKey(Role, models.CASCADE, related_name="conversations")
    name = models.CharField(max_length=200)
    source = models.ForeignKey("self", models.SET_NULL, null=True, related_name="branches")
    inherited_run_ids = models.JSONField(default=list)
    restarted = models.BooleanField(default=False)  # the model sees a summary of the inherited runs
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "name"], name="one_conversation_for_each_name")]
        indexes = [models.Index(fields=["fleet", "created_at"])]

    def __str__(self) -> str:
        return self.name


class Setup(models.Model):
    """The system prompt and tools that a run began with. Runs that had the same share one row."""

    digest = models.CharField(max_length=64, primary_key=True)
    system = models.TextField()
    tools = VerbatimJSONField()


class Replay(models.Model):
    """A finished chain, run again in the world as it was. Its runs are a chain of their own."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="replays")
    original = models.ForeignKey("Run", models.CASCADE, related_name="replays")  # the chain's first run
    recorded_definition = VerbatimJSONField()  # the fleet as the original ran on it
    later_definition = VerbatimJSONField(null=True)  # the fleet of its own day, if the changes were made to that
    definition = VerbatimJSONField()  # what it goes by
    role_versions = models.ManyToManyField(RoleVersion, related_name="replays")
    contract_versions = models.ManyToManyField(ContractVersion, related_name="replays")
    results = VerbatimJSONField(default=dict)  # other results of tool calls, as `shown` and `value`, by span id
    evals = VerbatimJSONField(default=dict)  # beside the roles' own, by role
    created_at = models.DateTimeField(default=clock.now)

    @cached_property
    def spec(self) -> FleetSpec:
        return parsed_spec(json.dumps(self.definition))

    @cached_property
    def recorded_spec(self) -> FleetSpec:
        return parsed_spec(json.dumps(self.recorded_definition))

    def evals_of(self, role: str) -> list[EvalSpec]:
        return [EvalSpec.model_validate(written) for written in self.evals.get(role, [])]

    @property
    def recorded_runs(self) -> "models.QuerySet[Run]":
        return Run.objects.filter(fleet=self.fleet_id, trace_id=self.original.trace_id)


class Run(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="runs", db_index=False)
    role = models.ForeignKey(Role, models.CASCADE, related_name="runs", db_index=False)
    role_version = models.ForeignKey(RoleVersion, models.RESTRICT, related_name="runs")
    setup = models.ForeignKey(Setup, models.PROTECT, null=True, related_name="+")

    # What was asked
    trigger = models.CharField(max_length=10, choices=Trigger)
    input = models.TextField(blank=True)
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.REAL)
    requested_by = models.CharField(max_length=254, blank=True)
    requested_by_account = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    idempotency_key = models.CharField(max_length=255, blank=True)
    reply_to = models.JSONField(null=True)  # where someone outside waits for the answer

    # Where it comes from, beside its `received_handoffs`
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    root_id = models.UUIDField(db_index=True)  # the top of its delegation tree, which may be itself
    ancestor_ids = models.JSONField(default=list)  # its callers, the root first
    predecessor_ids = models.JSONField(default=list)  # if it ran elsewhere, the runs just before it in its trace
    broken_input = models.BooleanField(default=False)  # a run before it in the chain had lasting errors, or a cause
    retry_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="retries")
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="runs", db_index=False)
    conversation_turn = models.PositiveIntegerField(null=True)
    trace_id = models.CharField(max_length=32)  # a sender chooses its own, so it names a chain only within a fleet
    span_id = models.CharField(max_length=16)
    parent_span_id = models.CharField(max_length=16, blank=True)
    linked_span = models.JSONField(null=True)  # the run that it retries, or the conversation's turn before

    # What it has been given; see `apps.runs.labels`
    labels = models.JSONField(default=list, db_default=[])  # sorted, and they only grow
    label_sources = models.JSONField(default=dict, db_default={})  # for each label, a list of where it came from
    input_label_sources = models.JSONField(null=True)  # those of its input, with which a retry or a replay begins

    # In a replay
    replay = models.ForeignKey(Replay, models.CASCADE, null=True, related_name="runs", db_index=False)
    original = models.ForeignKey("self", models.SET_NULL, null=True, related_name="replayed_as", db_index=False)

    # Its place in a chain that fans out or joins
    branch = models.TextField(blank=True)  # the position of its item in each list on the way, such as 0012.0003
    item = models.TextField(blank=True)  # what people call that item
    once_key = models.CharField(max_length=64, blank=True)  # the item, join or retry that it is the only run for
    replaced = models.BooleanField(default=False)  # a retry in its chain counts instead, of it or of a run before it

    # What a retry keeps
    triggered_at = models.DateTimeField()  # when its chain began; {week} and {date} come from this
    baseline_at = models.DateTimeField(null=True)  # pages are compared with what had been published by then
    effect_key = models.CharField(max_length=64)  # the idempotency keys of its tool calls derive from this

    # Scheduling
    status = models.CharField(max_length=12, choices=Status, default=Status.QUEUED)
    begun = models.BooleanField(default=False)  # it, or its caller, has started; such runs are admitted first
    wait_reason = models.CharField(max_length=20, choices=Reason, blank=True)
    rung_at = models.DateTimeField(null=True)  # when its task was last enqueued
    wake_at = models.DateTimeField(null=True)
    give_up_at = models.DateTimeField(null=True)
    deadline = models.DateTimeField(null=True)
    time_left = models.DurationField(null=True)  # takes the deadline's place while the clock stands still
    attempt = models.PositiveIntegerField(default=0)
    crashes = models.PositiveIntegerField(default=0)
    worker = models.CharField(max_length=200, blank=True)
    lease_expires_at = models.DateTimeField(null=True)

    # How it went
    created_at = models.DateTimeField(default=clock.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    output = models.TextField(blank=True)
    error = models.TextField(blank=True)
    fault = models.CharField(max_length=20, choices=Fault, blank=True)
    fault_subjects = models.JSONField(default=list)
    gaps = models.JSONField(default=list)  # if it ran elsewhere, each `Gap` in its spans
    unrecovered = models.PositiveIntegerField(default=0)  # failed calls, its sub-agents' too, that were not made good
    evidence = models.JSONField(null=True)  # what its payloads showed; see `apps.evidence`
    cause = models.CharField(max_length=20, blank=True, default="", db_default="")  # a silent one, from Why
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    cost = models.DecimalField(max_digits=18, decimal_places=9, null=True, default=Decimal)  # null: price unknown
    followed_up = models.BooleanField(default=False)  # whether what is due after its end has been done
    follow_up_errors = models.JSONField(default=dict)  # by the step that raised, until it works
    follow_up_tries = models.PositiveIntegerField(default=0)
    follow_up_again_at = models.DateTimeField(null=True)
    unsent = models.BooleanField(default=False)  # sending its answer somewhere has failed, or was refused
    delivered_again = models.BooleanField(default=False)  # a person passed on its rejected payload
    payloads_expired = models.BooleanField(default=False)
    expired_output_length = models.PositiveIntegerField(default=0)  # of an answer that retention has removed

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["role", "idempotency_key"], condition=~Q(idempotency_key=""), name="one_run_for_each_key"
            ),
            models.UniqueConstraint(
                fields=["role", "once_key"], condition=~Q(once_key=""), name="one_run_for_each_item_or_join"
            ),
            models.UniqueConstraint(fields=["conversation", "conversation_turn"], name="one_run_for_each_turn"),
            models.CheckConstraint(
                condition=Q(status__in=UNFINISHED, ended_at=None)
                | (~Q(status__in=UNFINISHED) & Q(ended_at__isnull=False)),
                name="only_finished_runs_have_an_end",
            ),
            models.CheckConstraint(
                condition=~Q(status=Status.RUNNING) | Q(lease_expires_at__isnull=False), name="running_needs_a_lease"
            ),
        ]
        indexes = [
            models.Index(fields=["status", "fleet", "-begun", "branch", "created_at"], name="run_queue_order"),
            models.Index(fields=["trace_id", "role"], condition=Q(ended_at=None), name="run_under_way"),
            models.Index(fields=["fleet", "created_at"], name="run_by_fleet"),
            # Without it, SQLite walks all of a fleet's runs to find three or more of them by their ids.
            models.Index(fields=["id", "fleet"], name="run_in_fleet"),
            models.Index(fields=["role", "created_at"], name="run_by_role"),
            models.Index(fields=["trace_id", "fleet", "created_at"], name="run_by_trace"),
            models.Index(fields=["fleet", "status", "created_at"], name="run_by_status"),
            models.Index(fields=["fleet", "trigger", "created_at"], name="run_by_trigger"),
            models.Index(fields=["fleet", "status", "created_at"], condition=_MAY_BE_DEGRADED, name="run_degraded"),
            models.Index(fields=["ended_at"], condition=Q(followed_up=False), name="run_not_followed_up"),
            models.Index(
                fields=["follow_up_again_at"], condition=Q(follow_up_again_at__isnull=False), name="run_to_follow_up"
            ),
            models.Index(fields=["fleet", "created_at"], condition=Q(payloads_expired=False), name="run_with_payloads"),
            models.Index(fields=["replay"], condition=Q(replay__isnull=False), name="run_by_replay"),
            models.Index(fields=["original"], condition=Q(original__isnull=False), name="run_by_original"),
        ]

    def __str__(self) -> str:
        return f"{self.role} {self.short_id}"

    @property
    def short_id(self) -> str:
        return self.id.hex[:8]

    @property
    def is_trial(self) -> bool:
        return self.mode == Mode.TRIAL

    @property
    def is_real(self) -> bool:
        """Whether what it does may be published, delivered, alerted and scored."""
        return self.mode == Mode.REAL

    @property
    def fleet_spec(self) -> FleetSpec:
        """The definition that it goes by: the fleet's, or its replay's. Limits and budgets are always the fleet's."""
        return self.replay.spec if self.replay else self.fleet.spec

    @property
    def fleet_specs(self) -> list[FleetSpec]:
        """The definitions whose guard and marks bind it. A replay cannot shed the fleet's present ones."""
        return [self.fleet.spec, self.replay.spec] if self.replay else [self.fleet.spec]

    @property
    def is_observed(self) -> bool:
        """Whether it ran elsewhere, and was made from its spans."""
        return self.trigger == Trigger.OBSERVED

    @property
    def evals(self) -> list[EvalSpec]:
        """Its version's, and in a replay what the case expects."""
        return [*self.role_version.spec.evals, *(self.replay.evals_of(self.role.name) if self.replay else [])]

    @property
    def is_finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def has_lost_its_worker(self) -> bool:
        """True until a scheduler puts it back in the queue, which never happens if that died too."""
        expiry = self.lease_expires_at
        return self.status == Status.RUNNING and expiry is not None and expiry < clock.now()

    @property
    def is_undelivered(self) -> bool:
        return self.unsent or any(step in self.follow_up_errors for step in SENDING)

    @property
    def was_handed_its_input(self) -> bool:
        """Whether a hand-off started it, or the run that it retries."""
        return self.continues_a_chain or bool(self.retry_of_id and self.producers)

    @property
    def continues_a_chain(self) -> bool:
        """Whether a hand-off started it, or it is a retry that stayed in its chain."""
        return self.trigger == Trigger.HANDOFF or bool(self.once_key)

    @property
    def first_trigger(self) -> str:
        """A retry is started by hand, on behalf of whatever started the first attempt."""
        run = self
        while run.retry_of:
            run = run.retry_of
        return run.trigger

    @property
    def duration(self) -> timedelta | None:
        return (self.ended_at or clock.now()) - self.started_at if self.started_at else None

    @property
    def lineage_ids(self) -> list[str]:
        """Its callers and itself: the runs whose unpublished work it sees."""
        return [*self.ancestor_ids, str(self.id)]

    @cached_property
    def producers(self) -> list["Run"]:
        """The runs whose hand-offs are its input, and those that ran just before it elsewhere."""
        producers = Run.objects.filter(handoffs__consumer_runs=self).distinct()
        if self.predecessor_ids:
            producers = Run.objects.filter(id__in=[*self.predecessor_ids, *producers.values_list("id", flat=True)])
        producers = producers.select_related("role")
        return list(producers.only("role__name", "trace_id", "span_id", "parent", "created_at").order_by("created_at"))

    @cached_property
    def observed_prompt(self) -> str:
        """The system prompt that its spans show. A program may put anything there, so it expires with the journal."""
        first = self.steps.filter(turn=0, position=0).values_list("value", flat=True).first()
        return first or ""

    def change(self, **fields: object) -> None:
        """Writes these fields and no others, since a worker's heartbeat writes to the row too."""
        for name, value in fields.items():
            setattr(self, name, value)
        rows.update(self, *fields)


class Precedence(models.Model):
    """That one role which runs elsewhere has been seen to begin before another, in the same trace."""

    earlier = models.ForeignKey(Role, models.CASCADE, related_name="+")
    later = models.ForeignKey(Role, models.CASCADE, related_name="+", db_index=False)
    last_seen_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["later", "earlier"], name="each_precedence_once")]


class Step(models.Model):
    """One entry of a run's journal. A reply is at position 0 of its turn, and the results of its calls follow."""

    class Kind(models.TextChoices):
        PROMPT = "prompt"
        REPLY = "reply"
        RESULT = "result"
        DISCARDED = "discarded"  # an unusable reply; the model never sees it again
        FAILED = "failed"  # a call that gave no reply; its tag is the kind of error
        SUMMARY = "summary"  # takes the place of everything before it
        FORGET_THINKING = "forget_thinking"  # the thinking blocks before it no longer verify
        CLEARING = "clearing"  # names the results that the model no longer sees whole
        FALLBACK = "fallback"  # from here on, the role's fallback model answers

    run = models.ForeignKey(Run, models.CASCADE, related_name="steps", db_index=False)
    turn = models.PositiveIntegerField()
    position = models.PositiveIntegerField(default=0)
    kind = models.CharField(max_length=16, choices=Kind)
    tag = models.CharField(max_length=50, blank=True)  # a reply's stop reason, or why the step was added
    content = VerbatimJSONField()  # Messages API content blocks
    value = VerbatimJSONField(null=True)  # a tool's result before it was worded or cut for the model
    request_digest = models.CharField(max_length=32, blank=True)  # of the model request that led to it
    copied_from = models.PositiveBigIntegerField(null=True)  # in a replay, the id of the recorded step
    context_tokens = models.PositiveBigIntegerField(null=True)  # of the history up to this reply, by its usage
    labels = models.JSONField(null=True)  # the run's when the model wrote this reply, if it had any
    span_id = models.CharField(max_length=16, blank=True)
    at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "turn", "position"], name="each_step_once")]


class ToolCall(models.Model):
    """Where one tool call stands, and how it ended. What the model was told is in the journal."""

    class State(models.TextChoices):
        RUNNING = "running"
        ASKING = "asking"  # whether it may run
        DEFERRED = "deferred"  # it runs elsewhere: in a sub-agent, or with a person
        OK = "ok"
        ERROR = "error"

    run = models.ForeignKey(Run, models.CASCADE, related_name="calls", db_index=False)
    turn = models.PositiveIntegerField()
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=200)
    subject = models.TextField(blank=True)  # the URL, key, contract or role that it is about
    origin = models.CharField(max_length=10, choices=Origin, blank=True)  # of its result's text
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    ready = models.BooleanField(default=False)  # what it waited for has happened
    live = models.BooleanField(null=True)  # a replay made it, because it was not on record
    child = models.OneToOneField(Run, models.SET_NULL, null=True, related_name="delegated_by")
    fault = models.CharField(max_length=20, choices=Fault, blank=True)
    fault_subjects = models.JSONField(default=list)
    error = models.TextField(blank=True)
    label_sources = models.JSONField(null=True)  # what its result or its error brought
    harmless = models.BooleanField(default=False, db_default=False)  # it failed, and that changed nothing
    request_digest = models.CharField(max_length=32)
    result_digest = models.CharField(max_length=32, blank=True)
    span_id = models.CharField(max_length=16)
    started_at = models.DateTimeField(default=clock.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "turn", "position"], name="each_call_once")]

    @property
    def is_waiting(self) -> bool:
        return self.state in (self.State.ASKING, self.State.DEFERRED)


class Wait(models.Model):
    """A stretch in the queue, with the reason and the slot holders of the moment that it began."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="waits")
    reason = models.CharField(max_length=20, choices=Reason)
    holder_ids = models.JSONField(default=list)
    limit = models.PositiveIntegerField(null=True)
    span_id = models.CharField(max_length=16)
    started_at = models.DateTimeField(default=clock.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run"], condition=Q(ended_at=None), name="one_open_wait")]
