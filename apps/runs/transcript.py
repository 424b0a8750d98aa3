"""Turns journal steps into what the model is sent."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from apps.core.text import as_text, clip
from apps.llm import searches
from apps.llm.replies import Block, text_of
from apps.runs.models import Step

Kind = Step.Kind

UNSEALED = "unsealed"  # marks a block whose signature or encrypted part an erasure has removed
RESTART = "restart"  # the tag of a summary that begins a fresh conversation
# The API refuses an empty message, and without one a nudge would merge into the tool results before it.
_NO_REPLY = {"type": "text", "text": "(no reply)"}
_NOT_ANSWERED = "This call has no result: the run ended, or moved on, before it was answered."
_CLEARED = (
    "[This result of {size:,} characters was cleared to make room in the context window. "
    "If you need it, and the call changes nothing, call the tool again.]"
)
_SHORTENED = (
    "[Only the first {keep:,} of this result's {size:,} characters fit the context window. "
    "Ask for less at a time, or say in your answer that you have not seen the rest.]"
)
_OUTSIDE_DATA, _END_OF_OUTSIDE_DATA = "<outside_data>", "</outside_data>"


@dataclass(slots=True)
class Entry:
    """A step as the model sees it by now. A call that has no result gets an entry with its reply's step."""

    step: Step
    role: Literal["user", "assistant", "tool"]
    content: list[Block]

    @property
    def result(self) -> str:
        return self.content[0]["content"]


def tool_uses(step: Step) -> list[Block]:
    return [block for block in step.content if block["type"] == "tool_use"]


def result_block(tool_use_id: str, text: str, *, failed: bool) -> Block:
    return {"type": "tool_result", "tool_use_id": tool_use_id, "content": text, "is_error": failed}


def turns(steps: list[Step]) -> Iterator[tuple[Step, list[tuple[Block, Step | None]]]]:
    """Each turn's first step, with its tool calls and their results."""
    for _, group in groupby(steps, key=lambda step: (step.run_id, step.turn)):
        first, *results = group
        by_position = {result.position: result for result in results}
        uses = tool_uses(first) if first.kind == Kind.REPLY else []
        yield first, [(use, by_position.get(position)) for position, use in enumerate(uses, 1)]


def entries(steps: list[Step]) -> list[Entry]:
    """The journal is never changed, so later steps say how earlier ones are to be sent."""
    history: list[Entry] = []
    for step, calls in turns(steps):
        if step.kind == Kind.SUMMARY:
            summary = f"A summary of the conversation so far:\n\n{text_of(step.content)}"
            history = [Entry(step, "user", [{"type": "text", "text": summary}])]
        elif step.kind in (Kind.FORGET_THINKING, Kind.FALLBACK):
            _forget_thinking(history)
        elif step.kind == Kind.CLEARING:
            _apply_cuts(history, step)
        elif step.kind == Kind.PROMPT and step.content:
            _drop_open_searches(history)
            history.append(Entry(step, "user", step.content))
        elif step.kind == Kind.REPLY:
            kept = [block for block in _sendable(step.content) if block["type"] != "text" or block["text"].strip()]
            history.append(Entry(step, "assistant", _with_substance(kept)))
            history += [Entry(result or step, "tool", [_answer(use, result)]) for use, result in calls]
    return history


def messages(steps: list[Step]) -> list[dict[str, Any]]:
    history: list[dict[str, Any]] = []
    for role, group in groupby(entries(steps), key=lambda entry: entry.role):
        if role == "tool":
            history.append({"role": "user", "content": [entry.content[0] for entry in group]})
        else:
            history += [{"role": role, "content": entry.content} for entry in group]
    return history


def cut(entry: Entry, *, keep: int) -> Block:
    """For the content of a clearing: from now on, only so many characters of this result are sent."""
    return {"type": "cut", "step": entry.step.pk, "keep": keep}


def shortened(result: Step, *, keep: int) -> str:
    text = result.content[0]["content"]
    if not keep:
        return _CLEARED.format(size=len(text))
    kept = text[:keep]
    if kept.rfind(_OUTSIDE_DATA) > kept.rfind(_END_OF_OUTSIDE_DATA):  # or the note would count as a stranger's
        kept += f"\n{_END_OF_OUTSIDE_DATA}"
    return f"{kept}\n{_SHORTENED.format(keep=keep, size=len(text))}"


def succeeded_tools(steps: list[Step]) -> set[str]:
    names: set[str] = set()
    for step, calls in turns(steps):
        if step.kind == Kind.SUMMARY and step.tag == RESTART:
            names.clear()
        names |= {use["name"] for use, result in calls if result and not _answer(use, result)["is_error"]}
        if step.kind == Kind.REPLY and any(not search.error_code for search in searches.finished(step.content)):
            names.add(searches.NAME)
    return names


def as_prose(steps: list[Step], *, limit: int) -> str:
    """The conversation as plain text of at most about `limit` characters, for a model to summarise."""
    lines = []
    for message in messages(steps):
        for block in message["content"]:
            if block["type"] == "text":
                lines.append(f"{message['role']}: {block['text']}")
                lines += [f"source: {as_text(citation)}" for citation in searches.citations([block])]
            elif block["type"] in ("tool_use", "server_tool_use"):
                lines.append(f"assistant calls {block.get('name')}: {as_text(block.get('input'))}")
            elif block["type"] == "tool_result":
                lines.append(f"tool {'error' if block['is_error'] else 'result'}: {block['content']}")
    share = limit
    while sum(min(len(line), share) for line in lines) > limit and share > 20:
        share = share * 3 // 4  # the longest parts give way first
    return "\n\n".join(clip(line, share) for line in lines)


def _sendable(content: list[Block]) -> Iterator[Block]:
    for block in content:
        if not block.get(UNSEALED):
            yield block
        elif block["type"] == "text":
            yield {"type": "text", "text": block["text"]}


def _answer(use: Block, result: Step | None) -> Block:
    return result.content[0] if result and result.content else result_block(use["id"], _NOT_ANSWERED, failed=True)


def _apply_cuts(history: list[Entry], clearing: Step) -> None:
    keep = {block["step"]: block["keep"] for block in clearing.content if block["type"] == "cut"}
    places = [at for at, entry in enumerate(history) if entry.step.pk in keep]
    for entry in (history[at] for at in places):
        entry.content = [entry.content[0] | {"content": shortened(entry.step, keep=keep[entry.step.pk])}]
    if places:
        _forget_thinking(history[places[0] :])  # a signature covers every message before it


def _drop_open_searches(history: list[Entry]) -> None:
    """A run may end before the service has made a search. The API refuses a new message after such a one."""
    last = next((entry for entry in reversed(history) if entry.role != "tool"), None)
    if last is None or last.role != "assistant":
        return
    answered = [block.get("tool_use_id") for block in last.content]
    kept = [block for block in last.content if block["type"] != "server_tool_use" or block.get("id") in answered]
    if len(kept) < len(last.content):
        last.content = _with_substance([block for block in kept if not _is_thinking(block)])


def _forget_thinking(history: list[Entry]) -> None:
    for entry in history:
        entry.content = [block for block in entry.content if not _is_thinking(block)]


def _is_thinking(block: Block) -> bool:
    return block["type"] in ("thinking", "redacted_thinking")


def _with_substance(content: list[Block]) -> list[Block]:
    return [*content, _NO_REPLY] if all(map(_is_thinking, content)) else content
