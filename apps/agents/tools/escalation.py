"""`escalate`: hands the case to a person, whose note is the result."""

from collections.abc import Iterator

from apps.agents.results import save_call
from apps.agents.tools.base import (
    Call,
    Deferred,
    Offer,
    Result,
    Tool,
    ToolError,
    listed_tools,
    object_schema,
    text_field,
)
from apps.approvals import inbox
from apps.approvals.models import Approval
from apps.runs.lease import Lease
from apps.runs.states import Fault, Origin

_DESCRIPTION = (
    "Hands the case to a person and waits for their decision. They cannot see this conversation, so give them "
    "all that they need to decide."
)
_SCHEMA = object_schema(
    {
        "customer": text_field("Who it concerns."),
        "cause": text_field("What happened, and why you cannot settle it yourself."),
        "recommendation": text_field("What you would do."),
    },
    {"amount": {"type": "number", "description": "The sum at stake, if any."}},
)


class Escalate(Tool):
    kind = "escalate"
    origin = Origin.PERSON

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        if cls.kind in listed_tools(lease.run):
            yield Offer(cls.kind, cls.kind, _DESCRIPTION, _SCHEMA)

    @property
    def idempotent(self) -> bool:
        return False

    def begin(self, call: Call) -> Deferred:
        save_call(call.record)
        inbox.ask(
            call.run,
            Approval.Kind.ESCALATION,
            inbox.Summary(**{field: call.input.get(field) for field in _SCHEMA["properties"]}),
            tool=self.kind,
            input=call.input,
            call=call.record,
            below_span=call.record.span_id,
        )
        return Deferred()

    def collect(self, call: Call) -> Result:
        approval = call.record.approvals.get(kind=Approval.Kind.ESCALATION)
        if approval.status != Approval.Status.APPROVED:
            raise ToolError(approval.verdict_for_model, Fault.NOT_APPROVED, brief=approval.verdict)
        return self.result(call, approval.note or approval.verdict_for_model)
