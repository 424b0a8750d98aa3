"""What went into one span and what came out, whether it is ours or from elsewhere."""

from functools import cached_property
from typing import Any

from apps.agents.schemas.translation import original_input
from apps.budgets.models import Spend
from apps.history import messages
from apps.history.messages import Message, Transcript
from apps.observed.outline import run_id_of
from apps.privacy.personal_data import redact
from apps.runs import transcript
from apps.runs.models import Run, Step, ToolCall
from apps.traces import content, reading
from apps.traces.messages import decoded
from apps.traces.models import Trace
from apps.traces.records import Kind


class SpanContents:
    def __init__(self, trace: Trace, span_id: str) -> None:
        self.detail = reading.span_detail(trace.fleet_id, trace.trace_id, span_id)
        self.span = span = self.detail.span
        runs = Run.objects.select_related("role", "role_version", "setup", "conversation", "parent__role")
        self.run = runs.filter(id=span.run_id).first() if span.run_id else None
        self.is_run = self.run is not None and self.run.span_id == span.span_id

    @cached_property
    def observed_run(self) -> Run | None:
        """The run that was made of this span."""
        if self.run or self.span.kind not in (Kind.AGENT, Kind.OTHER):
            return None
        run_id = run_id_of(self.span.fleet_id, self.span.trace_id, self.span.span_id)
        return Run.objects.select_related("role", "parent__role").filter(id=run_id).first()

    # The conversation

    def transcript(self, before: int | None = None, *, count: int = messages.PAGE_MESSAGES) -> Transcript:
        """A run's whole conversation, or what one model call was sent."""
        if self.run is None:
            return messages.of_span(self.detail, before=before, count=count)
        if self.is_run:
            return messages.from_journal(self.run, before=before, count=count)
        if self.detail.attributes.get("fleetdash.purpose") != Spend.Purpose.TURN:  # a judge is sent something else
            return Transcript()
        later = self.run.steps.filter(at__gt=self.span.started_at).order_by("pk").values_list("pk", flat=True)
        until = self._step.pk if self._step else later.first()
        return messages.sent(self.run, until=until, before=before, count=count)

    @cached_property
    def replies(self) -> list[Message]:
        if self.run is None:
            return messages.replies_of_span(self.detail)
        return messages.of_steps(self.run, [self._step]) if self.span.kind == Kind.MODEL and self._step else []

    @cached_property
    def _step(self) -> Step | None:
        if self.run is None or self.run.payloads_expired:
            return None
        return self.run.steps.filter(span_id=self.span.span_id).first()

    # Input and output. A span of ours holds a preview of them, and the journal the whole.

    @cached_property
    def input(self) -> Any:
        if self.run and self.is_run:
            return redact(decoded(self.run.input))
        if self.call and (reply := Step.objects.filter(run=self.call.run_id, turn=self.call.turn, position=0).first()):
            for use in transcript.tool_uses(reply)[self.call.position - 1 :]:
                return redact(original_input(use, self.call.run.setup))
        return content.input_of(self.detail)

    @cached_property
    def output(self) -> Any:
        if self.run and self.is_run:
            return redact(self.run.output)
        if self.call and self._step and self._step.content:
            return redact(decoded(self._step.content[0]["content"]))
        return decoded(content.answer(self.detail))

    @cached_property
    def call(self) -> ToolCall | None:
        if self.run is None or self.span.kind != Kind.TOOL:
            return None
        return self.run.calls.select_related("child__role").filter(span_id=self.span.span_id).first()

    @property
    def stack_trace(self) -> Any:
        traces = (event["attributes"].get("exception.stacktrace") for event in self.detail.events)
        return next(filter(None, traces), "")
