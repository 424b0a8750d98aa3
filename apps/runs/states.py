"""The words in which a run's life is recorded."""

from dataclasses import dataclass, field
from datetime import datetime

from django.db import models


class Status(models.TextChoices):
    QUEUED = "queued", "Queued"
    RUNNING = "running", "Running"
    WAITING = "waiting", "Waiting"
    SUCCEEDED = "succeeded", "Succeeded"
    FAILED = "failed", "Failed"
    TIMED_OUT = "timed_out", "Timed out"
    OVER_BUDGET = "over_budget", "Over budget"
    TURNED_AWAY = "turned_away", "Turned away"
    CANCELLED = "cancelled", "Cancelled"


UNFINISHED = (Status.QUEUED, Status.RUNNING, Status.WAITING)
FAILURES = tuple(status for status in Status if status not in (*UNFINISHED, Status.SUCCEEDED))


class Trigger(models.TextChoices):
    API = "api", "API"
    MANUAL = "manual", "By hand"
    CRON = "cron", "Schedule"
    WEBHOOK = "webhook", "Webhook"
    SLACK = "slack", "Slack"
    CHAT = "chat", "Chat"
    HANDOFF = "handoff", "Hand-off"
    DELEGATE = "delegate", "Delegation"
    OBSERVED = "observed", "Ran elsewhere"


SOMEONE_WAITS = (Trigger.API, Trigger.SLACK, Trigger.CHAT)


class Mode(models.TextChoices):
    REAL = "real"
    TRIAL = "trial"  # it publishes and delivers nothing
    REPLAY = "replay"  # nor does this, and it takes what it can from another chain's record


class Origin(models.TextChoices):
    """Who wrote the text of a tool's result."""

    WEB = "web"
    SERVICE = "service"  # an HTTP, MCP or Python tool
    KNOWLEDGE = "knowledge"
    MEMORY = "memory"
    SUB_AGENT = "sub_agent"
    PERSON = "person"
    FLEETDASH = "fleetdash"


class Reason(models.TextChoices):
    """Why a run is not running. The first six are for queued runs, the rest for waiting ones."""

    FLEET_LIMIT = "fleet_limit", "All of the fleet's slots are taken"
    ROLE_LIMIT = "role_limit", "The role is at its limit"
    CONVERSATION_BUSY = "conversation_busy", "An earlier message in the conversation is still being answered"
    FLEET_PAUSED = "fleet_paused", "The fleet is paused"
    ROLE_PAUSED = "role_paused", "The role is paused"
    NO_WORKER = "no_worker", "No worker has picked it up"
    SUB_AGENT = "sub_agent", "Waiting for a sub-agent"
    PERSON = "person", "Waiting for a person"
    RETRY = "retry", "Waiting to try the model again"


PAUSED = (Reason.FLEET_PAUSED, Reason.ROLE_PAUSED)


class Fault(models.TextChoices):
    """What went wrong in a run or a tool call, recorded when it did."""

    SOURCE_UNREACHABLE = "source_unreachable"
    TOOL_FAILED = "tool_failed"
    BAD_CALL = "bad_call"  # the tool was not offered, or the input broke its schema
    CONTRACT_VIOLATED = "contract_violated"
    HANDOFF_MISSING = "handoff_missing"
    MEMORY_MISS = "memory_miss"
    MEMORY_DENIED = "memory_denied"
    QUEUE_BLOCKED = "queue_blocked"
    BUDGET_EXCEEDED = "budget_exceeded"
    TIMED_OUT = "timed_out"
    HOOK_DENIED = "hook_denied"
    NOT_APPROVED = "not_approved"
    SUB_AGENT_FAILED = "sub_agent_failed"
    MODEL_ERROR = "model_error"
    MODEL_REFUSED = "model_refused"
    OUTPUT_TRUNCATED = "output_truncated"
    LOOP_DETECTED = "loop_detected"
    MAX_TURNS = "max_turns"
    DEPTH_EXCEEDED = "depth_exceeded"
    ROLE_REMOVED = "role_removed"
    WORKER_LOST = "worker_lost"
    CANCELLED = "cancelled"
    INTERNAL_ERROR = "internal_error"
    PROGRAM_FAILED = "program_failed"  # the code around an agent that runs elsewhere


class Gap(models.TextChoices):
    """What the spans of a run that ran elsewhere do not show."""

    NO_ANSWER = "no_answer"  # the sender did not record it, so a blank `output` means nothing
    NO_INPUT = "no_input"
    NO_RESULTS = "no_results"  # of some of its tool calls
    NO_CALLS = "no_calls"  # its trace tells of no model call
    NO_ROOT = "no_root"
    NO_PRODUCER = "no_producer"  # a hand-off feeds its role, and no run was found that it came from
    TOO_LARGE = "too_large"  # only a part of the run was read
    TOO_MANY_SPANS = "too_many_spans"  # only a part of its trace was
    MORE_EXPECTED = "more_expected"  # the rest of its chain may still arrive


class FollowUp(models.TextChoices):
    """The steps that are due once a run has ended."""

    REPLY = "reply", "Replying to whoever asked"
    DELIVERY = "delivery", "Delivering the answer"
    GRADING = "grading", "Grading the answer"
    VERDICT = "verdict", "Storing the verdict"
    EXPORT = "export", "Exporting the spans"
    OUTCOME_ALERTS = "outcome_alerts", "Updating the alerts about outcomes"
    RUN_ALERTS = "run_alerts", "Updating the alerts about failed runs"
    BUDGET_ALERTS = "budget_alerts", "Updating the alerts about budgets"
    SCORE_ALERTS = "score_alerts", "Updating the alerts about scores"


SENDING = (FollowUp.REPLY, FollowUp.DELIVERY)


@dataclass(frozen=True)
class Ending:
    status: Status
    output: str = ""
    error: str = ""
    fault: str = ""
    subjects: list[str] = field(default_factory=list)

    @classmethod
    def failure(cls, fault: Fault, error: str, *subjects: str) -> "Ending":
        return cls(Status.FAILED, error=error, fault=fault, subjects=list(subjects))


@dataclass(frozen=True)
class Suspension:
    """The run gives up its slot and its thread. Without a reason it goes straight back to the queue."""

    reason: Reason | None = None
    until: datetime | None = None
