"""A cause: what went wrong, where, the evidence for it, and what to do about it."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.diagnosis.wording import sentence
from apps.runs.models import Run

MAX_EVIDENCE_LINKS = 10


class Code(models.TextChoices):
    """Each has a rule of the same name in `rules`."""

    SOURCE_UNREACHABLE = "source_unreachable", _("Sites could not be reached")
    TOOL_FAILED = "tool_failed", _("A tool failed")
    CONTRACT_CHANGED = "contract_changed", _("The contract changed")
    CONTRACT_VIOLATED = "contract_violated", _("The hand-off broke its contract")
    HANDOFF_MISSING = "handoff_missing", _("Nothing was handed over")
    MEMORY_EVICTED = "memory_evicted", _("Memory was evicted")
    MEMORY_NEVER_WRITTEN = "memory_never_written", _("Not in memory")
    MEMORY_DENIED = "memory_denied", _("No access to memory")
    QUEUE_BLOCKED = "queue_blocked", _("Held up in the queue")
    BUDGET_EXCEEDED = "budget_exceeded", _("Over budget")
    TIMED_OUT = "timed_out", _("Out of time")
    HOOK_DENIED = "hook_denied", _("Not allowed")
    APPROVAL_PENDING = "approval_pending", _("No decision from a person")
    MODEL_ERROR = "model_error", _("The model failed")
    MODEL_REFUSED = "model_refused", _("The model refused")
    OUTPUT_TRUNCATED = "output_truncated", _("The answer was cut off")
    LOOP_DETECTED = "loop_detected", _("Loop detected")
    MAX_TURNS = "max_turns", _("Too many turns")
    DEPTH_EXCEEDED = "depth_exceeded", _("Delegation went too deep")
    ROLE_CHANGED = "role_changed", _("The role was changed")
    ROLE_PAUSED = "role_paused", _("Paused by a person")
    SCHEDULE_MISSED = "schedule_missed", _("A scheduled run was missed")
    NO_WORKER = "no_worker", _("No worker ran it")
    PROGRAM_FAILED = "program_failed", _("The program failed")
    DELIVERY_FAILED = "delivery_failed", _("Not delivered")
    SOURCES_SKIPPED = "sources_skipped", _("Sources skipped")
    EMPTY_RESULT = "empty_result", _("A tool gave nothing")
    RESULT_TRUNCATED = "result_truncated", _("A result was cut")
    STALE_MEMORY = "stale_memory", _("Old memory was used")
    NON_ANSWER = "non_answer", _("No real answer")
    REPEATED_ANSWER = "repeated_answer", _("Same answer as before")
    FINDINGS_DROPPED = "findings_dropped", _("Findings left out")
    UNSUPPORTED_FIGURE = "unsupported_figure", _("Figure without a source")
    EVAL_FAILED = "eval_failed", _("A required eval did not pass")
    RATED_BAD = "rated_bad", _("Rated as not useful")
    RUN_CANCELLED = "run_cancelled", _("Cancelled")
    INTERNAL_ERROR = "internal_error", _("An error inside fleetdash")


class Stage(IntEnum):
    """Orders the causes of one run."""

    BEFORE = auto()  # it kept the run from working at all
    ENDING = auto()  # it ended the run, whatever else had happened
    CALL = auto()  # a call failed and the run went on
    AFTER = auto()  # it follows from the run's failed calls, if there are any
    LAST = auto()  # any other cause in the run may explain it


class Page(Enum):
    """Where people see evidence or fix a fault. The dashboard maps these to URLs."""

    RUN = auto()
    SPAN = auto()
    HANDOFF = auto()
    CONTRACT = auto()
    MEMORY_ENTRY = auto()
    ROLE = auto()
    QUEUE = auto()
    APPROVALS = auto()
    SPEND = auto()
    DELIVERIES = auto()
    EDIT_ROLE = auto()
    TEST_SOURCES = auto()
    EDIT_CONTRACT = auto()
    EDIT_FLEET = auto()
    EDIT_SHARED_BUDGETS = auto()
    ENTER_PRICE = auto()
    MODEL_KEY = auto()
    RESTORE_ROLE = auto()
    RESTORE_CONTRACT = auto()


class Action(Enum):
    """What one press of a button does."""

    START = auto()
    RETRY = auto()
    RETRY_BRANCHES = auto()
    START_JOIN = auto()
    CANCEL = auto()
    RESUME_FLEET = auto()
    RESUME_ROLE = auto()
    DELIVER_AGAIN = auto()
    RELEASE = auto()
    SEND_AGAIN = auto()


class Link(NamedTuple):
    label: str
    to: Page | Action
    target: tuple[object, ...] = ()  # what it is about, within the fleet
    role: str = ""  # whose owner may use it too


@dataclass(frozen=True, kw_only=True, eq=False)
class Cause:
    code: Code
    role: str
    run: Run | None = None  # none for the run that should exist and does not
    span_id: str = ""
    at: datetime | None = None
    subjects: list[str] = field(default_factory=list)
    clause: str  # short enough for a headline: "the scan could not reach 3 of 8 sites"
    aside: str = ""  # the particulars, which follow the clause in brackets
    effect: str = ""  # what came of it: "it handed over no findings"
    detail: str = ""  # further sentences
    fix: str
    evidence: list[Link] = field(default_factory=list)
    remedies: list[Link] = field(default_factory=list)
    stage: Stage = Stage.ENDING
    suspect: bool = False  # it is inferred, and the records do not prove that it did harm
    silent: bool = False  # nothing raised an error
    topics: list[str] = field(default_factory=lambda: [""])  # what an owner dismisses it for, from then on
    shown_in: Run | None = None  # the later run that suffered from it, if that is where it was noticed

    @property
    def is_unannounced(self) -> bool:
        """Whether only the diagnosis tells of it, and no run's status or failed call."""
        return self.silent or self.code in (Code.EVAL_FAILED, Code.RATED_BAD)

    @property
    def statement(self) -> str:
        text = f"{self.clause} ({self.aside.rstrip('.')})" if self.aside else self.clause
        return _("{cause}, so {effect}").format(cause=text, effect=self.effect) if self.effect else text

    @property
    def text(self) -> str:
        doubt = _("That is probably a fault, but the records do not prove it.") if self.silent and self.suspect else ""
        return " ".join(str(part) for part in (sentence(self.statement), self.detail, doubt) if part)


def span_link(run: Run, span_id: str, label: str) -> Link:
    return Link(label, Page.SPAN, (run.trace_id, span_id))


def run_link(run: Run) -> Link:
    return Link(_("Run {id}").format(id=run.short_id), Page.RUN, (run.id,))


def edit_role(name: str, label: str = "") -> Link:
    return Link(label or _("Edit {role}").format(role=name), Page.EDIT_ROLE, (name,), name)


def edit_fleet(label: str, tab: str, field: str = "") -> Link:
    return Link(label, Page.EDIT_FLEET, (tab, field))


def start_link(role: str) -> Link:
    return Link(_("Run {role} now").format(role=role), Action.START, (role,), role)


def retry_links(root: Run) -> list[Link]:
    if root.payloads_expired or not root.is_finished or root.is_observed:
        return []
    return [Link(_("Run {role} again").format(role=root.role), Action.RETRY, (root.id,), root.role.name)]
