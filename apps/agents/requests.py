"""The body of a run's requests, fitted to the model that gets them."""

import functools
import re
from typing import Any

from apps.agents import prompts
from apps.agents.tools import web_search
from apps.fleets.spec import HookSpec
from apps.llm import catalog
from apps.llm.failures import ErrorKind
from apps.runs import transcript
from apps.runs.journal import Journal
from apps.runs.models import Setup, Step

RAISED_MAX_TOKENS = 64_000
# These think only when they are told to, and a `thinking` parameter would tell them to.
_THINKS_ON_REQUEST = re.compile(r"claude-\w+-4-")


class Requests:
    def __init__(self, journal: Journal, setup: Setup) -> None:
        self.journal, self.setup, self.role = journal, setup, journal.run.role_version.spec
        # Each look into the catalog is a query, and every turn needs several.
        self._limits_of = functools.cache(catalog.limits_of)
        self._default_max_tokens = functools.cache(catalog.default_max_tokens)

    def for_turn(self, *, tools_allowed: bool, live_hooks: list[HookSpec] | None = None) -> dict[str, Any]:
        """`live_hooks` is for a replay that leaves the record, and so comes under the fleet's present rules."""
        run = self.journal.run
        hooks, specs = (run.fleet_spec.hooks, [run.fleet_spec]) if live_hooks is None else (live_hooks, run.fleet_specs)
        is_checked = web_search.is_hooked(hooks) or web_search.is_guarded(specs, run.labels)
        body: dict[str, Any] = {
            "model": self.journal.model,
            "max_tokens": self.max_tokens,
            # Two cache breakpoints: tools and system, shared with other runs, and the history so far.
            "system": [{"type": "text", "text": self.setup.system, "cache_control": {"type": "ephemeral"}}],
            "cache_control": {"type": "ephemeral"},
            "messages": transcript.messages(self.journal.history),
        }
        if self.setup.tools:
            body["tools"] = [_definition(offer, search_is_checked=is_checked) for offer in self.setup.tools]
            if not tools_allowed:
                body["tool_choice"] = {"type": "none"}
        if effort := self._effort:
            body["output_config"] = {"effort": effort}
        if self._can_show_thinking:
            body["thinking"] = {"type": "adaptive", "display": "summarized"}  # or it comes back blank
        return body

    def for_summary(self, prose: str) -> dict[str, Any]:
        return {
            "model": self.journal.model,
            "max_tokens": self._default_max_tokens(self.journal.model, None),
            "system": prompts.SUMMARISE,
            "messages": [{"role": "user", "content": prose or "Nothing has been said yet."}],
        }

    @property
    def max_tokens(self) -> int:
        """A role's own `max_tokens` is a cap. The default is raised once a reply has been cut off."""
        most = self._limits.max_output_tokens
        if self.role.max_tokens:
            return min(self.role.max_tokens, most or self.role.max_tokens)
        default = self._default_max_tokens(self.journal.model, self._effort)
        if self.journal.count(Step.Kind.DISCARDED, "max_tokens"):
            return min(max(2 * default, RAISED_MAX_TOKENS), most or RAISED_MAX_TOKENS)
        return default

    @property
    def room(self) -> int | None:
        """How many tokens a request may have and still leave room for the reply, if that is known."""
        window = self._limits.context_window
        return window - min(self.max_tokens, window // 4) if window else None

    @property
    def _limits(self) -> catalog.Limits:
        return self._limits_of(self.journal.model)

    @property
    def _effort(self) -> str | None:
        """The role's effort, or the next lower one that the model takes."""
        if not self.role.effort:
            return None
        wanted = catalog.EFFORTS[: catalog.EFFORTS.index(self.role.effort) + 1]
        return next((effort for effort in reversed(wanted) if effort in self._limits.efforts), None)

    @property
    def _can_show_thinking(self) -> bool:
        if self.journal.count(Step.Kind.FAILED, ErrorKind.NO_THINKING_DISPLAY):
            return False
        return self._limits.supports_adaptive_thinking and not _THINKS_ON_REQUEST.search(self.journal.model)


def _definition(offer: dict[str, Any], *, search_is_checked: bool) -> dict[str, Any]:
    if offer["kind"] == web_search.WebSearch.kind and not search_is_checked:
        return web_search.SERVER_TOOL
    return {field: offer[field] for field in ("name", "description", "input_schema")}
