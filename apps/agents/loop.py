"""The agent loop: read the journal, take the next step. It follows `stop_reason`, and never the text."""

from itertools import takewhile
from typing import Any

from apps.agents import context, model_calls, prompts, retries, stopping, toolbox
from apps.agents.calls import CallRunner
from apps.agents.recording import Recording
from apps.agents.requests import Requests
from apps.agents.tools.web_search import labels_after, record_searches
from apps.budgets import enforcement
from apps.budgets.models import Spend
from apps.llm.failures import ModelFailure
from apps.llm.prices import has_price
from apps.llm.replies import Reply, text_of
from apps.runs import labels, transcript
from apps.runs.journal import Journal, model_of, text_blocks
from apps.runs.lease import Lease
from apps.runs.models import Run, Step
from apps.runs.states import Ending, Fault, Status, Suspension

Kind = Step.Kind
Stop = Ending | Suspension

MAX_SUMMARIES = 2
MAX_SCHEMA_FAILURES = 3
_CONTEXT_FULL = "model_context_window_exceeded"


class Agent:
    """Advances one run, inside its lease, until it ends or has to wait."""

    def __init__(self, lease: Lease) -> None:
        self.lease, self.run = lease, lease.run
        self.role = self.run.role_version.spec
        self.setup = toolbox.pin_setup(lease)
        self.tools = toolbox.unpack(self.setup)
        self.journal = Journal(self.run)
        # A crash loses no label, but it may lose further sources of one.
        labels.add(self.run, *(call.label_sources for call in self.journal.calls.values()))
        self.requests = Requests(self.journal, self.setup)
        self.recording = Recording(self.journal, self.run.replay) if self.run.replay else None

    def advance(self) -> Stop:
        while True:
            self.lease.check_deadline()
            if self.lease.draining or self._is_paused():
                return Suspension()
            try:
                stop = self._step()
            except ModelFailure as failure:
                stop = self._recover(failure)
            if isinstance(stop, Ending) and self.recording and stop.status != Status.SUCCEEDED:
                return self.recording.ending or stop  # its words, which a caller reads, may be in no step
            if stop:
                return stop

    def _is_paused(self) -> bool:
        """A replay goes on, since whoever has paused a role wants to try a fix."""
        return not self.recording and self.run.fleet.is_paused(self.run.role.name)

    def _step(self) -> Stop | None:
        last = self.journal.last_turn
        if last is None or not self.journal.count(Kind.PROMPT):
            return self._start()
        if _calls_tools(last):
            runner = CallRunner(self.lease, self.journal, self.tools, last, self.recording)
            if runner.has_open_calls:
                return runner.answer_all()
            return stopping.after_tool_calls(self.journal) or self._ask_model()
        # Tool results always get a reply. Nothing else is worth another call once a budget is spent.
        if last.kind not in (Kind.FAILED, Kind.CLEARING, Kind.FALLBACK) and (stop := self._end_if_over_budget()):
            return stop
        if self._context_is_full():
            return self._go_on_from_summary()
        if context.was_too_long(self.journal):
            return self._make_room()
        return self._ask_model()

    def _start(self) -> Stop | None:
        journal, conversation = self.journal, (self.run.original or self.run).conversation
        if stop := self._end_if_over_budget():
            return stop
        if journal.earlier_run_ids:
            self._take_labels_of_earlier_turns()
        if conversation and conversation.restarted and journal.earlier_steps:
            inherited = set(conversation.inherited_run_ids)
            own = [step for step in journal.history if str(step.run_id) not in inherited]
            if not any(step.kind == Kind.SUMMARY for step in own):
                return self._summarise(journal.earlier_steps, tag=transcript.RESTART)
        if journal.earlier_steps:
            before = Run.objects.select_related("role_version").get(id=journal.earlier_steps[-1].run_id)
            if before.setup_id != self.setup.digest or model_of(before, journal.earlier_steps) != journal.model:
                journal.append(Kind.FORGET_THINKING, [])
        journal.append(Kind.PROMPT, prompts.opening(journal), tag="input")
        return self._ask_model()

    def _take_labels_of_earlier_turns(self) -> None:
        """Also of those that are summarised or have expired: the opening may name the keys that they read."""
        run_ids, last = self.journal.earlier_run_ids, self.journal.last_asked
        newest = run_ids[run_ids.index(last.id) :] if last else run_ids  # that one took the labels of all before it
        earlier = Run.objects.filter(id__in=newest).select_related("role").order_by("created_at")
        labels.add(self.run, *map(labels.passed_on, earlier.only("role__name", "label_sources")))

    def _ask_model(self) -> Stop | None:
        journal = self.journal
        refusal = stopping.budget_refusal(journal)
        if not refusal and journal.count(Kind.REPLY) >= self.role.max_turns:
            return Ending.failure(Fault.MAX_TURNS, f"The run was not done after {self.role.max_turns} turns.")
        if room := self.requests.room:
            context.clear_ahead(journal, self.setup, room=room)
        body = self.requests.for_turn(tools_allowed=not refusal)
        recorded = self._on_record(body)
        if self.recording and not recorded:
            if stop := self._leave_record(self.recording):
                return stop
            body = self.requests.for_turn(tools_allowed=not refusal, live_hooks=self.recording.present_hooks)
        call, reply = model_calls.commit_and_ask(self.lease, journal, body, Spend.Purpose.TURN, recorded)
        if reply.is_usable:
            known = {"context_tokens": reply.context_tokens, "labels": labels_after(journal, reply) or None}
            call.append(journal, Kind.REPLY, reply.content, tag=reply.stop_reason, **known)
            record_searches(journal, journal.steps[-1], started_at=call.started_at)
        else:
            call.append(journal, Kind.DISCARDED, reply.content, tag=reply.stop_reason)
        if refusal:  # that was its last turn
            return stopping.over_budget(refusal.error, refusal.fault_subjects, output=text_of(reply.content))
        if not reply.is_usable:
            return self._after_unusable(reply, max_tokens=body["max_tokens"])
        if reply.stop_reason == "pause_turn" or _calls_tools(journal.steps[-1]):
            return None
        return self._after_answer(self._last_text())

    def _on_record(self, body: dict[str, Any]) -> Step | None:
        return self.recording.step_for(body) if self.recording else None

    def _leave_record(self, recording: Recording) -> Ending | None:
        """Before a replay asks the real model. So far it has cost nothing, so no budget has been looked at."""
        if not recording.is_followed:
            return None
        return recording.ending or self._end_if_no_budget_is_left()

    def _after_answer(self, answer: str) -> Ending | None:
        if owed := stopping.owed_handoffs(self.run, self.tools):
            if self.journal.count(Kind.PROMPT, "reminder"):
                contracts = list(owed.values())
                error = f"The run ended without handing over {', '.join(contracts)}, even after a reminder."
                return Ending(Status.FAILED, answer, error, Fault.HANDOFF_MISSING, contracts)
            reminder = prompts.REMINDER.format(tools=", ".join(owed))
            self.journal.append(Kind.PROMPT, text_blocks(reminder), tag="reminder")
            return None
        if not answer.strip() and not self.journal.count(Kind.PROMPT, "nudge"):
            self.journal.append(Kind.PROMPT, text_blocks(prompts.NUDGE), tag="nudge")
            return None
        return Ending(Status.SUCCEEDED, output=answer)

    def _after_unusable(self, reply: Reply, *, max_tokens: int) -> Ending | None:
        """None of such a reply's tool calls is run. Returns nothing where another try makes sense."""
        reason, model = reply.stop_reason, self.journal.model
        times = self.journal.count(Kind.DISCARDED, reason)
        if reason == "max_tokens":
            if self.requests.max_tokens > max_tokens:
                return None
            return Ending.failure(Fault.OUTPUT_TRUNCATED, f"The reply was cut off at {max_tokens:,} tokens.", model)
        if reason == _CONTEXT_FULL:
            error = "The conversation does not fit the model's context window, even as a summary."
            return None if times <= MAX_SUMMARIES else Ending.failure(Fault.OUTPUT_TRUNCATED, error, model)
        if reason == "refusal":
            details = ": ".join(str(reply.stop_details.get(part) or "") for part in ("category", "explanation"))
            return Ending.failure(Fault.MODEL_REFUSED, f"The model refused. {details.strip(': ')}".strip(), model)
        if reason == "schema_enforcement_failed" and times < MAX_SCHEMA_FAILURES:
            return None
        return Ending.failure(Fault.MODEL_ERROR, f"The model stopped with {reason!r}, which cannot be used.", model)

    def _context_is_full(self) -> bool:
        last = next(step for step in reversed(self.journal.steps) if step.kind not in (Kind.FAILED, Kind.FALLBACK))
        return last.tag == _CONTEXT_FULL

    def _make_room(self) -> Ending | None:
        """After a request that was too long: clears results, or else summarises what has been said."""
        journal = self.journal
        if context.clear_after_refusal(journal, self.setup):
            return None
        if context.is_worth_summarising(journal):
            return self._end_if_over_budget() or self._go_on_from_summary()
        error = f"{text_of(journal.failures[-1].content)} (Nothing was left to clear.)"
        return Ending.failure(Fault.MODEL_ERROR, error, journal.model)

    def _go_on_from_summary(self) -> Ending | None:
        if stop := self._summarise(self.journal.history, tag=""):
            return stop
        # The summary is written from a shortened history, and must not stand in for the task.
        self.journal.append(Kind.PROMPT, text_blocks(prompts.TASK_AGAIN, prompts.task(self.run)), tag="repeated")
        return None

    def _summarise(self, steps: list[Step], *, tag: str) -> Ending | None:
        body = self.requests.for_summary(context.as_prose(self.journal, steps))
        recorded = self._on_record(body)
        if self.recording and not recorded and (stop := self._leave_record(self.recording)):
            return stop
        call, reply = model_calls.commit_and_ask(self.lease, self.journal, body, Spend.Purpose.SUMMARY, recorded)
        summary = text_blocks(text_of(reply.content))
        if reply.stop_reason != "end_turn" or not summary:
            call.append(self.journal, Kind.DISCARDED, reply.content, tag=reply.stop_reason)
            error = f"The model wrote no summary of the conversation; it stopped with {reply.stop_reason}."
            return Ending.failure(Fault.MODEL_ERROR, error, self.journal.model)
        call.append(self.journal, Kind.SUMMARY, summary, tag=tag)
        return None

    def _recover(self, failure: ModelFailure) -> Stop | None:
        if self.recording and self.journal.steps[-1].copied_from:
            self.recording.repeat_decisions()
            return self.recording.ending
        # A stream that breaks off is paid for, and could do so until the deadline.
        if failure.usage and len(self.journal.failures) > 1 and (ending := self._end_if_over_budget()):
            return ending
        model = self.journal.model
        if stop := retries.after_failure(self.lease, self.journal, failure):
            return stop
        if self.journal.model != model and not has_price(self.journal.model):
            return self._end_if_over_budget()
        return None

    def _end_if_over_budget(self) -> Ending | None:
        if self.recording and self.recording.is_followed:
            return None
        return self._end_if_no_budget_is_left()

    def _end_if_no_budget_is_left(self) -> Ending | None:
        block = enforcement.find_block(self.run, self.journal.model)
        if block is None:
            return None
        enforcement.record_block(self.run, block)
        return stopping.over_budget(block.message, [str(block.cap)], output=self._last_text())

    def _last_text(self) -> str:
        """The text of the newest reply, from where it began if the service paused it."""
        replies = [step for step in reversed(self.journal.steps) if step.kind == Kind.REPLY]
        pieces = [*replies[:1], *takewhile(lambda step: step.tag == "pause_turn", replies[1:])]
        return text_of([block for step in reversed(pieces) for block in step.content])


def _calls_tools(step: Step) -> bool:
    return step.kind == Kind.REPLY and step.tag == "tool_use" and bool(transcript.tool_uses(step))
