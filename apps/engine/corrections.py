"""A person's correction of a call or a payload. It meets the checks that the model's input met, outside the lock."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from apps.agents import permission, toolbox
from apps.agents.hooks import Hooks
from apps.agents.schemas.translation import original_input
from apps.agents.tools.base import Call, Tool, ToolError
from apps.agents.tools.handoffs import HandoffTool
from apps.approvals import inbox
from apps.approvals.models import Approval
from apps.core.errors import Invalid
from apps.core.text import storable
from apps.engine import delivery
from apps.fleets.merge import same
from apps.handoffs import contracts, staging
from apps.handoffs.models import Handoff
from apps.llm.replies import MAX_NESTING, pruned
from apps.runs import transcript
from apps.runs.journal import Journal
from apps.runs.models import Step, ToolCall


@dataclass(frozen=True)
class Correction:
    written: Any
    input: Any  # after the hooks
    asking: dict[str, str]  # the other rules that ask about it, with their reasons


class Request:
    """The tool call behind a pending approval. A held hand-off has one too."""

    def __init__(self, approval: Approval) -> None:
        if not approval.can_be_corrected:
            raise Invalid(_("Only a call that a rule asks about, or a hand-off's payload, can be corrected."))
        self.approval, self.run = approval, approval.run

    @cached_property
    def written(self) -> Any:
        """The input before the hooks rewrote it: the model's, or an earlier correction."""
        places = (self._record.span_id, self.approval.parent_span_id)
        earlier = self.run.approvals.filter(parent_span_id__in=places).order_by("-created_at")
        corrections = (each for each in earlier.values_list("correction", flat=True) if each is not None)
        return next(corrections, original_input(self._use, self.run.setup))

    @property
    def schema(self) -> dict[str, Any]:
        if isinstance(self._tool, HandoffTool) and (spec := self.run.fleet_spec.handoff(self._tool.contract)):
            return spec.compiled_schema
        return self._tool.schema

    def check(self, corrected: Any) -> Correction | None:
        """None if it changes nothing."""
        if not isinstance(corrected, dict):
            raise Invalid(_("input: it must be a JSON object."))
        if pruned(corrected, MAX_NESTING) != corrected:
            raise Invalid(_("input: it is nested more than {limit} levels deep.").format(limit=MAX_NESTING))
        written = _without_rewrites(storable(corrected), self.approval.input, self.written)
        if same(written, self.written):
            return None
        secrets, labels = self.run.fleet.load_secrets(), self._reply.labels or []
        call = Call(self.run, self._record, self._use["id"], written, "", secrets, labels)
        try:
            self._validate(call)
            asking = Hooks(None, call, self._succeeded).before(self._tool)
            if self.approval.kind == Approval.Kind.HANDOFF:  # it is delivered as the hooks leave it
                self._validate(call)
        except ToolError as error:
            raise Invalid(str(error)) from None
        others = {name: reason for name, reason in asking.items() if name not in self.approval.hooks}
        return Correction(written, call.input, others)

    def _validate(self, call: Call) -> None:
        if not isinstance(self._tool, HandoffTool):
            return self._tool.validate(call)
        # The tool would store a payload that does not fit, and that would count against the role.
        contract = self.run.fleet.contracts.get(name=self._tool.contract)
        handoff = Handoff(fleet=self.run.fleet, contract=contract, producer_run=self.run, payload=call.input)
        if not contracts.validate(handoff):
            message = _("The payload breaks the contract {contract}. {problems}")
            raise Invalid(message.format(contract=contract, problems=handoff.problems))
        return None

    def _succeeded(self) -> set[str]:
        history = self._journal.history
        return transcript.succeeded_tools(history[: history.index(self._reply)])

    @cached_property
    def _record(self) -> ToolCall:
        return self.approval.call or self.run.calls.get(span_id=self.approval.handoff.parent_span_id)

    @cached_property
    def _tool(self) -> Tool:
        assert self.run.setup
        tools, name = toolbox.unpack(self.run.setup), self._record.name
        return tools.get(name) or next(tool for tool in tools.values() if tool.answers_to(name))

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self.run)

    @cached_property
    def _reply(self) -> Step:
        return next(step for step in self._journal.steps if (step.turn, step.position) == (self._record.turn, 0))

    @property
    def _use(self) -> dict[str, Any]:
        return transcript.tool_uses(self._reply)[self._record.position - 1]


def hand_over(handoff: Handoff, correction: Correction) -> None:
    """Delivers the corrected payload, once everyone who has a say in it has seen it."""
    approved = handoff.approval
    assert approved
    staging.set_payload(handoff, correction.input)
    if correction.asking:
        summary = inbox.Summary(
            cause=permission.reasons_of(correction.asking), recommendation="Hand over the corrected payload."
        )
        handoff.approval = inbox.ask(
            handoff.producer_run,
            Approval.Kind.HANDOFF,
            summary,
            tool=approved.tool,
            input=handoff.payload,
            below_span=handoff.span_id,
            hooks=list(correction.asking),
        )
        contracts.save(handoff, Handoff.Status.HELD)
        return
    if approved.hooks:  # whoever approves the hand-off itself saw another payload
        handoff.approval = None
    delivery.deliver(handoff)


def _without_rewrites(corrected: Any, shown: Any, written: Any) -> Any:
    """What the person left as it was shown goes back to how it was written, or the hooks would rewrite it twice."""
    if same(corrected, shown):
        return written
    if not all(isinstance(value, dict) for value in (corrected, shown, written)):
        return corrected
    fields = {}
    for name, value in corrected.items():
        if name in shown and name in written:
            fields[name] = _without_rewrites(value, shown[name], written[name])
        elif name not in shown or not same(value, shown[name]):
            fields[name] = value
    return fields
