"""A conversation as the pane shows it, and how a run's journal or a span from elsewhere becomes one."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Literal

from apps.llm import searches
from apps.llm.replies import Block, text_of
from apps.privacy.personal_data import redact
from apps.runs import journal, transcript
from apps.runs.models import Run, Step, ToolCall
from apps.runs.transcript import Entry
from apps.traces import content
from apps.traces.messages import Message as SpanMessage
from apps.traces.messages import decoded
from apps.traces.reading import Detail

PAGE_MESSAGES = 30
SHOWN_PARTS = 50

_NOTES: dict[str, str] = {
    Step.Kind.DISCARDED: "discarded, and never shown to the model again",
    Step.Kind.FAILED: "the call failed",
    Step.Kind.SUMMARY: "takes the place of everything before it",
}
_ROLES: dict[str, str] = {
    Step.Kind.PROMPT: "user",
    Step.Kind.SUMMARY: "summary",
    Step.Kind.CLEARING: "fleetdash",
    Step.Kind.FALLBACK: "fleetdash",
}


@dataclass(frozen=True)
class Part:
    kind: Literal["text", "thinking", "call", "data", "sources"]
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
    earlier_turn: bool = False  # it is from another run of the conversation

    @property
    def shown_parts(self) -> list[Part]:
        return self.parts[:SHOWN_PARTS]


@dataclass(frozen=True)
class Transcript:
    messages: list[Message] = field(default_factory=list)
    earlier: int | None = None  # asks for the page before this one


def of_span(detail: Detail, *, before: int | None = None, count: int = PAGE_MESSAGES) -> Transcript:
    """The last messages that a span from elsewhere was sent, or those before the one at index `before`."""
    found = content.sent(detail)[:before]
    start = max(0, len(found) - count)
    return Transcript([_shown(message) for message in found[start:]], start or None)


def replies_of_span(detail: Detail) -> list[Message]:
    return [_shown(message) for message in content.replied(detail)[-PAGE_MESSAGES:]]


def _shown(message: SpanMessage) -> Message:
    parts = [Part("data" if part.kind == "result" else part.kind, part.value, part.name) for part in message.parts]
    return Message(message.role, parts, message.name)


def from_journal(run: Run, *, before: int | None = None, count: int = PAGE_MESSAGES) -> Transcript:
    """The newest steps, or those before the step with the key `before`."""
    if run.payloads_expired:
        return Transcript()
    steps = run.steps.exclude(kind=Step.Kind.FORGET_THINKING).order_by("-pk")
    found = list((steps.filter(pk__lt=before) if before else steps)[: count + 1])
    shown = found[:count][::-1]
    return Transcript(of_steps(run, shown), shown[0].pk if len(found) > count else None)


def sent(run: Run, *, until: int | None, before: int | None = None, count: int = PAGE_MESSAGES) -> Transcript:
    """What the model was sent in the call that wrote the step with the key `until`, or is being sent now."""
    if run.payloads_expired:
        return Transcript()
    own = [step for step in journal.steps_of([run.id]) if until is None or step.pk < until]
    entries = transcript.entries(journal.steps_since_expiry(journal.runs_before(run)) + own)[:before]
    start = max(len(entries) - count, 0)
    return Transcript(_of_entries(run, entries[start:]), start or None)


def of_steps(run: Run, steps: list[Step]) -> list[Message]:
    entries = [Entry(step, "tool" if step.kind == Step.Kind.RESULT else "assistant", step.content) for step in steps]
    return _of_entries(run, entries)


def _of_entries(run: Run, entries: list[Entry]) -> list[Message]:
    steps = [entry.step for entry in entries]
    found = ToolCall.objects.filter(run__in={step.run_id for step in steps}, turn__in={step.turn for step in steps})
    rows = found.values_list("run", "turn", "position", "name", "span_id")
    names = {(run_id, turn, position): name for run_id, turn, position, name, _ in rows}
    span_ids = {(turn, position): span_id for run_id, turn, position, _, span_id in rows if run_id == run.id}
    messages = []
    for entry in entries:
        step = entry.step
        source: dict[str, Any] = {"download": f"step-{step.pk}", "earlier_turn": step.run_id != run.id}
        if step.run_id == run.id:  # the spans of another run are in another trace
            source["span_id"] = step.span_id
        if entry.role == "tool":
            messages.append(_result(entry, names.get((step.run_id, step.turn, step.position), ""), source))
            continue
        own_spans = span_ids if step.run_id == run.id else {}
        call_spans = (own_spans.get((step.turn, position), "") for position in range(1, len(entry.content) + 1))
        parts = [replace(part, value=redact(part.value)) for part in _parts(entry.content, call_spans)]
        note = step.tag if step.kind == Step.Kind.PROMPT and step.tag != "input" else _NOTES.get(step.kind, "")
        failed = step.kind in (Step.Kind.DISCARDED, Step.Kind.FAILED)
        messages.append(Message(_ROLES.get(step.kind, "assistant"), parts, note=note, failed=failed, **source))
    return messages


def _result(entry: Entry, name: str, source: dict[str, Any]) -> Message:
    parts = [Part("data", redact(decoded(block["content"]))) for block in entry.content]
    failed = any(block["is_error"] for block in entry.content)
    was_cut = entry.step.kind == Step.Kind.RESULT and entry.content != entry.step.content
    return Message(
        "tool", parts, name, note="cut to fit the context window" if was_cut else "", failed=failed, **source
    )


def _parts(reply: list[Block], call_spans: Iterator[str]) -> Iterator[Part]:
    has_citations = bool(searches.citations(reply))
    for is_text, group in groupby(reply, key=lambda block: block["type"] == "text"):
        if is_text and has_citations:  # citations split a text in mid-sentence
            blocks = list(group)
            yield Part("text", text_of(blocks))
            if sources := searches.citations(blocks):
                yield Part("sources", sources)
        else:
            yield from (_part(block, call_spans) for block in group if block["type"] != "cut")


def _part(block: Block, call_spans: Iterator[str]) -> Part:
    match block["type"]:
        case "text":
            return Part("text", block["text"])
        case "thinking" | "redacted_thinking":
            return Part("thinking", block.get("thinking") or "(not disclosed)")
        case "tool_use":
            return Part("call", block.get("input"), block["name"], next(call_spans))
        case "server_tool_use":
            return Part("call", block.get("input"), str(block.get("name")))
        case "web_search_tool_result":
            [search] = searches.finished([block])
            return Part("data", {"error": search.error_code} if search.error_code else search.results)
    return Part("data", block)
