"""Records where a tool call stands: its row, its span and, once it has a result, its journal entry."""

from typing import Any

from apps.agents import guards, prompts
from apps.agents.tools.base import Call, ToolError
from apps.core import clock, patterns, rows
from apps.core.secrets import mask
from apps.core.text import as_text, clip, digest, storable
from apps.runs import spans
from apps.runs.journal import Journal
from apps.runs.models import ToolCall
from apps.runs.transcript import result_block
from apps.traces.records import Kind

MAX_RESULT_CHARACTERS = 200_000
PREVIEW_CHARACTERS = 1000  # enough to search by; the whole is in the journal
_OUTCOME = ("subject", "state", "ready", "child", "fault", "fault_subjects", "error", "result_digest", "ended_at")


def record_waiting(call: Call, state: ToolCall.State) -> None:
    call.record.state, call.record.ready = state, False
    save_call(call.record)
    _record_span(call, result=None)


def record_result(journal: Journal, call: Call, *, output: Any = None, error: ToolError | None = None) -> None:
    record = call.record
    text = mask(storable(str(error))) if error else as_text(output)
    if (cut := len(text) - MAX_RESULT_CHARACTERS) > 0:
        text = f"{text[:MAX_RESULT_CHARACTERS]}\n{cut:,} more characters were left out."
    if error:
        record.fault, record.fault_subjects = error.fault or "", error.subjects
        record.error = clip(mask(storable(error.brief)), 2000)
    record.state = ToolCall.State.ERROR if error else ToolCall.State.OK
    record.ready, record.ended_at, record.result_digest = False, clock.now(), digest(text)
    save_call(record)
    _record_span(call, result=text)

    warned = guards.is_repetition(journal, record)
    # The warning goes inside the result, because text after results provokes empty replies.
    shown = f"{text}\n\n{prompts.REPEAT_WARNING}" if warned else text if text.strip() else "(empty)"
    journal.append_result(record, result_block(call.use_id, shown, failed=bool(error)), tag=guards.WARNED * warned)


def save_call(record: ToolCall) -> None:
    if record.pk:
        rows.update(record, *_OUTCOME)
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
    return clip(as_text(patterns.mask(value)), PREVIEW_CHARACTERS)  # masked first, or the cut could leave half a match
