"""One tool for each contract of which the role is the producer."""

from collections.abc import Iterator

from apps.agents.tools.base import Call, Offer, Result, Tool, ToolError
from apps.handoffs import staging
from apps.handoffs.models import Handoff
from apps.runs.lease import Lease
from apps.runs.states import Fault, Origin
from apps.validation.schemas import Violation


class HandoffTool(Tool):
    kind = "handoff"
    origin = Origin.FLEETDASH
    stays_inside = True

    def __init__(self, offer: Offer) -> None:
        super().__init__(offer)
        self.contract: str = offer.config
        self._valid: dict[object, Handoff] = {}

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        for spec in lease.run.fleet_spec.handoffs:
            if spec.producer == lease.run.role.name:
                duty = "Call it only if there is something to hand over." if spec.optional else _REQUIRED
                description = f"Hands your result over to {', '.join(spec.consumer)}. {duty} {spec.description}"
                yield Offer.translated(
                    cls.kind, spec.tool_name, description.strip(), spec.compiled_schema, spec.handoff
                )

    def subject(self, call: Call) -> str:
        return self.contract

    def validate(self, call: Call) -> None:
        """Also stores a payload that does not fit, as rejected."""
        handoff = staging.validate_or_reject(call.run, self.contract, call.input, below_span=call.record.span_id)
        if handoff.errors:
            problems = self.problems_for_model([Violation(**error) for error in handoff.errors], call)
            raise ToolError(
                f"The payload breaks the contract {self.contract}. Fix it and call again. {problems}",
                Fault.CONTRACT_VIOLATED,
                brief=handoff.problems,
                subjects=[error["field"] for error in handoff.errors],
            )
        self._valid[call.key] = handoff

    def begin(self, call: Call) -> Result:
        staging.stage(self._valid.pop(call.key), call.input)
        return self.result(call, _ACCEPTED)


_ACCEPTED = "Accepted. It will be delivered when your run ends. Another call would replace this payload."
_REQUIRED = "You must call it once before you finish, also when you found nothing."
