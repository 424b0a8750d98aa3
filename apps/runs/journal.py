"""A run's journal: what has happened so far, from which the next step follows."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef

from apps.core import rows
from apps.llm.replies import Block
from apps.runs import spans
from apps.runs.models import Run, Step, ToolCall
from apps.runs.states import Status
from apps.traces.records import Kind as SpanKind


def text_blocks(*texts: str) -> list[Block]:
    return [{"type": "text", "text": text} for text in texts if text.strip()]


def steps_of(run_ids: Sequence[UUID]) -> list[Step]:
    """The journals of these runs, one after the other."""
    by_run = defaultdict(list)
    for step in Step.objects.filter(run_id__in=run_ids).defer("value").order_by("turn", "position"):
        by_run[step.run_id].append(step)
    return [step for run_id in run_ids for step in by_run[run_id]]


def runs_before(run: Run) -> list[UUID]:
    """In its conversation, without an attempt that came to nothing and was asked again at once."""
    conversation = run.conversation
    if conversation is None:
        return []
    own = conversation.runs.filter(conversation_turn__lt=run.conversation_turn).order_by("conversation_turn")
    run_ids = [*map(UUID, conversation.inherited_run_ids), *own.values_list("id", flat=True)]
    summaries = Step.objects.filter(run=OuterRef("pk"), kind=Step.Kind.SUMMARY)
    fruitless = Run.objects.filter(~Exists(summaries), id__in=run_ids, calls=None).exclude(status=Status.SUCCEEDED)
    retried = set(fruitless.values_list("id", "retries"))
    return [earlier for earlier, later in pairwise([*run_ids, run.id]) if (earlier, later) not in retried]


def steps_since_expiry(run_ids: list[UUID]) -> list[Step]:
    """Since the last run whose payloads have expired: a history with a gap would mislead the model."""
    expired = set(Run.objects.filter(id__in=run_ids, payloads_expired=True).values_list("id", flat=True))
    start = max((place + 1 for place, run_id in enumerate(run_ids) if run_id in expired), default=0)
    return steps_of(run_ids[start:])


def model_of(run: Run, steps: list[Step]) -> str:
    """The model that answers the run after these steps."""
    role = run.role_version.spec
    fell_back = any(step.kind == Step.Kind.FALLBACK and step.run_id == run.id for step in steps)
    return role.fallback_model if role.fallback_model and fell_back else role.model


class Journal:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.steps = steps_of([run.id])
        self.calls = {(call.turn, call.position): call for call in run.calls.all()} if self.steps else {}

    @cached_property
    def earlier_run_ids(self) -> list[UUID]:
        return runs_before(self.run.original or self.run)  # a replay has its original's history, and adds nothing to it

    @cached_property
    def earlier_steps(self) -> list[Step]:
        return steps_since_expiry(self.earlier_run_ids) if self.earlier_run_ids else []

    @cached_property
    def last_asked(self) -> Run | None:
        """The earlier run whose message the model saw last."""
        prompt = next((step for step in reversed(self.earlier_steps) if step.kind == Step.Kind.PROMPT), None)
        return Run.objects.only("status", "effect_key").get(id=prompt.run_id) if prompt else None

    @property
    def history(self) -> list[Step]:
        return self.earlier_steps + self.steps

    @property
    def next_turn(self) -> int:
        return self.steps[-1].turn + 1 if self.steps else 0

    @property
    def last_turn(self) -> Step | None:
        """The newest step that is not a tool's result."""
        return next((step for step in reversed(self.steps) if step.position == 0), None)

    @property
    def failures(self) -> list[Step]:
        """The calls to the model that have failed since anything else happened."""
        return list(takewhile(lambda step: step.kind == Step.Kind.FAILED, reversed(self.steps)))[::-1]

    @property
    def model(self) -> str:
        return model_of(self.run, self.steps)

    def count(self, kind: Step.Kind, tag: str | None = None) -> int:
        return sum(step.kind == kind and tag in (None, step.tag) for step in self.steps)

    def append(self, kind: Step.Kind, content: list[Block], *, tag: str = "", **fields: Any) -> Step:
        step = Step(run=self.run, turn=self.next_turn, kind=kind, content=content, tag=tag[:50], **fields)
        self.steps.append(rows.insert(step))
        return step

    def note(self, kind: Step.Kind, title: str, text: str, *, tag: str, details: Sequence[Block] = ()) -> None:
        """Appends a decision about the run's requests, with a span that explains it."""
        span_id = spans.record(self.run, SpanKind.OTHER, title, {"fleetdash.note": text})
        self.append(kind, [*text_blocks(text), *details], tag=tag, span_id=span_id)

    def append_result(self, call: ToolCall, block: Block, *, value: Any, tag: str, copied_from: int | None) -> None:
        place = {"run": self.run, "turn": call.turn, "position": call.position, "span_id": call.span_id}
        step = Step(kind=Step.Kind.RESULT, content=[block], value=value, tag=tag, copied_from=copied_from, **place)
        self.steps.append(rows.insert(step))
