"""What a run's payloads showed, as `Run.evidence` keeps it once they have expired."""

from enum import StrEnum
from uuid import UUID

from pydantic import BaseModel

MAX_SUBJECTS = 50
NOTE_CHARACTERS = 80  # a shorter text may be only a note, such as "No results."
WEB_PAGE = "<html>"  # in place of a failed reply's words


class Kind(StrEnum):
    """Each supports the cause of the same name."""

    TOOL_FAILED = "tool_failed"
    CONTRACT_VIOLATED = "contract_violated"
    SOURCES_SKIPPED = "sources_skipped"
    EMPTY_RESULT = "empty_result"
    RESULT_TRUNCATED = "result_truncated"
    STALE_MEMORY = "stale_memory"
    NON_ANSWER = "non_answer"
    REPEATED_ANSWER = "repeated_answer"
    FINDINGS_DROPPED = "findings_dropped"
    UNSUPPORTED_FIGURE = "unsupported_figure"


class Form(StrEnum):
    """What a non-answer is instead."""

    BLANK = "blank"
    QUESTION = "question"
    EXCUSE = "excuse"
    POINTER = "pointer"


class Sign(BaseModel):
    """Something that points to a fault, though nothing raised an error."""

    kind: Kind
    subjects: list[str] = []
    topic: str = ""  # the tool, contract or source behind the subjects, which stays the same from week to week
    span_id: str = ""
    count: int = 0
    total: int = 0
    detail: str = ""
    other_run_id: UUID | None = None  # where it arose, or what it was compared with
    same_input: bool = False  # as in the run that it was compared with
    certain: bool = False


class Tally(BaseModel):
    count: int = 0
    total: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(count=self.count + other.count, total=self.total + other.total)


class Yield(BaseModel):
    """What one tool gave in one run."""

    items: int = 0
    path: str = ""  # of the list that held them
    requests: list[str] = []  # the digests of the inputs that gave some
    size: int = 0  # of its longest result
    is_json: bool = False

    @property
    def is_something(self) -> bool:
        return self.items > 0 or (not self.is_json and self.size > NOTE_CHARACTERS)


class Evidence(BaseModel):
    signs: list[Sign] = []
    harmless: list[str] = []  # the spans of failed calls that changed nothing
    found: bool = False  # whether its own calls brought it anything to pass on
    sources: Tally = Tally()  # read, of those listed
    changed: int = 0  # pages
    handed_over: int | None = None  # items, where its payloads have lists
    findings: Tally = Tally()  # passed on, of those that can be recognised
    figures: Tally = Tally()  # traced, of those in its answer
    yields: dict[str, Yield] = {}
    empty_on_first_use: list[Sign] = []  # with nothing to compare them with, these are no fault by themselves
    input_digest: str = ""  # of all that it was given or found
    answer_digest: str = ""
    answer_size: int = 0
    incomplete: bool = False  # a check could not be made

    def of_kind(self, kind: Kind) -> list[Sign]:
        return [sign for sign in self.signs if sign.kind == kind]
