"""What a run was given and what it wrote, read from its rows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any
from uuid import UUID

from apps.handoffs.models import Handoff
from apps.llm import searches
from apps.memory.models import Event
from apps.privacy import confidential
from apps.provenance.rows import Rows
from apps.provenance.statements import as_lines, parsed
from apps.runs import transcript
from apps.runs.models import Run, Step, ToolCall
from apps.runs.states import Fault, Gap, Origin

INPUT, PROMPT, PERSON = "input", "prompt", "person"
END = 1_000_000_000  # the turn of a run's answer

# These errors only repeat what the model sent, or the rules that it broke.
_ONLY_ECHO = (Fault.CONTRACT_VIOLATED, Fault.BAD_CALL, Fault.MEMORY_MISS, Fault.MEMORY_DENIED)
_MISSING_FROM_SPANS = {Gap.NO_INPUT, Gap.NO_RESULTS, Gap.NO_CALLS, Gap.TOO_LARGE}
_OUTSIDE_TAGS = re.compile(r"</?outside_data>\n?")


class Unseen(Enum):
    """Why something that a run was given cannot be read."""

    EXPIRED = auto()
    SEARCH = auto()
    NOT_RECORDED = auto()
    TOO_MUCH = auto()


@dataclass(frozen=True)
class Author:
    """The run that wrote a passage, and the call with which it did: none for its answer."""

    run_id: UUID | None  # None once retention has deleted it
    call_span_id: str = ""
    memory_read: Event | None = None
    handoff: Handoff | None = None


@dataclass(frozen=True, eq=False)
class Passage:
    value: Any  # text or JSON
    subject: str
    span_id: str
    turn: int = 0  # the first in which the model had it
    author: Author | None = None  # None for what came from outside
    call: ToolCall | None = None  # whose result it is
    is_unchanged_page: bool = False
    repeats_others: bool = False  # an input that also holds what other passages' authors wrote

    @cached_property
    def text(self) -> str:
        return _OUTSIDE_TAGS.sub("", as_lines(self.value))


class Material:
    """One run's own. What earlier turns of its conversation were given is theirs."""

    def __init__(self, run: Run, rows: Rows | None = None) -> None:
        confidential.require_readable(run)  # placeholders would make its words seem to come from nowhere
        self.run, self._rows = run, rows or Rows([run])
        self.steps = [] if run.payloads_expired else self._rows.steps[run.id]
        self.calls = {(call.turn, call.position): call for call in self._rows.calls[run.id]}
        self.inputs: dict[ToolCall, Any] = {}  # what the model sent with each call
        self._results: dict[ToolCall, Step] = {}
        for step in self.steps:
            if step.kind == Step.Kind.RESULT and (call := self.calls.get((step.turn, step.position))):
                self._results[call] = step
            elif step.kind == Step.Kind.REPLY:
                for position, use in enumerate(transcript.tool_uses(step), 1):
                    if call := self.calls.get((step.turn, position)):
                        self.inputs[call] = use.get("input")

    @cached_property
    def passages(self) -> list[Passage]:
        if self.run.payloads_expired:
            return []
        return [*self._input(), *self._prompt(), *self._tool_results(), *self._searches()]

    @cached_property
    def unseen(self) -> Unseen | None:
        if self.run.payloads_expired:
            return Unseen.EXPIRED
        if _MISSING_FROM_SPANS.intersection(self.run.gaps):
            return Unseen.NOT_RECORDED
        replies = (step.content for step in self.steps if step.kind == Step.Kind.REPLY)
        if any(search.results for reply in replies for search in searches.finished(reply)):
            return Unseen.SEARCH
        return None

    def call_of(self, author: Author) -> ToolCall | None:
        if author.memory_read and (version := author.memory_read.version):
            writes = (call for call in self.calls.values() if call.name == "memory_write")
            same = [call for call in writes if call.subject == version.key and call.state == ToolCall.State.OK]
            return next((call for call in same if self._value_of(call) == version.value), same[-1] if same else None)
        return next((call for call in self.calls.values() if call.span_id == author.call_span_id), None)

    def _value_of(self, call: ToolCall) -> Any:
        sent = self.inputs.get(call)
        return sent.get("value") if isinstance(sent, dict) else None

    def _input(self) -> Iterator[Passage]:
        run = first = self.run
        value = parsed(run.input)
        while first.retry_of and not first.parent_id:
            first = first.retry_of
        asked = ToolCall.objects.filter(child=first).first() if first.parent_id else None
        if asked:
            yield Passage(value, INPUT, run.span_id, author=Author(asked.run_id, asked.span_id))
            return
        handoffs = self._rows.received_handoffs[run.id]
        is_joined = isinstance(value, dict) and value.keys() == {"handoffs", "missing"}
        if len(handoffs) == 1 and not is_joined and not run.is_observed:  # it may have been given one item of it
            yield Passage(value, handoffs[0].contract.name, run.span_id, author=_producer(handoffs[0]))
            return
        handed = [Passage(each.payload, each.contract.name, run.span_id, author=_producer(each)) for each in handoffs]
        if run.predecessor_ids:
            before = Run.objects.filter(id__in=run.predecessor_ids).values_list("id", "output")
            handed += [Passage(parsed(output), INPUT, run.span_id, author=Author(run_id)) for run_id, output in before]
        yield from handed
        author = Author(None) if run.was_handed_its_input and not handed else None
        yield Passage(value, INPUT, run.span_id, author=author, repeats_others=bool(handed))
        if run.is_observed and self.steps:  # what else its program sent with the input, such as earlier turns
            texts = (block["text"] for block in self.steps[0].content if block["text"] != run.input)
            yield from (Passage(parsed(text), INPUT, run.span_id, repeats_others=bool(handed)) for text in texts)

    def _prompt(self) -> Iterator[Passage]:
        if self.run.is_observed and self.run.observed_prompt:
            yield Passage(self.run.observed_prompt, PROMPT, self.run.span_id)
        if setup := self.run.setup:
            descriptions = [str(tool.get("description", "")) for tool in setup.tools if isinstance(tool, dict)]
            yield Passage("\n".join([setup.system, *descriptions]), PROMPT, self.run.span_id)

    def _tool_results(self) -> Iterator[Passage]:
        reads = self._memory_reads()
        for call, step in self._results.items():
            if call.origin == Origin.FLEETDASH or call.fault in _ONLY_ECHO or not step.content:
                continue
            shown = step.content[0].get("content", "")
            if call.origin != Origin.MEMORY:
                found = _contents(call, shown, step.value)
                author = Author(call.child_id) if call.origin == Origin.SUB_AGENT else None
            elif call.name == "memory_write":
                continue
            elif call.name == "memory_read" and reads[call.subject]:
                read = reads[call.subject].pop(0)
                found = [(call.subject, parsed(shown))]
                author = Author(read.version.run_id if read.version else None, memory_read=read)
            else:
                found, author = [(call.name, parsed(shown))], None
            for subject, value in found:
                yield Passage(
                    value, subject, call.span_id, call.turn + 1, author, call, _is_unchanged(call, step.value)
                )

    def _memory_reads(self) -> dict[str, list[Event]]:
        reads = defaultdict(list)
        if any(call.name == "memory_read" for call in self._results):
            for event in self._rows.memory_reads[self.run.id]:
                reads[event.key].append(event)
        return reads

    def _searches(self) -> Iterator[Passage]:
        """Of a search that the model's service made, only titles and cited passages can be read."""
        for step in self.steps:
            if step.kind != Step.Kind.REPLY:
                continue
            for citation in searches.citations(step.content):
                yield Passage(citation["quote"], citation["url"] or searches.NAME, step.span_id, step.turn)
            for search in searches.finished(step.content):
                for page in search.results:
                    yield Passage(f"{page['title']}\n{page['url']}", page["url"], step.span_id, step.turn)


def _producer(handoff: Handoff) -> Author:
    return Author(handoff.producer_run_id, handoff.parent_span_id, handoff=handoff)


def _contents(call: ToolCall, shown: Any, value: Any) -> list[tuple[str, Any]]:
    """A result's texts, each with its subject, without what fleetdash wrote around them."""
    fields = value if isinstance(value, dict) else {}
    if call.origin == Origin.KNOWLEDGE and "passages" in fields:
        with suppress(KeyError, TypeError):  # a hook may have given it another shape
            return [(str(passage["document"]), _cited(passage)) for passage in fields["passages"]]
    if call.origin == Origin.WEB and "is_diff" in fields and fields.get("text"):
        return [(call.subject, f"{call.subject}\n{as_lines(fields['text'])}")]
    is_page = call.name in ("fetch_page", "watch_page")
    return [
        (call.subject if is_page and call.subject else call.name, parsed(shown) if isinstance(shown, str) else shown)
    ]


def _is_unchanged(call: ToolCall, value: Any) -> bool:
    return (
        call.origin == Origin.WEB and isinstance(value, dict) and bool(value.get("is_diff")) and not value.get("text")
    )


def _cited(passage: dict[str, Any]) -> str:
    page = f", page {passage['page']}" if passage["page"] else ""
    return f"{passage['source']}{page}\n{passage['content']}"
