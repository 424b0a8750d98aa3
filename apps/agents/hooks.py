"""The fleet's hard rules, applied before and after each tool call. Each ruling is a span.

A Python hook or a slow expression runs outside the fleet's lock, so `before` and `after` may commit.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from apps.agents import guard
from apps.agents.tools.base import Call, Tool, ToolError
from apps.core.text import clip, storable
from apps.fleets import extensions
from apps.fleets.extensions import Ruling, ToolUse
from apps.fleets.spec import GUARD, HookSpec
from apps.privacy.secrets import mask
from apps.runs import spans
from apps.runs.lease import Lease
from apps.runs.states import Fault
from apps.validation import expressions

SECONDS_UNDER_THE_LOCK = 0.02


class HookFailure(Exception):
    pass


@dataclass
class Hooks:
    lease: Lease | None  # none for a look ahead from outside the run, which holds no lock and records nothing
    call: Call
    succeeded: Callable[[], set[str]]
    specs: list[HookSpec] | None = None  # in place of those of the run's definition
    output: Any = None

    def before(self, tool: Tool) -> dict[str, str]:
        """Rewrites the call's input, raises if any rule denies, and returns the rules that ask, with their reasons."""
        hooks = self._matching("pre_tool_use")
        rulings = self._apply([hook for hook in hooks if hook.set], self._rewrite)
        rulings += self._apply([hook for hook in hooks if hook.python], self._commit_and_run_extension)
        rulings += self._apply([hook for hook in hooks if hook.decision], self._decide)
        trusting = {hook.name for hook in hooks if hook.trust}
        is_trusted = any(name in trusting and ruling.decision == "allow" for name, ruling in rulings)
        if ruling := guard.ruling(self.call, tool, is_trusted=is_trusted):  # last, on the input as it will be sent
            rulings.append((GUARD, ruling))
            self._record(GUARD, "pre_tool_use", ruling)
        _raise_if_denied(rulings, "The call was denied.")
        return {name: ruling.reason for name, ruling in rulings if ruling.decision == "ask"}

    def after(self, output: Any) -> Any:
        """The output as the model is to see it."""
        hooks, self.output = self._matching("post_tool_use"), output
        rulings = self._apply([hook for hook in hooks if hook.set], self._rewrite)
        rulings += self._apply([hook for hook in hooks if hook.python], self._commit_and_run_extension)
        _raise_if_denied(rulings, "The tool ran, but its result is withheld.")
        return self.output

    def _matching(self, event: str) -> list[HookSpec]:
        name = self.call.record.name
        specs = self.call.run.fleet_spec.hooks if self.specs is None else self.specs
        return [hook for hook in specs if hook.event == event and hook.covers(name)]

    def _apply(
        self, hooks: list[HookSpec], rule: Callable[[HookSpec, ToolUse], Ruling | None]
    ) -> list[tuple[str, Ruling]]:
        rulings = []
        for hook in hooks:
            call = self.call
            succeeded, labels = sorted(self.succeeded()), sorted({*call.labels, *(call.record.label_sources or ())})
            use = ToolUse(call.run.role.name, call.record.name, call.input, self.output, succeeded, labels)
            try:
                applies = not hook.when or self._evaluate(expressions.holds, hook.when, use)
                ruling = rule(hook, use) if applies else None
                if ruling and ruling.set and hook.event == "pre_tool_use":
                    call.input = _with_fields(call.input, ruling.set)
                elif ruling and ruling.set:
                    self.output = _with_fields(self.output, ruling.set)
            except (expressions.ExpressionError, HookFailure) as error:
                ruling = Ruling("deny", f"The rule could not be applied: {clip(str(error), 300)}")
            if ruling:
                rulings.append((hook.name, ruling))
                self._record(hook.name, hook.event, ruling)
        return rulings

    def _rewrite(self, hook: HookSpec, use: ToolUse) -> Ruling:
        values = {field: self._evaluate(expressions.evaluate, source, use) for field, source in hook.set.items()}
        return Ruling(set=values)

    def _evaluate(self, evaluate: Callable[..., Any], source: str, use: ToolUse) -> Any:
        """Nearly every expression takes less time than a commit. The others begin again, outside the lock."""
        if self.lease is None:
            return evaluate(source, vars(use))
        try:
            return evaluate(source, vars(use), seconds=SECONDS_UNDER_THE_LOCK)
        except expressions.TooSlow:
            return self.lease.commit_and_call((*self.call.key, source), lambda: evaluate(source, vars(use)))

    def _decide(self, hook: HookSpec, use: ToolUse) -> Ruling:
        return Ruling(hook.decision, hook.reason)

    def _commit_and_run_extension(self, hook: HookSpec, use: ToolUse) -> Ruling | None:
        if self.lease is None:
            return _run_extension(hook, copy.deepcopy(use))
        return self.lease.commit_and_call((*self.call.key, hook.name), lambda: _run_extension(hook, copy.deepcopy(use)))

    def _record(self, name: str, event: str, ruling: Ruling) -> None:
        if self.lease:
            spans.record_ruling(self.call.run, name, event, ruling, below_span=self.call.record.span_id)


def _run_extension(hook: HookSpec, use: ToolUse) -> Ruling | None:
    function = extensions.find_hook(hook.python or "")
    if function is None:
        raise HookFailure(f"no installed extension offers the hook {hook.python!r}")
    try:
        ruling = function(use)
        if ruling is None:
            return None
        if ruling.decision not in (None, "allow", "deny", "ask" if hook.event == "pre_tool_use" else None):
            raise ValueError(f"{ruling.decision!r} is not a decision at {hook.event}")
        reason, fields = mask(storable([str(ruling.reason), to_jsonable_python(dict(ruling.set))]))
        return Ruling(ruling.decision, reason or hook.reason, fields)
    except Exception as error:
        raise HookFailure(f"{type(error).__name__}: {mask(str(error))}") from error


def _with_fields(value: Any, fields: dict[str, Any]) -> dict[str, Any]:
    """A copy with these fields replaced; `order.created` names a field inside another."""
    result = copy.deepcopy(value)
    for path, replacement in fields.items():
        *parents, name = path.split(".")
        target = result
        for parent in parents:
            target = target.setdefault(parent, {}) if isinstance(target, dict) else None
        if not isinstance(target, dict):
            raise HookFailure(f"{path} cannot be set, because there is no JSON object to set it in")
        target[name] = storable(replacement)
    return result


def _raise_if_denied(rulings: list[tuple[str, Ruling]], consequence: str) -> None:
    denials = {name: ruling.reason for name, ruling in rulings if ruling.decision == "deny"}
    if denials:
        reasons = " ".join(f"Rule {name}: {reason or 'not allowed.'}" for name, reason in denials.items())
        brief = " ".join(filter(None, denials.values()))
        raise ToolError(f"{consequence} {reasons}", Fault.HOOK_DENIED, brief=brief, subjects=list(denials))
