"""A fleet's latest tool calls, as a hook would be shown them."""

from collections.abc import Iterator

from apps.agents import toolbox
from apps.fleets.extensions import ToolUse
from apps.fleets.spec import FleetSpec, HookSpec
from apps.runs import transcript
from apps.runs.models import Run, Step, ToolCall
from apps.validation.schemas import violations

RUNS = 50
CALLS = 20


def covered_by(spec: FleetSpec, hook: HookSpec) -> Iterator[ToolUse]:
    """Those that succeeded and could be made again today."""
    runs = Run.objects.filter(fleet__slug=spec.fleet).order_by("-created_at").values_list("id", flat=True)
    calls = ToolCall.objects.filter(run__in=list(runs[:RUNS]), state=ToolCall.State.OK)
    names = [name for name in calls.values_list("name", flat=True).distinct() if hook.covers(name)]
    latest = calls.filter(name__in=names).select_related("run__role", "run__role_version", "run__setup")
    for call in latest.defer("run__input", "run__output").order_by("-started_at")[:CALLS]:
        if _has_the_same_tools(spec, call.run) and (use := _as_shown(spec, hook, call)):
            yield use


def _has_the_same_tools(spec: FleetSpec, run: Run) -> bool:
    role = spec.roles.get(run.role.name)
    return role is not None and role.tools == run.role_version.spec.tools


def _as_shown(spec: FleetSpec, hook: HookSpec, call: ToolCall) -> ToolUse | None:
    run = call.run
    steps = {step.position: step for step in run.steps.filter(turn=call.turn, position__in=(0, call.position))}
    if run.setup is None or 0 not in steps:  # its payloads have expired
        return None
    tool = toolbox.unpack(run.setup)[call.name]
    sent = tool.restore_names(transcript.tool_uses(steps[0])[call.position - 1]["input"])
    if (own := spec.tools.get(call.name)) and own.http and violations(own.compiled_schema, sent):
        return None  # its fields have changed since
    succeeded = run.calls.filter(state=ToolCall.State.OK, turn__lt=call.turn).values_list("name", flat=True)
    output = _output(spec, call, steps.get(call.position)) if hook.event == "post_tool_use" else None
    return ToolUse(run.role.name, call.name, sent, output, sorted(set(succeeded)), steps[0].labels or [])


def _output(spec: FleetSpec, call: ToolCall, result: Step | None) -> object:
    """Only a service's reply that no hook has rewritten is kept as a hook would see it."""
    is_rewritten = any(hook.event == "post_tool_use" and hook.covers(call.name) for hook in spec.hooks)
    return result.value if result and call.name in spec.tools and not is_rewritten else None
