"""Everything about one span. Each part is read when the template first asks for it."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.db.models import Count, Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from apps.core import clock
from apps.core.errors import NotFound
from apps.core.text import as_text, clip, storable
from apps.dashboard import call_inputs, statuses
from apps.dashboard.explorer import comparison, decisions, labels
from apps.dashboard.explorer.decisions import Decision
from apps.dashboard.statuses import Look
from apps.history import messages
from apps.history.contents import SpanContents
from apps.history.messages import Message
from apps.llm.replies import text_of
from apps.memory.models import Event
from apps.privacy import confidential
from apps.privacy.personal_data import redact
from apps.runs import faults
from apps.runs.journal import runs_before
from apps.runs.labels import Label, origin
from apps.runs.models import Run, Step, ToolCall
from apps.runs.states import Status
from apps.traces import content
from apps.traces.models import Trace
from apps.traces.records import Kind

MAX_LISTED = 20
MAX_ATTRIBUTES = 200
ATTRIBUTE_CHARACTERS = 1000
_FACTS = {
    gettext_noop("Criterion"): "fleetdash.judge.criterion",
    gettext_noop("Finding"): "gen_ai.evaluation.score.label",
    gettext_noop("Reason"): "gen_ai.evaluation.explanation",
    gettext_noop("Fallback for"): "fleetdash.fallback_for",
    gettext_noop("Web searches"): "fleetdash.usage.web_searches",
    gettext_noop("Request id"): "anthropic.request.id",
}


@dataclass(frozen=True)
class ToolUse:
    name: str
    calls: int = 0
    failures: int = 0


class Pane(SpanContents):
    def __init__(self, trace: Trace, span_id: str) -> None:
        super().__init__(trace, span_id)
        span = self.span
        self.icon = labels.ICONS[span.kind]
        self.look: Look = labels.look_of_span(span, self.run)
        if self.observed_run:
            self.look = statuses.of_run(self.observed_run)
        self.duration = (span.ended_at or clock.now()) - span.started_at
        self.offset = span.started_at - trace.started_at

    @property
    def has_lost_its_worker(self) -> bool:
        return self.look == statuses.WORKER_LOST

    @cached_property
    def tool_use(self) -> content.ToolUse | None:
        return content.tool_use(self.detail) if self.run is None and self.span.kind == Kind.TOOL else None

    @property
    def title(self) -> str:
        if self.tool_use and self.tool_use.name not in self.span.name:
            return storable(self.tool_use.name)
        return labels.title(self.span)

    @property
    def counted_at(self) -> list[str]:
        """The trace id and span id of another report of the same call."""
        return self.span.same_as.split("/") if self.span.same_as else []

    @cached_property
    @confidential.unrestricted()
    def recovered_by(self) -> ToolCall | None:
        """The later call that succeeded where this one failed."""
        call = self.call
        if call is None or not call.fault:
            return None
        after = Q(turn__gt=call.turn) | Q(turn=call.turn, position__gt=call.position)
        later = ToolCall.objects.filter(after, run=call.run_id, state=ToolCall.State.OK).order_by("turn", "position")
        return next((each for each in later if faults.makes_good(each, call)), None)

    @cached_property
    def last_worked(self) -> ToolCall | None:
        """For a failed call, the same call in the role's last good run."""
        if not (self.run and self.call and self.call.fault and (good := comparison.last_good_run(self.run))):
            return None
        same = Q(subject=self.call.subject) if self.call.subject else Q(request_digest=self.call.request_digest)
        return good.calls.filter(same, name=self.call.name, state=ToolCall.State.OK).first()

    @cached_property
    def reaction(self) -> list[Message]:
        """What the model did after it was told that this call had failed."""
        if not (self.run and self.call and self.call.state == ToolCall.State.ERROR):
            return []
        replies = self.run.steps.filter(kind=Step.Kind.REPLY, turn__gt=self.call.turn).order_by("turn")
        return messages.of_steps(self.run, list(replies[:1]))

    @property
    def facts(self) -> dict[str, Any]:
        attributes = self.detail.attributes
        return {_(label): attributes[name] for label, name in _FACTS.items() if name in attributes}

    @property
    def note(self) -> Any:
        return self.detail.attributes.get("fleetdash.note") if self.run else None

    @property
    def stop_reason(self) -> Any:
        reasons = self.detail.attributes.get("gen_ai.response.finish_reasons")
        return reasons[0] if isinstance(reasons, list) and reasons else ""

    # What the runtime decided

    @cached_property
    def decisions(self) -> list[Decision]:
        return decisions.at(self.span, self.run) if self.run and self.span.kind != Kind.MODEL else []

    @cached_property
    def readers(self) -> list[Event]:
        return decisions.readers(self.decisions)

    # A run

    @property
    def has_broken_input(self) -> bool:
        return self.look == statuses.BROKEN_INPUT

    @property
    def label_origins(self) -> list[tuple[str, str]]:
        return [(label, origin(self.run, Label(label))) for label in self.run.labels] if self.run else []

    @property
    def turn_number(self) -> int | None:
        """As the conversation's page counts, so with the turns that a fork or a restart inherited."""
        if not (self.run and self.run.conversation and self.run.conversation_turn):
            return None
        return len(self.run.conversation.inherited_run_ids) + self.run.conversation_turn

    @cached_property
    def turn_before(self) -> Run | None:
        earlier = runs_before(self.run) if self.run else []
        return Run.objects.filter(id__in=earlier[-1:]).only("trace_id", "span_id").first()

    @property
    def waited(self) -> timedelta | None:
        return self.run.started_at - self.run.created_at if self.run and self.run.started_at else None

    @cached_property
    def unrecovered(self) -> list[tuple[ToolCall, str]]:
        """Each with its subject or input."""
        if self.run is None or (self.run.is_finished and not self.run.unrecovered):
            return []
        # Its own, and those of its sub-agents that succeeded, as `run.unrecovered` counts them.
        family = Run.objects.filter(root_id=self.run.root_id, unrecovered__gt=0).only("status", "ancestor_ids")
        below = [it.id for it in family if it.status == Status.SUCCEEDED and str(self.run.id) in it.ancestor_ids]
        calls = faults.harmful(ToolCall.objects.filter(run__in=[self.run.id, *below]))
        inputs = call_inputs.of_calls(calls)
        return [(call, inputs.get(call.span_id, "")) for call in sorted(calls, key=lambda call: call.started_at)]

    @cached_property
    def tools(self) -> list[ToolUse]:
        """Those that it called, the busiest first, then those that it was offered and left alone."""
        if self.run is None:
            return []
        counts = self.run.calls.values_list("name").annotate(
            calls=Count("pk"), failures=Count("pk", filter=Q(state=ToolCall.State.ERROR))
        )
        used = [ToolUse(*row) for row in counts.order_by("-calls", "name")]
        offered = [tool["name"] for tool in self.run.setup.tools] if self.run.setup else []
        return used + [ToolUse(name) for name in offered if all(use.name != name for use in used)]

    @property
    def unused_tools(self) -> list[str]:
        return [tool.name for tool in self.tools if not tool.calls]

    # Raw

    @property
    def attributes(self) -> list[tuple[str, str]]:
        first = list(self.detail.attributes.items())[:MAX_ATTRIBUTES]
        return [(name, clip(as_text(value), ATTRIBUTE_CHARACTERS)) for name, value in first]

    def whole(self, part: str) -> Any:
        """What a download link gives, where the pane shows only the beginning."""
        kind, _dash, key = part.partition("-")
        value = None
        if part in ("input", "output", "stack_trace"):
            value = getattr(self, part)
        elif part == "error":
            value = self.detail.error
        elif part == "attributes" and not self.detail.expired:
            value = {"attributes": self.detail.attributes, **self.detail.otlp}
        elif part == "system" and self.run and self.run.setup:
            value = self.run.setup.system
        elif part == "value":
            value = next(
                (each.event.version.value for each in self.decisions if each.event and each.event.version), None
            )
        elif part == "payload":
            value = next((each.handoff.payload for each in self.decisions if each.handoff), None)
        elif kind == "step" and self.run and key.isdecimal() and len(key) < 19:
            shown = [*runs_before(self.run), self.run.id]
            for step in Step.objects.filter(pk=int(key), run__in=shown, run__payloads_expired=False):
                only_text = all(block["type"] == "text" for block in step.content)
                value = text_of(step.content) if only_text else step.content
        if value is None:
            raise NotFound(_("This span has no such content, or it has expired."))
        return redact(value)
