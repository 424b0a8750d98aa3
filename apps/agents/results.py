"""Records where a tool call stands: its row, its span and, once it has a result, its journal entry."""

from typing import Any

from apps.agents import prompts, stopping
from apps.agents.recording import RecordedCall
from apps.agents.tools.base import Call, Result, ToolError
from apps.core import clock, rows
from apps.core.text import as_text, clip, digest, storable
from apps.privacy import personal_data
from apps.privacy.secrets import mask
from apps.runs import spans
from apps.runs.journal import Journal
from apps.runs.models import ToolCall
from apps.runs.transcript import result_block
from apps.traces.records import Kind

MAX_RESULT_CHARACTERS = 200_000
PREVIEW_CHARACTERS = 1000  # enough to search by; the whole is in the journal
_CORRECTED = "A person corrected your input before approving it. Go by this one, which replaced yours: {input}"
_PROGRESS = ("subject", "state", "ready", "child")
_OUTCOME = ("origin", "fault", "fault_subjects", "error", "label_sources", "result_digest", "ended_at")


def record_waiting(call: Call, state: ToolCall.State) -> None:
    call.record.state, call.record.ready = state, False
    save_call(call.record)
    _record_span(call, result=None)


def record_result(journal: Journal, call: Call, result: Result) -> None:
    call.record.state, call.record.subject, call.record.origin = ToolCall.State.OK, result.subject, result.origin
    text = _within_limit(as_text(result.shown))
    if result.note:
        text = f"{text}\n\n{storable(result.note)}"
    _record_end(journal, call, text, result.value)


def record_error(journal: Journal, call: Call, error: ToolError) -> None:
    record = call.record
    record.state, record.fault, record.fault_subjects = ToolCall.State.ERROR, error.fault or "", error.subjects
    record.error = clip(mask(storable(error.brief)), 2000)
    _record_end(journal, call, _within_limit(mask(storable(str(error)))), None)


def record_again(journal: Journal, call: Call, recorded: RecordedCall) -> None:
    """In a replay: ends the call as the recorded one ended."""
    assert recorded.result
    for field in ("state", "subject", "origin", "fault", "fault_subjects", "error"):
        setattr(call.record, field, getattr(recorded.call, field))
    _record_end(journal, call, recorded.text, recorded.result.value, copied_from=recorded.result.pk)


def _within_limit(text: str) -> str:
    if (cut := len(text) - MAX_RESULT_CHARACTERS) > 0:
        return f"{text[:MAX_RESULT_CHARACTERS]}\n{cut:,} more characters were left out."
    return text


def _record_end(journal: Journal, call: Call, text: str, value: Any, *, copied_from: int | None = None) -> None:
    record = call.record
    record.ready, record.ended_at, record.result_digest = False, clock.now(), digest(text)
    save_call(record)
    _record_span(call, result=text)

    tag = ""
    if stopping.is_repetition(journal, record):
        # The warning goes inside the result, because text after results provokes empty replies.
        text, tag = f"{text}\n\n{prompts.REPEAT_WARNING}", stopping.WARNED
    elif not text.strip():
        text = "(empty)"
    if call.is_corrected and not copied_from:  # a recorded result says so already
        used = clip(mask(storable(as_text(call.input))), MAX_RESULT_CHARACTERS)
        text = f"{_CORRECTED.format(input=used)}\n\n{text}"
    block = result_block(call.use_id, text, failed=record.state == ToolCall.State.ERROR)
    journal.append_result(record, block, value=value, tag=tag, copied_from=copied_from)


def save_call(record: ToolCall) -> None:
    if record.pk:
        rows.update(record, *_PROGRESS, *_OUTCOME)
    else:
        rows.insert(record)


def _record_span(call: Call, *, result: str | None) -> None:
    record = call.record
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": record.name,
        "gen_ai.tool.call.id": call.use_id,
        "gen_ai.tool.call.arguments": _preview(call.input),
        "gen_ai.tool.call.result": None if result is None else _preview(result),
        "error.type": record.fault or None,
        "fleetdash.tool.subject": record.subject or None,
        "fleetdash.step": f"{record.turn}.{record.position}",
        "fleetdash.replay.live": record.live,
    }
    spans.record(
        call.run,
        Kind.TOOL,
        f"execute_tool {record.name}",
        attributes,
        span_id=record.span_id,
        started_at=record.started_at,
        running=result is None,
        error=_preview(result or "") if record.state == ToolCall.State.ERROR else "",
    )


def _preview(value: object) -> str:
    redacted = personal_data.redact(value)  # first, or the cut could leave half a match
    return clip(as_text(redacted), PREVIEW_CHARACTERS)
