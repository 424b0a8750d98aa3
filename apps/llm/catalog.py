"""What each model can take."""

import re
from dataclasses import dataclass

DEFAULT_REPLY_TOKENS = 16_000
# Thinking counts toward `max_tokens`, and a reply that is cut off is paid for all the same.
_REPLY_TOKENS_BY_EFFORT = {"high": 32_000, "xhigh": 64_000, "max": 128_000}
_REPLY_TOKENS_IF_LIMIT_UNKNOWN = 64_000


@dataclass(frozen=True, slots=True)
class Limits:
    """The defaults are for a model of which nothing is known: it is sent what a role asks for, and no more."""

    context_window: int | None = None
    max_output_tokens: int | None = None
    supports_effort: bool = True
    supports_adaptive_thinking: bool = False


# From Anthropic's documentation. Each pattern is for an id without its date.
_DOCUMENTED = {
    r"claude-(fable|mythos|opus|sonnet|haiku)-5(-\d)?": Limits(1_000_000, 128_000, supports_adaptive_thinking=True),
    r"claude-opus-4-[678]": Limits(1_000_000, 128_000, supports_adaptive_thinking=True),
    r"claude-sonnet-4-6": Limits(1_000_000, 64_000, supports_adaptive_thinking=True),
    r"claude-opus-4-5": Limits(200_000, 64_000),
    r"claude-(sonnet|haiku)-4-5": Limits(200_000, 64_000, supports_effort=False),
}
_CLOUD_PREFIX = re.compile(r"^([a-z-]+\.)?anthropic\.")
_DATE_SUFFIX = re.compile(r"[-@]\d{8}(-v\d+(:\d+)?)?$")


def limits_of(model: str) -> Limits:
    name = _DATE_SUFFIX.sub("", _CLOUD_PREFIX.sub("", model))
    return next((limits for pattern, limits in _DOCUMENTED.items() if re.fullmatch(pattern, name)), Limits())


def default_max_tokens(model: str, effort: str | None) -> int:
    """The `max_tokens` of a role that sets none."""
    wanted = _REPLY_TOKENS_BY_EFFORT.get(effort or "", DEFAULT_REPLY_TOKENS)
    return min(wanted, limits_of(model).max_output_tokens or _REPLY_TOKENS_IF_LIMIT_UNKNOWN)
