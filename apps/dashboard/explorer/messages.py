"""A conversation as the pane shows it, and how a run's journal becomes one."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from apps.core.patterns import mask
from apps.llm.replies import Block
from apps.runs.models import Run, Step

PAGE_MESSAGES = 30
MAX_PARTS = 50

_NOTES: dict[str, str] = {
    Step.Kind.DISCARDED: "discarded, and never shown to the model again",
    Step.Kind.SUMMARY: "takes the place of everything before it",
}


@dataclass(frozen=True)
class Part:
    kind: Literal["text", "thinking", "call", "data"]
    value: Any
    name: str = ""
    span_id: str = ""


@dataclass(frozen=True)
class Message:
    role: str  # system, user, assistant or tool
    parts: list[Part]
    name: str = ""
    note: str = ""
    failed: bool = False
    span_id: str = ""
    download: str = "attributes"  # the download that holds all of it

    @property
    def shown_parts(self) -> list[Part]:
        return self.parts[:MAX_PARTS]


@dataclass(frozen=True)
class Transcript:
    messages: list[Message] = field(default_factory=list)
    earlier: int | None = None  # asks for the page before this one


def decoded(value: Any) -> Any:
    """Attributes and tool results often hold JSON inside a string."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def from_journal(run: Run, *, before: int | None = None) -> Transcript:
    """The newest steps, or those before the step with the key `before`."""
    if run.payloads_expired:
        return Transcript()
    steps = run.steps.exclude(kind=Step.Kind.FORGET_THINKING).order_by("-pk")
    found = list((steps.filter(pk__lt=before) if before else steps)[: PAGE_MESSAGES + 1])
    shown = found[:PAGE_MESSAGES][::-1]
    return Transcript(of_steps(run, shown), shown[0].pk if len(found) > PAGE_MESSAGES else None)


def of_steps(run: Run, steps: list[Step]) -> list[Message]:
    rows = run.calls.filter(turn__in={step.turn for step in steps}).values_list("turn", "position", "name", "span_id")
    calls = {(turn, position): (name, span_id) for turn, position, name, span_id in rows}
    messages = []
    for step in steps:
        source: dict[str, Any] = {"span_id": step.span_id, "download": f"step-{step.pk}"}
        if step.kind == Step.Kind.RESULT:
            name = calls.get((step.turn, step.position), ("", ""))[0]
            parts = [Part("data", mask(decoded(block["content"]))) for block in step.content]
            failed = any(block["is_error"] for block in step.content)
            messages.append(Message("tool", parts, name, failed=failed, **source))
            continue
        call_spans = (calls.get((step.turn, position), ("", ""))[1] for position in range(1, len(step.content) + 1))
        parts = [_part(block, next(call_spans) if block["type"] == "tool_use" else "") for block in step.content]
        role = {"prompt": "user", "summary": "summary"}.get(step.kind, "assistant")
        note = step.tag if step.kind == Step.Kind.PROMPT and step.tag != "input" else _NOTES.get(step.kind, "")
        messages.append(Message(role, parts, note=note, failed=step.kind == Step.Kind.DISCARDED, **source))
    return messages


def _part(block: Block, span_id: str) -> Part:
    part = _unmasked(block, span_id)
    return replace(part, value=mask(part.value))


def _unmasked(block: Block, span_id: str) -> Part:
    match block["type"]:
        case "text":
            return Part("text", block["text"])
        case "thinking" | "redacted_thinking":
            return Part("thinking", block.get("thinking") or "(not disclosed)")
        case "tool_use":
            return Part("call", block.get("input"), block["name"], span_id)
    return Part("data", block)
