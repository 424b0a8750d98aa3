"""Every tool call passes here: budget, input, deadline, hooks and guard are checked, then it runs and is recorded."""

import functools
import itertools
import logging
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from django.db import Error as DatabaseError

from apps.agents import permission, prompts
from apps.agents.hooks import Hooks
from apps.agents.recording import RecordedCall, Recording
from apps.agents.results import record_again, record_error, record_result, record_waiting
from apps.agents.schemas.translation import original_input
from apps.agents.tools.base import Blocking, Call, Deferred, Result, Tool, ToolError
from apps.agents.tools.handoffs import HandoffTool
from apps.agents.tools.web_search import WebSearch
from apps.approvals.models import Approval
from apps.budgets import enforcement
from apps.core.text import as_text, clip, did_you_mean, digest, storable
from apps.llm.replies import MAX_NESTING, pruned
from apps.privacy.secrets import mask
from apps.runs import transcript
from apps.runs.journal import Journal
from apps.runs.lease import Interruption, Lease
from apps.runs.models import Step, ToolCall
from apps.runs.states import Fault, Reason, Suspension
from apps.traces.records import new_span_id

State = ToolCall.State
logger = logging.getLogger(__name__)


class CallRunner:
    """Answers the tool calls of one reply. Those that block run in parallel."""

    def __init__(
        self, lease: Lease, journal: Journal, tools: dict[str, Tool], reply: Step, recording: Recording | None
    ) -> None:
        self.lease, self.journal, self.tools, self.reply, self.run = lease, journal, tools, reply, lease.run
        self.recording = recording
        self.in_flight: dict[Hashable, Call] = {}
        calls = [self._call(position, use) for position, use in enumerate(transcript.tool_uses(reply), 1)]
        # Hand-offs go last, since a payload may name a key that the same reply writes.
        self.calls = sorted(calls, key=lambda call: isinstance(tools.get(call.record.name), HandoffTool))
        if recording:
            self.calls.sort(key=recording.delays)

    @property
    def has_open_calls(self) -> bool:
        return any(call.record.ended_at is None for call in self.calls)

    def answer_all(self) -> Suspension | None:
        while self.has_open_calls:
            self._budget_block = functools.cache(lambda: enforcement.find_block(self.run))
            for call in self.calls:
                if self._is_due(call):
                    self._catching_errors(call, self._advance)
            if self.in_flight:
                # A tool's result that is lost becomes a question to a person, while a model is only asked again.
                for key in self.lease.commit_and_wait(list(self.in_flight), urgent=True):
                    self._catching_errors(self.in_flight.pop(key), self._finish_call)
            elif self.has_open_calls and not self._any_became_ready():
                pending = self.run.approvals.filter(status=Approval.Status.PENDING)
                return Suspension(Reason.PERSON if pending.exists() else Reason.SUB_AGENT)
        return None

    def _call(self, position: int, use: dict[str, Any]) -> Call:
        input = original_input(use, self.run.setup)
        place, request = (self.reply.turn, position), digest(use["name"], input)
        if place not in self.journal.calls:
            self.journal.calls[place] = ToolCall(
                run=self.run,
                turn=self.reply.turn,
                position=position,
                name=use["name"][:200],
                request_digest=request,
                span_id=new_span_id(),
            )
        effect_key = digest(self.run.effect_key, request, self._idempotency_number(place, request))
        record, labels = self.journal.calls[place], self.reply.labels or []
        return Call(self.run, record, use["id"], input, effect_key, self.lease.secrets, labels)

    def _idempotency_number(self, place: tuple[int, int], request: str) -> int:
        """The same request gets a new idempotency key only after it has succeeded, or when one reply makes it twice."""
        calls = self.journal.calls
        succeeded: set[int] = set()
        places = sorted(at for at, other in calls.items() if other.request_digest == request)
        for _turn, of_one_reply in itertools.groupby(places, key=lambda at: at[0]):
            free_numbers = (number for number in itertools.count() if number not in succeeded)
            numbers = dict(zip(of_one_reply, free_numbers, strict=False))
            succeeded.update(number for at, number in numbers.items() if calls[at].state == State.OK)
        return numbers[place]

    def _is_due(self, call: Call) -> bool:
        record = call.record
        return record.ended_at is None and call.key not in self.in_flight and (record.ready or not record.is_waiting)

    def _any_became_ready(self) -> bool:
        ready = set(self.run.calls.filter(turn=self.reply.turn, ready=True).values_list("position", flat=True))
        for call in self.calls:
            call.record.ready = call.record.position in ready
        return bool(ready)

    def _catching_errors(self, call: Call, step: Callable[[Call], None]) -> None:
        """Whatever goes wrong with a tool is the model's to see, and never the end of the run."""
        try:
            step(call)
        except ToolError as error:
            self._fail(call, error)
        except (Interruption, DatabaseError):
            raise
        except Exception as error:
            logger.warning("The tool %s raised %s", call.record.name, type(error).__name__)
            message = f"{call.record.name} failed: {type(error).__name__}: {clip(mask(str(error)), 1000)}"
            self._fail(call, ToolError(message))

    def _fail(self, call: Call, error: ToolError) -> None:
        if tool := self.tools.get(call.record.name):
            error = tool.with_aliases_explained(error)
        record_error(self.journal, call, error)

    def _advance(self, call: Call) -> None:
        record = call.record
        stand_ins = (tool for tool in self.tools.values() if tool.answers_to(record.name))
        tool = self.tools.get(record.name) or next(stand_ins, None)
        if tool is None:
            self._check_budget(call)
            hint = did_you_mean(record.name, self.tools)
            raise ToolError(f"There is no tool {record.name!r}.{hint}", Fault.BAD_CALL)
        self._apply_correction(call)
        if record.state == State.DEFERRED:
            return record_result(self.journal, call, self._after_hooks(call, tool.collect(call)))
        if record.state == State.ASKING:
            permission.raise_unless_granted(call)
        elif record.pk and self.lease.knows(call.key):  # still in flight after a database outage
            self.in_flight[call.key] = call
            return None
        elif record.pk and not tool.idempotent and not self.recording:  # a replay only ever reads
            permission.ask_to_repeat(call, self.journal)
            return record_waiting(call, State.ASKING)
        return self._check_and_execute(call, tool)

    def _check_and_execute(self, call: Call, tool: Tool) -> None:
        # An approved call comes here a second time, and hooks must not rewrite what they have rewritten.
        call.input = transcript.tool_uses(self.reply)[call.record.position - 1]["input"]
        call.record.subject = tool.subject(call)
        self._check_budget(call)
        call.input = tool.restore_names(call.input)
        self._apply_correction(call)
        if pruned(call.input, MAX_NESTING) != call.input:
            raise ToolError(f"The input is nested more than {MAX_NESTING} levels deep.", Fault.BAD_CALL)
        tool.validate(call)
        self.lease.check_deadline()
        if self.recording:
            return self._replay(call, tool, self.recording)
        asking = self._hooks(call).before(tool)
        call.record.subject = tool.subject(call)
        if self.run.is_trial and (asking or not tool.runs_in_trials):
            raise ToolError(f"This is a trial run, so {call.record.name} was not executed. Go on without it.", None)
        if asking := permission.not_granted(call, asking):
            permission.ask_for_rules(call, self.journal, asking)
            return record_waiting(call, State.ASKING)
        return self._execute(call, tool)

    def _apply_correction(self, call: Call) -> None:
        permission.apply_correction(call, self.recording.approvals_for(call) if self.recording else None)

    def _replay(self, call: Call, tool: Tool, recording: Recording) -> None:
        """Takes the result from the record. Failing that, it executes only what can have no effect outside."""
        recorded = None if tool.stays_inside else recording.call_for(call)
        if recorded and recorded.call.run.role_id == self.run.role_id:
            return self._repeat(call, tool, recorded)
        if not (recorded or tool.stays_inside or recording.may_make_live(tool)):
            name = call.record.name
            raise ToolError(f"This is a replay, and this call of {name} is not on record, so it was not made.", None)
        if self._hooks(call).before(tool):
            recording.raise_unless_approved(call)
        call.record.subject = tool.subject(call)
        if recorded:  # by another role, which other rules may apply to
            return self._repeat(call, tool, recorded)
        if not tool.stays_inside:
            if tool.kind == WebSearch.kind:
                self._raise_if_no_budget_is_left(call)
            call.record.live = True
        return self._execute(call, tool)

    def _repeat(self, call: Call, tool: Tool, recorded: RecordedCall) -> None:
        assert self.run.replay
        other = self.run.replay.results.get(recorded.call.span_id)
        for label, sources in (recorded.call.label_sources or {}).items():
            for source in sources:
                call.is_source_of(label, source["kind"], source["subject"])
        if other or recorded.was_made:  # the record may be older than the labels, or than the tool's marks
            tool.label(call)
        if other:
            tool.save_other(call, as_text(other["shown"]))
            result = Result(other["value"], other["shown"], recorded.call.subject, tool.origin)
            return record_result(self.journal, call, result)
        if recorded.result is None:
            raise ToolError("The original run ended before this call had a result.", None)
        tool.save_again(call, recorded.call, recorded.text)
        return record_again(self.journal, call, recorded)

    def _check_budget(self, call: Call) -> None:
        """It comes before any other refusal, since each of those earns the model another turn."""
        if self.recording and self.recording.is_followed:
            self.recording.raise_if_budget_was_spent(call)
        else:
            self._raise_if_no_budget_is_left(call)

    def _raise_if_no_budget_is_left(self, call: Call) -> None:
        if block := self._budget_block():
            enforcement.record_block(self.run, block, below_span=call.record.span_id)
            message = f"{block.message} {prompts.LAST_TURN}"
            raise ToolError(message, Fault.BUDGET_EXCEEDED, brief=block.message, subjects=[str(block.cap)])

    def _execute(self, call: Call, tool: Tool) -> None:
        result = tool.begin(call)
        if isinstance(result, Blocking):
            self.lease.plan(call.key, result.work)
            self.in_flight[call.key] = call
            record_waiting(call, State.RUNNING)
        elif isinstance(result, Deferred):
            record_waiting(call, State.DEFERRED)
        else:
            record_result(self.journal, call, self._after_hooks(call, result))

    def _finish_call(self, call: Call) -> None:
        tool = self.tools[call.record.name]
        tool.label(call)
        returned = self.lease.take(call.key)
        result = self._after_hooks(call, tool.finish(call, returned))
        tool.save(call, returned)
        record_result(self.journal, call, result)

    def _after_hooks(self, call: Call, result: Result) -> Result:
        masked = mask(storable(result.shown))
        shown = self._hooks(call).after(masked)
        # Hooks are used to redact, so what one has replaced is not kept either.
        value_is_shown = result.value is result.shown or shown != masked
        return replace(result, shown=shown, value=shown if value_is_shown else mask(storable(result.value)))

    def _hooks(self, call: Call) -> Hooks:
        specs, tool = None, self.tools.get(call.record.name)
        if self.recording and not (tool and tool.stays_inside):
            specs = self.recording.present_hooks
        return Hooks(self.lease, call, lambda: self._succeeded, specs)

    @functools.cached_property
    def _succeeded(self) -> set[str]:
        """Earlier turns only: calls of one reply run in parallel, so none can count on another."""
        history = self.journal.history
        return transcript.succeeded_tools(history[: history.index(self.reply)])
