"""What a run or a span was sent and gave back, as a flat list that can be read a page at a time."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from apps.api.mcp.sizes import Result, shortened
from apps.core.text import as_text
from apps.history import messages
from apps.history.contents import SpanContents
from apps.history.messages import Message
from apps.privacy.personal_data import redact
from apps.runs.models import Run
from apps.traces import content
from apps.traces.records import Kind

PIECE_CHARACTERS = 4000
EVERY = sys.maxsize - 1


def of_run(run: Run) -> Iterator[Result]:
    """With only the beginning of a long text, so that one web page does not hide the rest of the run."""
    for entry in _conversation(run):
        yield entry | {"text": shortened(entry["text"], PIECE_CHARACTERS)}


def of_span(contents: SpanContents, *, raw: bool) -> Iterator[Result]:
    """All of it, with a long text in several pieces."""
    entries = [] if raw else list(_contents(contents))
    if not entries and not contents.detail.expired:
        entries = [_entry("attributes", {"attributes": contents.detail.attributes, "events": contents.detail.events})]
    for entry in entries:
        text = entry["text"]
        yield entry | {"text": text[:PIECE_CHARACTERS]}
        for start in range(PIECE_CHARACTERS, len(text), PIECE_CHARACTERS):
            yield entry | {"continues": True, "text": text[start : start + PIECE_CHARACTERS]}


def _conversation(run: Run) -> Iterator[Result]:
    if run.payloads_expired:
        return
    system = run.setup.system if run.setup else run.observed_prompt
    if system:
        yield _entry("text", redact(system), role="system", span_id=run.span_id)
    found = messages.from_journal(run, count=EVERY).messages
    if not found:  # it has not begun
        yield _entry("input", redact(run.input), span_id=run.span_id)
    for entry in _flattened(found):
        yield entry | {"span_id": entry.get("span_id", run.span_id)}


def _contents(contents: SpanContents) -> Iterator[Result]:
    detail, run = contents.detail, contents.run
    if detail.error:
        yield _entry("error", detail.error)
    if contents.stack_trace:
        yield _entry("stack_trace", contents.stack_trace)
    if whole_run := (run if contents.is_run else contents.observed_run):
        yield from _conversation(whole_run)
    elif contents.span.kind == Kind.TOOL:
        yield from _input_and_output(contents)
    elif exchange := list(_exchange(contents)):
        yield from exchange
    elif run is None and (content.input_of(detail), content.answer(detail)) != (None, None):
        yield from _input_and_output(contents)


def _input_and_output(contents: SpanContents) -> Iterator[Result]:
    for kind, value in (("input", contents.input), ("output", contents.output)):
        yield _entry(kind, "", note="not recorded") if value is None else _entry(kind, value)


def _exchange(contents: SpanContents) -> Iterator[Result]:
    sent = contents.transcript(count=EVERY).messages
    if sent and contents.run and (setup := contents.run.setup):
        yield _entry("text", redact(setup.system), role="system")
        if setup.tools:
            yield _entry("tools", redact(setup.tools), role="system")
    yield from _flattened(sent)
    for entry in _flattened(contents.replies):
        yield {"reply": True} | entry


def _flattened(found: Iterable[Message]) -> Iterator[Result]:
    for message in found:
        for part in message.parts:
            yield _entry(
                "result" if message.role == "tool" else part.kind,
                part.value,
                role=message.role,
                tool=part.name or message.name,
                span_id=part.span_id or message.span_id,
                failed=message.failed,
                note=message.note,
                earlier_turn=message.earlier_turn,
            )


def _entry(kind: str, value: Any, **facts: Any) -> Result:
    return {name: fact for name, fact in facts.items() if fact} | {"kind": kind, "text": as_text(value)}
