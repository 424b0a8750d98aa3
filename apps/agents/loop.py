"""The agent loop: read the journal, take the next step. It follows `stop_reason`, and never the text."""

from typing import Any

from apps.agents import guards, prompts, toolbox
from apps.agents.calls import CallRunner
from apps.agents.model_calls import FAILED, ModelCall, after_failure
from apps.budgets import enforcement
from apps.budgets.models import Spend
from apps.llm.replies import Block, ModelFailure, Reply, text_of
from apps.runs import transcript
from apps.runs.journal import Journal, text_blocks
from apps.runs.lease import Lease
from apps.runs.models import Run, Step
from apps.runs.vocabulary import Ending, Fault, Status, Suspension

Kind = Step.Kind
Stop = Ending | Suspension

DEFAULT_MAX_TOKENS = 16_000
RAISED_MAX_TOKENS = 64_000
MAX_SUMMARIES = 2
MAX_SCHEMA_FAILURES = 3
SUMMARY_INPUT_CHARACTERS = 300_000
_CONTEXT_FULL = "model_context_window_exceeded"


class Agent:
    """Advances one run, inside its lease, until it ends or has to wait."""

    def __init__(self, lease: Lease) -> None:
        self.lease, self.run = lease, lease.run
        self.role = self.run.role_version.spec
        self.setup = prompts.pin_setup(lease)
        self.tools = toolbox.unpack(self.setup)
        self.journal = Journal(self.run)

    def advance(self) -> Stop:
        while True:
            self.lease.check_deadline()
            if self.lease.draining or self.run.fleet.is_paused(self.run.role.name):
                return Suspension()
            try:
                stop = self._step()
            except ModelFailure as failure:
                stop = self._recover(failure)
            if stop:
                return stop

    def _step(self) -> Stop | None:
        last = self.journal.last_turn
        if last is None or not self.journal.count(Kind.PROMPT):
            return self._open()
        if last.kind == Kind.REPLY and last.tag == "tool_use" and transcript.tool_uses(last):
            runner = CallRunner(self.lease, self.journal, self.tools, last)
            if runner.has_open_calls:
                return runner.answer_all()
            return guards.after_tool_calls(self.journal) or self._ask()
        # Tool results always get a reply. Nothing else is worth another call once a budget is spent.
        if last.tag != FAILED and (stop := self._over_budget()):
            return stop
        if self._context_is_full():
            return self._summarise(self.journal.history, tag="")
        return self._ask()

    def _open(self) -> Stop | None:
        journal, conversation = self.journal, self.run.conversation
        if stop := self._over_budget():
            return stop
        if conversation and conversation.restarted and journal.earlier_steps:
            inherited = set(conversation.inherited_run_ids)
            own = [step for step in journal.history if str(step.run_id) not in inherited]
            if not any(step.kind == Kind.SUMMARY for step in own):
                return self._summarise(journal.earlier_steps, tag=transcript.RESTART)
        if journal.earlier_steps and _was_too_long(journal.earlier_steps[-1]) and not journal.count(Kind.SUMMARY):
            return self._summarise(journal.earlier_steps, tag="")
        if journal.earlier_steps:
            last_setup = Run.objects.values_list("setup_id", flat=True).get(id=journal.earlier_steps[-1].run_id)
            if last_setup != self.setup.digest:
                journal.append(Kind.FORGET_THINKING, [])
        journal.append(Kind.PROMPT, prompts.opening(journal), tag="input")
        return self._ask()

    def _ask(self) -> Stop | None:
        last_turn = guards.budget_refusal(self.journal)
        if not last_turn and self.journal.count(Kind.REPLY) >= self.role.max_turns:
            return Ending.failure(Fault.MAX_TURNS, f"The run was not done after {self.role.max_turns} turns.")
        call = ModelCall(self.lease, self.journal, self._request(tools_allowed=not last_turn), Spend.Purpose.TURN)
        reply = call.make()
        usable = reply.is_usable
        kind = Kind.REPLY if usable else Kind.DISCARDED
        step = self.journal.append(kind, reply.content, tag=reply.stop_reason, span_id=call.span_id)
        if last_turn:
            return guards.over_budget(last_turn.error, last_turn.fault_subjects, output=text_of(reply.content))
        if not usable:
            return self._after_unusable(reply)
        if reply.stop_reason == "pause_turn" or (reply.stop_reason == "tool_use" and transcript.tool_uses(step)):
            return None
        return self._after_answer(text_of(reply.content))

    def _request(self, *, tools_allowed: bool) -> dict[str, Any]:
        was_cut_off = self.journal.count(Kind.DISCARDED, "max_tokens")
        body: dict[str, Any] = {
            "model": self.role.model,
            "max_tokens": self.role.max_tokens or (RAISED_MAX_TOKENS if was_cut_off else DEFAULT_MAX_TOKENS),
            # Two cache breakpoints: tools and system, shared with other runs, and the history so far.
            "system": [{"type": "text", "text": self.setup.system, "cache_control": {"type": "ephemeral"}}],
            "cache_control": {"type": "ephemeral"},
            "messages": transcript.messages(self.journal.history),
        }
        if self.tools:
            shown = ("name", "description", "input_schema")
            body["tools"] = [{field: tool[field] for field in shown} for tool in self.setup.tools]
            if not tools_allowed:
                body["tool_choice"] = {"type": "none"}
        if self.role.effort:
            body["output_config"] = {"effort": self.role.effort}
        return body

    def _after_answer(self, answer: str) -> Ending | None:
        if owed := guards.owed_handoffs(self.run, self.tools):
            if self.journal.count(Kind.PROMPT, "reminder"):
                contracts = list(owed.values())
                error = f"The run ended without handing over {', '.join(contracts)}, even after a reminder."
                return Ending(Status.FAILED, answer, error, Fault.HANDOFF_MISSING, contracts)
            self.journal.append(
                Kind.PROMPT, text_blocks(prompts.REMINDER.format(tools=", ".join(owed))), tag="reminder"
            )
            return None
        if not answer.strip() and not self.journal.count(Kind.PROMPT, "nudge"):
            self.journal.append(Kind.PROMPT, text_blocks(prompts.NUDGE), tag="nudge")
            return None
        return Ending(Status.SUCCEEDED, output=answer)

    def _after_unusable(self, reply: Reply) -> Ending | None:
        """None of such a reply's tool calls is run. Returns nothing where another try makes sense."""
        reason, model = reply.stop_reason, self.role.model
        times = self.journal.count(Kind.DISCARDED, reason)
        if reason == "max_tokens":
            if self.role.max_tokens is None and times == 1:  # a role's own max_tokens is a cap, and is never raised
                return None
            error = f"The reply was cut off at {self.role.max_tokens or RAISED_MAX_TOKENS:,} tokens."
            return Ending.failure(Fault.OUTPUT_TRUNCATED, error, model)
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
        last = next(step for step in reversed(self.journal.steps) if step.tag != FAILED)
        return last.tag == _CONTEXT_FULL

    def _summarise(self, steps: list[Step], *, tag: str) -> Ending | None:
        prose = transcript.as_prose(steps, limit=SUMMARY_INPUT_CHARACTERS) or "Nothing has been said yet."
        body = {
            "model": self.role.model,
            "max_tokens": DEFAULT_MAX_TOKENS,
            "system": prompts.SUMMARISE,
            "messages": [{"role": "user", "content": prose}],
        }
        call = ModelCall(self.lease, self.journal, body, Spend.Purpose.SUMMARY)
        reply = call.make()
        summary = text_blocks(text_of(reply.content))
        if reply.stop_reason != "end_turn" or not summary:
            error = f"The model wrote no summary of the conversation; it stopped with {reply.stop_reason}."
            return Ending.failure(Fault.MODEL_ERROR, error, self.role.model)
        self.journal.append(Kind.SUMMARY, summary, tag=tag, span_id=call.span_id)
        return None

    def _recover(self, failure: ModelFailure) -> Stop | None:
        stale_signature = not failure.retryable and "signature" in str(failure) and "thinking" in str(failure)
        if stale_signature and not self.journal.count(Kind.FORGET_THINKING, "rejected"):
            self.journal.append(Kind.FORGET_THINKING, [], tag="rejected")
            return None
        return after_failure(self.lease, self.journal, failure)

    def _over_budget(self) -> Ending | None:
        block = enforcement.find_block(self.run)
        if block is None:
            return None
        enforcement.record_block(self.run, block)
        said: list[Block] = next((step.content for step in reversed(self.journal.steps) if step.kind == Kind.REPLY), [])
        return guards.over_budget(block.message, [str(block.cap)], output=text_of(said))


def _was_too_long(step: Step) -> bool:
    """The service refused the history as it was, and would refuse it at every later turn of the conversation."""
    return step.tag == FAILED and "prompt is too long" in text_of(step.content)
