"""The rules for spans. What says which kind of step a span was, and what it used, stays."""

import re
from collections.abc import Iterator
from typing import Any

from apps.erasure import rules
from apps.erasure.rules import Eraser
from apps.traces.otlp import conventions


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | tuple):
        for item in value:
            yield from _strings_in(item)


_CONVENTIONAL = {word for key, value in vars(conventions).items() if key.isupper() for word in _strings_in(value)}
_NAMESPACES = {"fleetdash", "service", *(word.partition(".")[0] for word in _CONVENTIONAL if "." in word)} - {"session"}
_DOTTED = re.compile(r"(\w+)(\.\w+)+", re.ASCII)

_NAMING = {*conventions.AGENT_NAME, *conventions.TOOL_NAME, "service.name", "fleetdash.tool.subject"}
_KEPT = {
    *conventions.KINDS,
    *conventions.MODEL_ON_A_MODEL_CALL,
    *conventions.TOOL_CALL_ID,
    *conventions.CLAUDE_LOGS.values(),
    *("gen_ai.provider.name", "gen_ai.response.finish_reasons", "gen_ai.evaluation.score.label", "error.type"),
}
_OUR_CONTENT = re.compile(
    r"fleetdash\.(run\.(input|output)|(approval\.)?note|handoff\.errors|hook\.(reason|set)|tool\.subject"
    r"|stop_details|next_page|judge\.criterion)"
)
_COUNTING = re.compile(r"usage|token|cost")


def label(eraser: Eraser, value: str) -> str:
    """The name of a span, an event or an attribute."""
    dotted = _DOTTED.fullmatch(value)
    is_conventional = value in _CONVENTIONAL or (dotted is not None and dotted[1] in _NAMESPACES)
    return value if is_conventional else rules.name(eraser, value)


def _attributes(eraser: Eraser, attributes: dict[str, Any]) -> dict[str, Any]:
    return {label(eraser, key): _rule_for(key, value)(eraser, value) for key, value in attributes.items()}


def _rule_for(key: str, value: Any) -> rules.Rule:
    if key in _KEPT or (isinstance(value, int | float) and _COUNTING.search(key)):
        return rules.keep
    if key in _NAMING:
        return rules.name
    if key.startswith("fleetdash.") and not _OUR_CONTENT.fullmatch(key) and _is_one_word(value):
        return rules.keep  # a status, an id or a count
    return rules.data


def _is_one_word(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and re.fullmatch(r"[\w-]+", value) is not None)


body = rules.encoded(rules.record("links", attributes=_attributes, resource=_attributes, name=label))
