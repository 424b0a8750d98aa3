"""From one run's spans to the rows that a run of our own would have written."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from apps.agents.results import MAX_RESULT_CHARACTERS
from apps.core.text import as_text, clip, digest, storable
from apps.engine.triggers import MAX_INPUT_CHARACTERS
from apps.llm.replies import MAX_NESTING, Block, pruned
from apps.observed.outline import Call, Row
from apps.observed.payloads import Selection
from apps.runs.journal import text_blocks
from apps.runs.models import Step, ToolCall
from apps.runs.states import Fault, Gap, Origin
from apps.runs.transcript import result_block
from apps.traces import content
from apps.traces.content import ToolUse
from apps.traces.messages import Message, decoded
from apps.traces.reading import Detail

MAX_LINKS = 100
ERROR_CHARACTERS = 2000  # as for our own calls
CONTENT_GAPS = (Gap.NO_ANSWER, Gap.NO_INPUT, Gap.NO_RESULTS, Gap.TOO_LARGE)

_FAULTS_BY_STOP_REASON = {
    **dict.fromkeys(["length", "max_tokens", "max_output_tokens"], Fault.OUTPUT_TRUNCATED),
    **dict.fromkeys(["refusal", "content_filter", "content-filter"], Fault.MODEL_REFUSED),
}
_STOP_REASONS = ("gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason", "stop_reason")


@dataclass
class Journal:
    input: str = ""
    output: str = ""
    error: str = ""
    fault: str = ""
    steps: list[Step] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)
    gaps: set[Gap] = field(default_factory=set)

    @property
    def digest(self) -> str:
        calls = [(call.request_digest, call.result_digest, call.state) for call in self.calls]
        return digest(self.input, self.output, self.error, calls, Gap.NO_ANSWER in self.gaps)


def text_digest(text: str) -> str:
    """Equal for an answer and the input that it became, though one may be JSON that was written anew."""
    return digest(as_value(text)) if text.strip() else ""


def as_value(text: str) -> Any:
    """JSON where the text is that, also inside a Markdown fence."""
    bare = text.strip()
    if bare.startswith("```") and bare.endswith("```"):
        bare = bare[3:-3].removeprefix("json").strip()
    value = decoded(bare)
    return text.strip() if isinstance(value, str) else _tidy(value)


def read(selection: Selection, details: dict[str, Detail]) -> Journal:
    return _Reader(selection, details).read()


class _Reader:
    def __init__(self, selection: Selection, details: dict[str, Detail]) -> None:
        self.selection, self.invocation, self.details = selection, selection.invocation, details
        self.journal = Journal()
        self.turn = 0

    def read(self) -> Journal:
        journal, selection = self.journal, self.selection
        journal.input = self._text(self._input(), Gap.NO_INPUT)
        journal.output = self._text(self._answer(), Gap.NO_ANSWER)
        if self.invocation.failed:  # it has no answer to miss
            journal.gaps.discard(Gap.NO_ANSWER)
        linking = self._details([*selection.agent_spans, *reversed(selection.around)])
        journal.links = list(dict.fromkeys(link for detail in linking for link in detail.links))[:MAX_LINKS]

        self._add_prompt()
        for calls in _turns(selection.calls):
            self._add_turn(calls)
        self._add_ending()
        return journal

    def _details(self, rows: Iterable[Row]) -> list[Detail]:
        return [self.details[row.span_id] for row in rows if row.span_id in self.details]

    def _text(self, value: Any, if_unrecorded: Gap) -> str:
        if value is None:
            self.journal.gaps.add(if_unrecorded)
            return ""
        text = as_text(_tidy(value))
        if len(text) > MAX_INPUT_CHARACTERS:
            self.journal.gaps.add(Gap.TOO_LARGE)
        return clip(text, MAX_INPUT_CHARACTERS)

    def _input(self) -> Any:
        details = self._details([*self.selection.agent_spans, *self.selection.first_model_call])
        stated = _first_recorded(map(content.input_of, details))
        return stated if stated is not None else self._from_its_callers_call(content.input_of)

    def _from_its_callers_call(self, read: Callable[[Detail], Any]) -> Any:
        """Claude's sub-agents have no content of their own."""
        match _first_recorded(map(read, self._details(self.selection.asked_in))):
            case {"subagent_type": _, "prompt": str(text)} | {"content": [{"text": str(text)}, *_]}:
                return text
            case value:
                return value

    def _answer(self) -> Any:
        stated = _first_recorded(map(content.answer, self._details(self.selection.agent_spans)))
        if stated is not None or self.invocation.failed:
            return stated
        last_call = self._details(self.selection.last_model_call)
        # A reply that went on to a tool was not its last word.
        if not any(message.calls for detail in last_call for message in content.replied(detail)):
            stated = _first_recorded(map(content.answer, last_call))
        return stated if stated is not None else self._from_its_callers_call(content.answer)

    def _add_prompt(self) -> None:
        """With all that its model was first sent, since a program may put in a prompt what it has looked up."""
        details = self._details([*self.selection.first_model_call, *self.selection.agent_spans])
        sent = next(filter(None, map(content.sent, details)), [])
        system = "\n\n".join(_texts(message for message in sent if message.role == "system"))
        texts = dict.fromkeys([*_texts(message for message in sent if message.role != "system"), self.journal.input])
        self._add_step(Step.Kind.PROMPT, text_blocks(*texts), self.invocation.span, value=system or None)

    def _add_turn(self, calls: list[Call]) -> None:
        self.turn += 1
        uses = [self._use(call) for call in calls]
        blocks = [_use_block(call, use) for call, use in zip(calls, uses, strict=True)]
        before = (spans[0] for spans in reversed(self.invocation.model_calls) if _began_before(spans[0], calls[0].span))
        self._add_step(Step.Kind.REPLY, blocks, next(before, None), tag="tool_use")
        for position, (call, use) in enumerate(zip(calls, uses, strict=True), 1):
            self._add_call(call, use, position)

    def _use(self, call: Call) -> ToolUse:
        span, detail = call.span, self.details.get(call.span.span_id)
        if call.child and call.child.span == span:
            return ToolUse("delegate", "", {"role": call.child.role}, None, None)
        if detail is None:
            return ToolUse(span.name.removeprefix("execute_tool "), "", None, None, "" if span.failed else None)
        use = content.tool_use(detail)
        return ToolUse(storable(use.name), "", _tidy(use.arguments), _tidy(use.result), use.error)

    def _add_call(self, call: Call, use: ToolUse, position: int) -> None:
        span, failed = call.span, call.failed or use.error is not None
        text = "" if use.result is None else as_text(use.result)
        record = ToolCall(
            run_id=self.invocation.run_id,
            turn=self.turn,
            position=position,
            name=use.name[:200],
            origin=Origin.SERVICE,
            state=ToolCall.State.OK,
            request_digest=digest(use.name, use.arguments),
            span_id=span.span_id,
            started_at=span.started_at,
            ended_at=span.ended_at,
        )
        if call.child:
            record.child_id, record.subject, record.origin = call.child.run_id, call.child.role, Origin.SUB_AGENT
        if failed:
            text = storable(use.error or text)
            record.state, record.error = ToolCall.State.ERROR, clip(text, ERROR_CHARACTERS)
            record.fault = Fault.SUB_AGENT_FAILED if call.child and call.child.failed else Fault.TOOL_FAILED
        elif use.result is None and not call.child:
            self.journal.gaps.add(Gap.NO_RESULTS)
        record.result_digest = digest(text)
        self.journal.calls.append(record)
        block = result_block(span.span_id, clip(text, MAX_RESULT_CHARACTERS), failed=failed)
        self._add_step(Step.Kind.RESULT, [block], span, position=position, value=None if failed else use.result)

    def _add_ending(self) -> None:
        journal, invocation = self.journal, self.invocation
        self.turn += 1
        last_call = self.selection.last_model_call
        if invocation.failed:
            failed = self._details(span for span in self.selection.agent_spans if span.failed)
            journal.error = _error_of(failed)
            journal.fault = self._fault_that_ended_it()
        elif self._model_failed_last and not journal.output.strip():  # the program carried on without an answer
            journal.fault = Fault.MODEL_ERROR
        else:
            journal.fault = _FAULTS_BY_STOP_REASON.get(_stop_reason(self._details(last_call)), "")

        if journal.fault == Fault.MODEL_ERROR:
            journal.error = _error_of(self._details(last_call)) or journal.error
            self._add_step(Step.Kind.FAILED, text_blocks(journal.error), last_call[0])
        elif journal.output:
            span = next(iter(last_call), None)
            self._add_step(Step.Kind.REPLY, text_blocks(journal.output), span, tag="end_turn")

    @property
    def _model_failed_last(self) -> bool:
        last = next(iter(self.selection.last_model_call), None)
        return bool(last and last.failed and all(_began_before(call.span, last) for call in self.selection.calls))

    def _fault_that_ended_it(self) -> Fault:
        """An error that a later model call came after was one that the agent lived through."""
        if self._model_failed_last:
            return Fault.MODEL_ERROR
        model = next(iter(self.selection.last_model_call), None)
        for call in reversed(self.journal.calls):
            is_last_turn = call.turn == self.journal.calls[-1].turn
            if call.fault and (is_last_turn if model is None else call.started_at >= model.started_at):
                return Fault(call.fault)
        return Fault.PROGRAM_FAILED

    def _add_step(self, kind: Step.Kind, blocks: list[Block], span: Row | None, **fields: Any) -> None:
        at = span.ended_at if span and kind != Step.Kind.PROMPT else self.invocation.span.started_at
        place = {"run_id": self.invocation.run_id, "turn": self.turn, "span_id": span.span_id if span else ""}
        self.journal.steps.append(Step(kind=kind, content=blocks, at=at, **place, **fields))


def _turns(calls: list[Call]) -> Iterator[list[Call]]:
    """Calls that overlap in time were asked for together."""
    turn: list[Call] = []
    for call in calls:
        if turn and all(earlier.span.ended_at <= call.span.started_at for earlier in turn):
            yield turn
            turn = []
        turn.append(call)
    if turn:
        yield turn


def _began_before(span: Row, other: Row) -> bool:
    return span.started_at <= other.started_at


def _use_block(call: Call, use: ToolUse) -> Block:
    """The input of a `tool_use` block is always an object."""
    arguments = use.arguments
    if not isinstance(arguments, dict):
        arguments = {} if arguments is None else {"input": arguments}
    return {"type": "tool_use", "id": call.span.span_id, "name": use.name, "input": arguments}


def _first_recorded(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)


def _texts(messages: Iterable[Message]) -> Iterator[str]:
    parts = (part for message in messages for part in message.parts)
    return (as_text(_tidy(part.value)) for part in parts if part.kind in ("text", "result", "data"))


def _error_of(details: list[Detail]) -> str:
    return clip(storable(next((detail.error for detail in details if detail.error), "")), ERROR_CHARACTERS)


def _stop_reason(details: list[Detail]) -> str:
    reason = decoded(_first_recorded(detail.attributes.get(name) for detail in details for name in _STOP_REASONS))
    if isinstance(reason, list) and reason:
        reason = reason[-1]
    return reason.lower() if isinstance(reason, str) else ""


def _tidy(value: Any) -> Any:
    """JSON inside a span's text has not been through the checks that the span itself has."""
    return storable(pruned(value, MAX_NESTING))
