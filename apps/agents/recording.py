"""What a run in a replay takes from the original chain: its setup, the model's replies, results and decisions."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import Any

from django.db.models import F, QuerySet

from apps.agents import prompts, stopping
from apps.agents.tools.base import Call, Tool, ToolError, listed_tools
from apps.agents.tools.web_search import is_guarded, is_hooked
from apps.approvals.models import Approval
from apps.core.text import digest
from apps.fleets.spec import GUARD, HookSpec
from apps.runs import transcript
from apps.runs.journal import Journal, model_of, steps_of
from apps.runs.models import Replay, Run, Step, ToolCall
from apps.runs.states import Ending, Fault, Status

Kind = Step.Kind


@dataclass(frozen=True)
class RecordedCall:
    call: ToolCall
    result: Step | None  # none if its run ended first

    @classmethod
    def of(cls, call: ToolCall) -> "RecordedCall":
        return cls(call, Step.objects.filter(run=call.run_id, turn=call.turn, position=call.position).first())

    @property
    def text(self) -> str:
        """Without the warning against repeating it, which a replay works out for itself."""
        assert self.result
        text = self.result.content[0]["content"]
        return text.removesuffix(f"\n\n{prompts.REPEAT_WARNING}") if self.result.tag == stopping.WARNED else text

    @property
    def was_made(self) -> bool:
        return self.call.state == ToolCall.State.OK or self.call.fault in (Fault.TOOL_FAILED, Fault.SOURCE_UNREACHABLE)

    @property
    def error(self) -> ToolError:
        return ToolError(self.text, Fault(self.call.fault), brief=self.call.error, subjects=self.call.fault_subjects)


class Recording:
    """It keeps no position of its own. That follows from the journal, so another worker can go on with it."""

    def __init__(self, journal: Journal, replay: Replay) -> None:
        self.journal, self.replay, self.run, self.original = journal, replay, journal.run, journal.run.original

    @property
    def is_followed(self) -> bool:
        """Whether the run has not asked the real model yet, and so has cost nothing."""
        return all(step.copied_from for step in self.journal.steps if step.request_digest)

    def step_for(self, body: dict[str, Any]) -> Step | None:
        """What came of an equal request: the next time that the original made it, or else in another run."""
        request = digest(body)
        if own := next((step for step in self._unused_steps if step.request_digest == request), None):
            return own
        if self._differs_only_by_the_catalog(body):
            return self._unused_steps[0]
        if self.ending:
            return None
        others = self.replay.recorded_runs.filter(role=self.run.role_id)
        replies = Step.objects.filter(run__in=others, kind=Kind.REPLY, request_digest=request)
        return replies.order_by("id").first()

    def repeat_decisions(self) -> None:
        """After a recorded failure: falls back or forgets its thinking if the original did, and never waits."""
        failure = self.journal.steps[-1].copied_from
        place = next(at for at, step in enumerate(self._steps) if step.pk == failure)
        decisions = (Kind.FALLBACK, Kind.FORGET_THINKING)
        spare = self.run.role_version.spec.fallback_model
        for step in takewhile(lambda step: step.kind in decisions, self._steps[place + 1 :]):
            if step.kind == Kind.FORGET_THINKING:
                self.journal.append(Kind.FORGET_THINKING, [], tag=step.tag)
            elif spare:
                text = f"The original run changed models here, so {spare} takes over for the rest of the run."
                self.journal.note(Kind.FALLBACK, f"fall back to {spare}", text, tag=step.tag)

    @property
    def ending(self) -> Ending | None:
        """How the original failed, once an unchanged run has come that far. A cancellation or a timeout is no step."""
        original = self.original
        if original is None or original.status == Status.SUCCEEDED or self._unused_steps or not self._is_unchanged:
            return None
        return Ending(Status(original.status), original.output, original.error, original.fault, original.fault_subjects)

    def call_for(self, call: Call) -> RecordedCall | None:
        """Equal calls get theirs in order, and the last one's if there are more of them now."""
        record = call.record
        equal = [other for other in self._equal_calls(record) if self._still_stands(other)]
        if not equal:
            return None
        place, own = (record.turn, record.position), self.journal.calls.items()
        earlier = sum(at < place and other.request_digest == record.request_digest for at, other in own)
        return RecordedCall.of(equal[min(earlier, len(equal) - 1)])

    def raise_if_budget_was_spent(self, call: Call) -> None:
        if self.original is None or self.original.status != Status.OVER_BUDGET:
            return
        recorded = self.call_for(call)
        if recorded and recorded.call.fault == Fault.BUDGET_EXCEEDED:
            raise recorded.error

    def approvals_for(self, call: Call) -> list[Approval]:
        """What people decided about the recorded call with the same input, under rules that still exist."""
        rules = {hook.name for hook in self.replay.spec.hooks}
        if any(spec.guard != "off" for spec in self.run.fleet_specs):
            rules.add(GUARD)
        if not rules or (recorded := self.call_for(call)) is None:
            return []
        asked = recorded.call.approvals.filter(kind=Approval.Kind.HOOK).order_by("created_at")
        return [approval for approval in asked if rules.intersection(approval.hooks)]

    def delays(self, call: Call) -> list[datetime]:
        """To sort a reply's calls by: one that waited for a person ran after the others, which missed its write."""
        asked = self.approvals_for(call)
        ended_at = asked[-1].call.ended_at if asked and asked[-1].call else None
        return [ended_at] if ended_at else []

    def raise_unless_approved(self, call: Call) -> None:
        """Nobody is asked."""
        if not (approvals := self.approvals_for(call)):
            raise ToolError("This call needs a person's approval, and a replay asks nobody. It did not run.", None)
        recorded = self.call_for(call)
        if recorded and recorded.call.fault == Fault.NOT_APPROVED:
            raise recorded.error
        if approvals[-1].status != Approval.Status.APPROVED:
            raise ToolError("The original run ended before anyone had decided about this call.", None)

    def may_make_live(self, tool: Tool) -> bool:
        """The fleet may have learnt since that a tool has effects."""
        present = self.run.fleet.spec.tool(tool.offer.name)
        return tool.read_only and not (present and present.read_only is False)

    @property
    def present_hooks(self) -> list[HookSpec]:
        """For whatever is done live: the fleet's rules of today, and any that the replay adds."""
        present = self.run.fleet.spec.hooks
        known = [*present, *self.replay.recorded_spec.hooks]
        return [*present, *(hook for hook in self.replay.spec.hooks if hook not in known)]

    @cached_property
    def _steps(self) -> list[Step]:
        return steps_of([self.original.id]) if self.original else []

    @property
    def _unused_steps(self) -> list[Step]:
        used = {step.copied_from for step in self.journal.steps}
        return [step for step in self._steps if step.request_digest and step.pk not in used]

    @property
    def _is_unchanged(self) -> bool:
        """Whether nothing has come up that could have spared it what happened to the original."""
        run, original, replay = self.run, self.original, self.replay
        if original is None or (run.role_version_id, run.input) != (original.role_version_id, original.input):
            return False
        if replay.spec.budgets != replay.recorded_spec.budgets or original.setup_id not in (None, run.setup_id):
            return False
        tree = Run.objects.filter(root_id=run.root_id)
        callers = tree.filter(id__in=run.ancestor_ids)
        if callers.exclude(role_version=F("original__role_version")).exists():  # one may have more time now
            return False
        replaced = ToolCall.objects.filter(run__in=tree.values("original"), span_id__in=list(replay.results))
        live = Step.objects.filter(run__in=tree, copied_from=None).exclude(request_digest="")
        return not replaced.exists() and not live.exists()

    def _differs_only_by_the_catalog(self, body: dict[str, Any]) -> bool:
        """From the next recorded request. Its defaults come from the list of models, which may have been refreshed."""
        run, original, unused = self.run, self.original, self._unused_steps
        if original is None or not unused or run.setup_id != original.setup_id:
            return False
        now, then = run.role_version.spec, original.role_version.spec
        before = [step for step in self._steps if step.turn < unused[0].turn]
        if (body["model"], now.max_tokens, now.effort) != (model_of(original, before), then.max_tokens, then.effort):
            return False
        specs = (self.replay.spec, self.replay.recorded_spec)
        if "web_search" in listed_tools(run) and len({is_hooked(it.hooks) or is_guarded([it], []) for it in specs}) > 1:
            return False
        return body["messages"] == transcript.messages(self.journal.earlier_steps + before)

    def _equal_calls(self, record: ToolCall) -> list[ToolCall]:
        """The original's own, or else those of the first run that made the call, its role's first."""
        if self.original and (own := list(_in_order(self.original.calls.all(), record))):
            return own
        equal = list(_in_order(ToolCall.objects.filter(run__in=self.replay.recorded_runs), record))
        # What another role was refused says nothing about this one.
        equal = [call for call in equal if call.run.role_id == self.run.role_id] or [
            call for call in equal if call.fault not in (Fault.HOOK_DENIED, Fault.NOT_APPROVED)
        ]
        return [call for call in equal if call.run_id == equal[0].run_id]

    def _still_stands(self, call: ToolCall) -> bool:
        """Some errors were not the tool's doing, and hold only for a run that is as the original was."""
        if call.fault == Fault.BAD_CALL:
            return call.run.setup_id == self.run.setup_id
        if call.fault == Fault.BUDGET_EXCEEDED or not call.result_digest:
            return self._is_unchanged
        return True


def _in_order(calls: QuerySet[ToolCall], like: ToolCall) -> QuerySet[ToolCall]:
    equal = calls.filter(request_digest=like.request_digest).select_related("run").defer("run__input", "run__output")
    return equal.order_by("run__created_at", "turn", "position")
