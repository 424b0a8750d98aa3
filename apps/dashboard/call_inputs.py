"""What tells one tool call from the next in a list: its subject, or else its input."""

from collections.abc import Iterable
from typing import Any

from apps.core.text import as_text, clip, one_line, storable
from apps.privacy.personal_data import redact
from apps.runs import transcript
from apps.runs.models import Step, ToolCall
from apps.traces import content
from apps.traces.models import Span
from apps.traces.otlp.conventions import CLAUDE_TOOL
from apps.traces.reading import details_of

SHOWN_CHARACTERS = 200


def of_calls(calls: Iterable[ToolCall]) -> dict[str, str]:
    """By span id. An input that has expired is left out."""
    calls = list(calls)
    found = {call.span_id: redact(call.subject) for call in calls if call.subject}
    wanted = {(call.run_id, call.turn, call.position): call.span_id for call in calls if not call.subject}
    runs, turns = {place[0] for place in wanted}, {place[1] for place in wanted}
    for reply in Step.objects.filter(run__in=runs, turn__in=turns, kind=Step.Kind.REPLY):
        for position, use in enumerate(transcript.tool_uses(reply), 1):
            if span_id := wanted.get((reply.run_id, reply.turn, position)):
                found[span_id] = _in_one_line(redact(use["input"]))
    return found


def of_claude_code(spans: Iterable[Span]) -> dict[str, tuple[str, str]]:
    """Its tools' spans all have one name. By span id, the tool's own, and its input."""
    details = details_of(span for span in spans if span.name == CLAUDE_TOOL)
    uses = {detail.span.span_id: content.tool_use(detail) for detail in details}
    return {span_id: (storable(use.name), _in_one_line(use.arguments or "")) for span_id, use in uses.items()}


def _in_one_line(input: Any) -> str:
    text = as_text(input)
    if isinstance(input, dict):
        text = ", ".join(f"{name}: {as_text(value)}" for name, value in input.items())
    return one_line(storable(clip(text, SHOWN_CHARACTERS)))
