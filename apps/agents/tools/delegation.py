"""`delegate`: a sub-agent is a run of its own, and only its answer comes back."""

from collections.abc import Iterator

from apps.agents.tools.base import Call, Deferred, Offer, Result, Tool, ToolError, object_schema, text_field, text_input
from apps.core.errors import NotFound
from apps.runs import labels
from apps.runs.creation import create_sub_agent, role_for
from apps.runs.lease import Lease
from apps.runs.models import Run
from apps.runs.states import Fault, Origin, Status

_DESCRIPTION = """\
Gives a task to a specialist and returns its final answer. The specialist sees nothing of this conversation: put all \
the findings that it needs into the task, each with its source. State the goal and what a good answer holds, not the \
steps. Several calls in one reply run in parallel.

Specialists:
"""


class Delegate(Tool):
    kind = "delegate"
    origin = Origin.SUB_AGENT
    stays_inside = True

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        roles = lease.run.fleet_spec.roles
        if names := [name for name in lease.run.role_version.spec.delegates if name in roles]:
            specialists = "\n".join(f"- {name}: {roles[name].description}".removesuffix(": ") for name in names)
            task = text_field("The goal, with every finding and source that it needs.")
            schema = object_schema({"role": {"type": "string", "enum": names}, "task": task})
            yield Offer(cls.kind, cls.kind, _DESCRIPTION + specialists, schema)

    def subject(self, call: Call) -> str:
        return text_input(call, "role")

    def validate(self, call: Call) -> None:
        super().validate(call)
        if not call.input["task"].strip():  # not a pattern in the schema, since llama.cpp's server refuses that one
            raise ToolError("The task is blank. Say what the specialist is to do.", Fault.BAD_CALL)

    def begin(self, call: Call) -> Deferred:
        run, limit = call.run, call.run.fleet_spec.limits.max_delegation_depth
        if len(run.ancestor_ids) >= limit:
            message = f"Delegation may go to a depth of {limit} and no further. Do this task yourself."
            raise ToolError(message, Fault.DEPTH_EXCEEDED, brief=f"the limit is a depth of {limit}")
        try:
            role = role_for(run, call.input["role"])
        except NotFound as error:
            raise ToolError(str(error)) from error
        call.record.child = create_sub_agent(
            run, role, call.input["task"], below_span=call.record.span_id, effect_key=call.effect_key
        )
        return Deferred()

    def collect(self, call: Call) -> Result:
        child = Run.objects.select_related("role").get(delegated_by=call.record)
        call.bring(labels.passed_on(child))  # with its answer or its error
        if child.status == Status.SUCCEEDED:
            return self.result(call, child.output, shown=child.output or f"{child.role} finished without an answer.")
        if child.status == Status.OVER_BUDGET and child.output:
            shown = f"{child.output}\n\n({child.role} had to stop early. {child.error})"
            return self.result(call, child.output, shown=shown)
        message = f"{child.role} gave no answer; it ended as {child.status}. {child.error}"
        raise ToolError(message, Fault.SUB_AGENT_FAILED, subjects=[str(child.id)])
