"""What an edit of a journal entails.

The API signs the model's thinking together with everything before it, and encrypts what a search found. Neither can
be edited, and either may hold the text. So they lose their seals, and `runs.transcript` no longer sends them.
"""

from collections.abc import Iterable
from typing import Any

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from apps.agents.schemas.translation import original_input
from apps.background.batches import in_short_transactions
from apps.core.text import digest
from apps.erasure import rules
from apps.erasure.rules import Eraser
from apps.fleets.models import Fleet
from apps.llm.replies import Block
from apps.runs import transcript
from apps.runs.models import Run, Step, ToolCall

_SEALS = ("signature", "data", "encrypted_content", "encrypted_index")
_SEALED_BLOCKS = ("thinking", "redacted_thinking", "server_tool_use", "web_search_tool_result")
_MAY_BE_SEALED = '"(thinking|redacted_thinking|server_tool_use|web_search_tool_result|encrypted_index)"'

_blocks = rules.record("name", "error_code", *_SEALS, input=rules.data)


def content(eraser: Eraser, blocks: list[Block]) -> list[Block]:
    """A reply with citations comes in pieces, and the text may lie across two of them."""
    erased = _blocks(eraser, blocks)
    pieces = [block for block in erased if block.get("type") == "text"]
    whole = "".join(piece["text"] for piece in pieces)
    if len(pieces) > 1 and (joined := rules.text(eraser, whole)) != whole:
        for piece in pieces:
            piece["text"] = joined if piece is pieces[-1] else ""
    return erased


def with_later_turns(fleet: Fleet, run_ids: Iterable[Any]) -> QuerySet[Run]:
    """These runs, and those that are sent their journals as history."""
    wanted = Q(pk__in=(run_ids := list(run_ids)))
    turns = fleet.runs.filter(wanted, conversation__isnull=False).order_by("-conversation_turn")
    if first_turns := dict(turns.values_list("conversation", "conversation_turn")):
        for conversation, turn in first_turns.items():
            wanted |= Q(conversation=conversation, conversation_turn__gt=turn)
        branches = fleet.conversations.exclude(inherited_run_ids=[]).values_list("pk", "inherited_run_ids")
        ids = set(map(str, run_ids))
        wanted |= Q(conversation__in=[pk for pk, inherited in branches if ids.intersection(inherited)])
    return Run.objects.filter(wanted)


def unseal(runs: QuerySet[Run]) -> None:
    steps = Step.objects.filter(run__in=runs.filter(ended_at__isnull=False)).alias(stored=Cast("content", TextField()))
    sealed = steps.filter(stored__regex=_MAY_BE_SEALED).exclude(stored__contains=f'"{transcript.UNSEALED}": true')
    in_short_transactions(list(sealed.values_list("pk", flat=True)), _unseal_step)


def _unseal_step(pk: int) -> None:
    step = Step.objects.filter(pk=pk)
    for blocks in step.values_list("content", flat=True):
        step.update(content=[_unsealed(block) for block in blocks])


def _unsealed(block: Block) -> Block:
    if block["type"] not in _SEALED_BLOCKS and not block.get("citations"):
        return block
    parts = {key: _without_seals(block[key]) for key in ("content", "citations") if isinstance(block.get(key), list)}
    return _without_seals(block) | parts | {transcript.UNSEALED: True}


def _without_seals(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_seals(item) for item in value]
    return {key: item for key, item in value.items() if key not in _SEALS} if isinstance(value, dict) else value


def note_new_requests(reply: Step) -> None:
    """A replay finds a recorded call by a digest of its input."""
    for position, use in enumerate(transcript.tool_uses(reply), 1):
        request = digest(use["name"], original_input(use, reply.run.setup))
        ToolCall.objects.filter(run=reply.run_id, turn=reply.turn, position=position).update(request_digest=request)
