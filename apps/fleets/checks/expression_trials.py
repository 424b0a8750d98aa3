"""Tries hooks, checks, conditions and outcomes on made-up values, to find those that parse and still cannot work.

A stored fleet must take unrelated edits, so only a change that brings such an expression in is refused.
"""

import re
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from apps.fleets import tool_inputs
from apps.fleets.extensions import ToolUse
from apps.fleets.problems import Path, Problem
from apps.fleets.spec import FleetSpec, HandoffSpec, HookSpec
from apps.fleets.tool_inputs import SOME_TEXT
from apps.validation import expressions
from apps.validation.schemas import show

MAX_SECONDS = 1  # for all of a fleet's expressions; the rest are saved untried

_SECONDS_FOR_ONE = 0.1
# With one of these, other values than the made-up ones may avoid the faulty part.
_BRANCH = re.compile(r"\|\||&&|\?|\.\s*(all|exists|exists_one|filter|map)\s*\(")
_ON_ANSWERS = "{source} cannot work: {error}. `output` is the answer as text, as in size(output) < 3000."
_ON_PAYLOADS = "{source} cannot work on a payload that fits the schema: {error}."
_ON_CALLS = (
    "{source} fails on a call of {tool}, which would be denied: {error}. "
    "Check the field's name, name the hook's tools, or ask first with has(), as in "
    "has(input.amount) && input.amount > 500."
)


class Finding(NamedTuple):
    problem: Problem
    is_certain: bool  # no value at all can make it work


def new_problems(spec: FleetSpec, *earlier: FleetSpec) -> list[Problem]:
    return [finding.problem for finding in _findings(spec, earlier) if finding.is_certain]


def warnings(spec: FleetSpec) -> list[Problem]:
    return [finding.problem for finding in _findings(spec, ())]


def of_hook(spec: FleetSpec, hook: HookSpec, real_calls: Iterable[ToolUse]) -> Iterator[Problem]:
    """For one hook, which need not be saved yet. The paths start inside it."""
    uses = [*_made_up_calls(spec, hook), *real_calls]
    return (finding.problem for finding in _on_calls(spec, hook, (), uses, _deadline()))


def _findings(spec: FleetSpec, earlier: tuple[FleetSpec, ...]) -> Iterator[Finding]:
    deadline = _deadline()
    old_rules = {(role, source) for each in earlier for _, role, source in _rules_for_answers(each)}
    for path, role, source in _rules_for_answers(spec):
        if (role, source) not in old_rules and time.thread_time() < deadline:
            answer: dict[str, Any] = {
                "input": SOME_TEXT,
                "output": SOME_TEXT,
                "role": role,
                "tool": "",
                "succeeded": [],
                "labels": [],
            }
            if "handoffs" in source:
                answer["handoffs"] = payloads = _made_up_payloads(spec, role)
                if None in payloads.values():
                    continue
            if error := expressions.mistake(source, answer, is_rule=True, seconds=_SECONDS_FOR_ONE):
                message = _ON_ANSWERS.format(source=show(source), error=error)
                yield Finding(Problem(path, message), not _BRANCH.search(source))
    old_handoffs = [handoff for each in earlier for handoff in each.handoffs if handoff.when]
    for index, handoff in enumerate(spec.handoffs):
        if handoff.when and handoff not in old_handoffs and time.thread_time() < deadline:
            yield from _on_payloads(handoff, handoff.when, ("handoffs", index, "when"))
    old_hooks = {_identity(hook) for each in earlier for hook in each.hooks}
    for index, hook in enumerate(spec.hooks):
        if _identity(hook) not in old_hooks and time.thread_time() < deadline:
            yield from _on_calls(spec, hook, ("hooks", index), _made_up_calls(spec, hook), deadline)


def _on_payloads(handoff: HandoffSpec, source: str, path: Path) -> Iterator[Finding]:
    payload = tool_inputs.example_or_none(handoff.compiled_schema)
    if payload is None:
        return
    variables = {"payload": payload, "item": payload[handoff.each][0] if handoff.each else None}
    if error := expressions.mistake(source, variables, is_rule=True, seconds=_SECONDS_FOR_ONE):
        message = _ON_PAYLOADS.format(source=show(source), error=error)
        yield Finding(Problem(path, message), not _BRANCH.search(source))


def _deadline() -> float:
    return time.thread_time() + MAX_SECONDS


def _identity(hook: HookSpec) -> str:
    return hook.model_dump_json(include={"event", "tool", "when", "set"})


def _rules_for_answers(spec: FleetSpec) -> Iterator[tuple[Path, str, str]]:
    for name, role in spec.roles.items():
        for index, each in enumerate(role.evals):
            if each.check:
                yield ("roles", name, "evals", index, "check"), name, each.check
    for name, outcome in spec.outcomes.items():
        if outcome.expect:
            yield ("outcomes", name, "expect"), outcome.role, outcome.expect


def _made_up_payloads(spec: FleetSpec, role: str) -> dict[str, Any]:
    examples = dict(tool_inputs.of_role(spec, role))
    return {each.handoff: examples.get(each.tool_name) for each in spec.handoffs if each.producer == role}


def _made_up_calls(spec: FleetSpec, hook: HookSpec) -> list[ToolUse | None]:
    """None stands for the calls of a tool whose fields cannot be known."""
    uses: list[ToolUse | None] = []
    for role in spec.roles:
        for tool, example in tool_inputs.of_role(spec, role):
            if example is not None and hook.covers(tool):
                uses.append(ToolUse(role, tool, example, None, []))
            elif example is None and (hook.covers(tool) or _may_be_a_server(spec, tool, hook)):
                uses.append(None)
    return uses


def _may_be_a_server(spec: FleetSpec, tool: str, hook: HookSpec) -> bool:
    """An MCP server is listed by its own name, and only it knows the names of its tools."""
    is_server = tool in spec.tools and spec.tools[tool].lists_its_tools
    return is_server and any(re.search(r"__|[*?\[]", pattern) for pattern in hook.tool)


def _on_calls(
    spec: FleetSpec, hook: HookSpec, path: Path, uses: list[ToolUse | None], deadline: float
) -> Iterator[Finding]:
    sources: dict[Path, str] = {("when",): hook.when} if hook.when else {}
    sources |= {("set", field): source for field, source in hook.set.items()}
    for place, source in sources.items():
        failures = []
        for use in uses:
            if time.thread_time() > deadline:
                break
            if use and (error := _error(spec, hook, source, use, is_rule=place == ("when",))):
                failures.append((use.tool, error))
        if failures:
            tool, error = failures[0]
            problem = Problem((*path, *place), _ON_CALLS.format(source=show(source), tool=tool, error=error))
            yield Finding(problem, len(failures) == len(uses) and not _BRANCH.search(source))


def _error(spec: FleetSpec, hook: HookSpec, source: str, use: ToolUse, *, is_rule: bool) -> str | None:
    output_is_unknown = hook.event == "post_tool_use" and use.output is None
    if (output_is_unknown and "output" in source) or _reads_rewritten(spec, hook, source, use.tool):
        return None
    variables: dict[str, Any] = vars(use)
    if hook.when and not is_rule and not _applies(hook.when, variables):
        return None
    return expressions.mistake(source, variables, is_rule=is_rule, seconds=_SECONDS_FOR_ONE)


def _applies(when: str, variables: dict[str, Any]) -> bool:
    try:
        return expressions.holds(when, variables, seconds=_SECONDS_FOR_ONE)
    except expressions.ExpressionError:
        return False


def _reads_rewritten(spec: FleetSpec, hook: HookSpec, source: str, tool: str) -> bool:
    """Another hook may add the field, or change its kind."""
    others = (other for other in spec.hooks if other.name != hook.name and other.covers(tool))
    return any(other.python or any(field.split(".")[0] in source for field in other.set) for other in others)
