"""A conversation as its reader sees it: each run is one turn."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from apps.agents.schemas.translation import original_input
from apps.dashboard import call_inputs
from apps.llm.replies import text_of
from apps.runs import transcript
from apps.runs.models import Conversation, Run, Step, ToolCall


class Reply(NamedTuple):
    """One reply on the way to the answer: what the role said, and the tools that it called."""

    text: str
    calls: list[tuple[ToolCall, str]]  # each with its subject or input


@dataclass(frozen=True)
class Turn:
    number: int
    run: Run
    inherited: bool
    forkable: bool  # it has ended, and so has every turn before it
    summaries: list[Step]
    replies: list[Reply]


def count(conversation: Conversation) -> int:
    return len(conversation.inherited_run_ids) + conversation.runs.count()


def first_number(conversation: Conversation) -> int:
    """After a restart the model sees only a summary of the inherited turns, so the reader does too."""
    return len(conversation.inherited_run_ids) + 1 if conversation.restarted else 1


def between(conversation: Conversation, first: int, last: int) -> list[Turn]:
    inherited = conversation.inherited_run_ids
    own = conversation.runs.order_by("conversation_turn").values_list("id", flat=True)
    skipped, wanted = max(0, first - 1 - len(inherited)), max(0, last - len(inherited))
    ids = [*map(UUID, inherited[first - 1 : last]), *own[skipped:wanted]]
    runs = conversation.fleet.runs.select_related("role").in_bulk(ids)
    steps: defaultdict[UUID, list[Step]] = defaultdict(list)
    for step in Step.objects.filter(run__in=ids, kind__in=(Step.Kind.REPLY, Step.Kind.SUMMARY)).order_by("turn"):
        steps[step.run_id].append(step)
    made = ToolCall.objects.filter(run__in=ids).order_by("position")
    inputs = call_inputs.of_calls(made)
    calls: defaultdict[tuple[UUID, int], list[tuple[ToolCall, str]]] = defaultdict(list)
    for call in made:
        calls[call.run_id, call.turn].append((call, inputs.get(call.span_id, "")))

    turns, forkable = [], True
    for number, run_id in enumerate(ids, first):
        if run := runs.get(run_id):  # an old one may have been removed
            forkable = forkable and run.is_finished
            summaries = [step for step in steps[run_id] if step.kind == Step.Kind.SUMMARY]
            calling = [step for step in steps[run_id] if transcript.tool_uses(step)]
            replies = [Reply(text_of(step.content), calls[run_id, step.turn]) for step in calling]
            turns.append(Turn(number, run, number <= len(inherited), forkable, summaries, replies))
    return turns


def exchange(call: ToolCall) -> dict[str, Any]:
    _, calls = next(transcript.turns(list(call.run.steps.filter(turn=call.turn).order_by("position"))))
    if call.position > len(calls):  # a search that the model's service made itself
        return {"input": {"query": call.subject}, "result": call.error or "The pages that it found are in the trace."}
    use, result = calls[call.position - 1]
    input = original_input(use, call.run.setup)
    return {"input": input, "result": result.content[0]["content"] if result and result.content else None}
