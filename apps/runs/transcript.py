"""Turns journal steps into what the model is sent."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from apps.core.text import as_text, clip
from apps.llm.replies import Block, text_of
from apps.runs.models import Step

Kind = Step.Kind

RESTART = "restart"  # the tag of a summary that begins a fresh conversation
# The API refuses an empty message, and without one a nudge would merge into the tool results before it.
_NO_REPLY = {"type": "text", "text": "(no reply)"}
_NOT_ANSWERED = "This call has no result: the run ended, or moved on, before it was answered."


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


def messages(steps: list[Step]) -> list[dict[str, Any]]:
    history: list[dict[str, Any]] = []
    for step, calls in turns(steps):
        if step.kind == Kind.SUMMARY:
            summary = f"A summary of the conversation so far:\n\n{text_of(step.content)}"
            history = [{"role": "user", "content": [{"type": "text", "text": summary}]}]
        elif step.kind == Kind.FORGET_THINKING:
            history = [message | {"content": _without_thinking(message["content"])} for message in history]
        elif step.kind == Kind.PROMPT and step.content:
            history.append({"role": "user", "content": step.content})
        elif step.kind == Kind.REPLY:
            kept = [block for block in step.content if block["type"] != "text" or block["text"].strip()]
            history.append({"role": "assistant", "content": kept if _has_substance(kept) else [*kept, _NO_REPLY]})
            if calls:
                history.append({"role": "user", "content": [_answer(use, result) for use, result in calls]})
    return history


def succeeded_tools(steps: list[Step]) -> set[str]:
    names: set[str] = set()
    for step, calls in turns(steps):
        if step.kind == Kind.SUMMARY and step.tag == RESTART:
            names.clear()
        names |= {use["name"] for use, result in calls if result and not _answer(use, result)["is_error"]}
    return names


def as_prose(steps: list[Step], *, limit: int) -> str:
    """The conversation as plain text of at most about `limit` characters, for a model to summarise."""
    lines = []
    for message in messages(steps):
        for block in message["content"]:
            if block["type"] == "text":
                lines.append(f"{message['role']}: {block['text']}")
            elif block["type"] == "tool_use":
                lines.append(f"assistant calls {block['name']}: {as_text(block['input'])}")
            elif block["type"] == "tool_result":
                lines.append(f"tool {'error' if block['is_error'] else 'result'}: {block['content']}")
    share = limit
    while sum(min(len(line), share) for line in lines) > limit and share > 20:
        share = share * 3 // 4  # the longest parts give way first
    return "\n\n".join(clip(line, share) for line in lines)


def _answer(use: Block, result: Step | None) -> Block:
    return result.content[0] if result and result.content else result_block(use["id"], _NOT_ANSWERED, failed=True)


def _is_thinking(block: Block) -> bool:
    return block["type"] in ("thinking", "redacted_thinking")


def _has_substance(content: list[Block]) -> bool:
    return not all(map(_is_thinking, content))


def _without_thinking(content: list[Block]) -> list[Block]:
    return [block for block in content if not _is_thinking(block)]
