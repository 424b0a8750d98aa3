"""The tokens and the cost that a span states."""

from decimal import Decimal
from typing import Any

from apps.llm.usage import Usage
from apps.traces.messages import decoded
from apps.traces.otlp import conventions
from apps.traces.otlp.wire import WireSpan

MAX_TOKENS = 10**9  # a larger count is a mistake, and would drown every total
MAX_STATED_COST = 10**6  # dollars; the same

_USAGE_NAMES = frozenset(conventions.INPUT_WITH_CACHE + conventions.INPUT_WITHOUT_CACHE + conventions.OUTPUT)
_CACHE_NAMES = frozenset([*conventions.CACHE_READ, *conventions.CACHE_WRITE, conventions.VERCEL_METADATA])
_COST_NAMES = frozenset(conventions.COST).union(*conventions.COST_IN_PARTS)


def usage_of(span: WireSpan) -> Usage | None:
    found = span.attributes
    if _USAGE_NAMES.isdisjoint(found):
        found = span.event(conventions.USAGE_EVENT)
        if not found:
            return None
    read = written = 0
    if not _CACHE_NAMES.isdisjoint(found):
        read = _count(found, conventions.CACHE_READ)
        written = _count(found, conventions.CACHE_WRITE) or _written_by_vercel(found.get(conventions.VERCEL_METADATA))
    for_an_hour = written and min(_count(found, conventions.CACHE_WRITE_1H), written)
    fresh = _count(found, conventions.INPUT_WITHOUT_CACHE)
    if not fresh:
        fresh = _count(found, conventions.INPUT_WITH_CACHE)
        if fresh >= read + written:  # a smaller figure cannot have included the cache, whatever its name says
            fresh -= read + written
    usage = Usage(fresh, read, written - for_an_hour, for_an_hour, _count(found, conventions.OUTPUT))
    return usage if usage.total else None


def stated_cost(attributes: dict[str, Any]) -> Decimal | None:
    if _COST_NAMES.isdisjoint(attributes):
        return None
    for names in (*zip(conventions.COST), *conventions.COST_IN_PARTS):
        amounts = [_number(attributes.get(name), MAX_STATED_COST) for name in names]
        if None not in amounts:
            return round(Decimal(sum(filter(None, amounts))), 10)
    return None


def _written_by_vercel(metadata: Any) -> int:
    match decoded(metadata):
        case {"anthropic": {"cacheCreationInputTokens": n}} | {"bedrock": {"usage": {"cacheWriteInputTokens": n}}}:
            return int(_number(n, MAX_TOKENS) or 0)
    return 0


def _count(attributes: dict[str, Any], names: tuple[str, ...]) -> int:
    for name in names:
        if name in attributes and (count := _number(attributes[name], MAX_TOKENS)):
            return int(count)
    return 0


def _number(value: Any, limit: int) -> float | None:
    if value is None or isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number <= limit else None
