"""Which models there are and what each can take: from the API's list as it is stored, or else as documented."""

import functools
import os
import re
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from pydantic import TypeAdapter

from apps.core import clock, rows
from apps.core.text import digest
from apps.llm import hosts
from apps.llm.models import ModelList

EFFORTS = ("low", "medium", "high", "xhigh", "max")
STALE_AFTER = timedelta(minutes=30)
DEFAULT_REPLY_TOKENS = 16_000
# Thinking counts toward `max_tokens`, and a reply that is cut off is paid for all the same.
_REPLY_TOKENS_BY_EFFORT = {"high": 32_000, "xhigh": 64_000, "max": 128_000}
_REPLY_TOKENS_IF_LIMIT_UNKNOWN = 64_000
_SOURCE_VARIABLES = (
    *("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"),
    *("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID", "ANTHROPIC_WORKSPACE_ID"),
)


@dataclass(frozen=True, slots=True)
class Limits:
    """The defaults are for a model of which nothing is known: it is sent what a role asks for, and no more."""

    context_window: int | None = None
    max_output_tokens: int | None = None
    efforts: tuple[str, ...] = EFFORTS
    supports_adaptive_thinking: bool = False

    @property
    def supports_effort(self) -> bool:
        return bool(self.efforts)


Listed = dict[str, Limits]  # by id, the newest model first
LISTED = TypeAdapter(Listed)

# From Anthropic's documentation. Each pattern is for an id without its date.
_DOCUMENTED = {
    r"claude-(fable|mythos|opus|sonnet|haiku)-5(-\d)?": Limits(1_000_000, 128_000, supports_adaptive_thinking=True),
    r"claude-opus-4-[678]": Limits(1_000_000, 128_000, supports_adaptive_thinking=True),
    r"claude-sonnet-4-6": Limits(1_000_000, 64_000, supports_adaptive_thinking=True),
    r"claude-opus-4-5": Limits(200_000, 64_000),
    r"claude-(sonnet|haiku)-4-5": Limits(200_000, 64_000, efforts=()),
}
_CLOUD_PREFIX = re.compile(r"^([a-z-]+\.)?anthropic\.")
_DATE_SUFFIX = re.compile(r"[-@]\d{8}(-v\d+(:\d+)?)?$")
_ALIAS_SUFFIX = re.compile(r"-(latest|0)$")


def limits_of(model: str) -> Limits:
    """For every turn. A list serves here however old it is, since a model's limits hardly change."""
    row = rows.first("SELECT limits FROM llm_modellist WHERE source = %s", source())
    listed = _parse(row[0]) if row else {}
    return find(model, listed) or documented(model)


def default_max_tokens(model: str, effort: str | None) -> int:
    """The `max_tokens` of a role that sets none."""
    wanted = _REPLY_TOKENS_BY_EFFORT.get(effort or "", DEFAULT_REPLY_TOKENS)
    return min(wanted, limits_of(model).max_output_tokens or _REPLY_TOKENS_IF_LIMIT_UNKNOWN)


def current_list() -> Listed:
    """Empty unless the list is good enough to refuse a model by: recent, and not from another address or key."""
    lists = ModelList.objects.filter(fetched_at__gte=clock.now() - STALE_AFTER)
    if own_source := source():  # a command is often run without the key, and then goes by the workers' list
        lists = lists.filter(source=own_source)
    stored = lists.first()
    return _parse(stored.limits) if stored else {}


def find(model: str, listed: Listed) -> Limits | None:
    """The list names a model by its alias or by its dated id, and the API takes both."""
    if model in listed:
        return listed[model]
    if _DATE_SUFFIX.search(model):
        return listed.get(undated(model))
    alias = _ALIAS_SUFFIX.sub("", model)
    return next((limits for name, limits in listed.items() if undated(name) == alias), None)


def documented(model: str) -> Limits:
    name = undated(_CLOUD_PREFIX.sub("", model))
    return next((limits for pattern, limits in _DOCUMENTED.items() if re.fullmatch(pattern, name)), Limits())


def undated(model: str) -> str:
    return _DATE_SUFFIX.sub("", model)


def source() -> str:
    """A digest of where this process would call a model, and as whom. Empty if nothing of that is set."""
    values = [os.environ.get(name, "") for name in _SOURCE_VARIABLES]
    if key := hosts.stored_key():
        values = [os.environ.get("ANTHROPIC_BASE_URL", ""), key.secret, key.workspace]
    if settings.FLEETDASH_MODEL_HOST == "anthropic" and not any(values):
        return ""
    return digest(settings.FLEETDASH_MODEL_HOST, values)


@functools.lru_cache(maxsize=1)
def _parse(text: str) -> Listed:
    return LISTED.validate_json(text)
