"""A payload under `each` and `when`: its items, their names, and which of them go on."""

import time
from typing import Any

from apps.core.text import as_text, clip, one_line
from apps.fleets.spec import HandoffSpec
from apps.validation import expressions
from apps.validation.schemas import Violation

MAX_ITEMS = 1000
MAX_CHARACTERS = 20_000_000  # of all the inputs, each of which repeats the payload's other fields
MAX_SECONDS = 5  # for a condition on all the items
NAME_LENGTH = 60


def violations(spec: HandoffSpec, payload: Any) -> list[Violation]:
    """For a payload that fits the schema."""
    if not spec.each:
        return []
    items = of(spec, payload)
    if not isinstance(items, list):
        return [Violation(spec.each, "must be a list, since a run starts for each of its items")]
    if len(items) > MAX_ITEMS:
        return [Violation(spec.each, f"has {len(items):,} items, and may have {MAX_ITEMS:,}")]
    if len(items) * len(as_text(payload | {spec.each: []})) > MAX_CHARACTERS:
        message = f"each item gets the other fields too, which makes more than {MAX_CHARACTERS:,} characters in all"
        return [Violation(spec.each, message)]
    return []


def of(spec: HandoffSpec, payload: Any) -> Any:
    """An optional list that is not there is an empty one."""
    items = payload.get(spec.each)
    return [] if items is None else items


def cut_down(spec: HandoffSpec, payload: Any, position: int) -> Any:
    return payload | {spec.each: [payload[spec.each][position]]}


def choose(spec: HandoffSpec, payload: Any) -> tuple[list[int] | None, bool]:
    """The positions of the items that go on, and whether `when` lets nothing through. Raises ExpressionError."""
    positions = list(range(len(of(spec, payload)))) if spec.each else None
    if not spec.when:
        return positions, False
    if positions is not None and _reads_item(spec.when):
        chosen = _meeting(spec.when, payload, of(spec, payload))
        return chosen, bool(positions) and not chosen
    if expressions.holds(spec.when, {"payload": payload}):
        return positions, False
    return [] if spec.each else None, True


def names(items: list[Any]) -> list[str]:
    """Objects go by their first field that tells most of them apart, if possible a short text."""
    fields = dict.fromkeys(field for item in items[:20] if isinstance(item, dict) for field in item)
    columns = [[item.get(field) if isinstance(item, dict) else item for item in items] for field in fields]
    best = max(columns, key=_tells_apart, default=items)
    return [clip(one_line(str(value)), NAME_LENGTH) if _is_a_name(value) else "" for value in best]


def _tells_apart(column: list[Any]) -> tuple[bool, bool, bool]:
    values = {value for value in column if _is_a_name(value)}
    texts = [value for value in values if isinstance(value, str)]
    is_short = all(len(text) <= NAME_LENGTH for text in texts)
    mostly_differ = len(values) > len(column) / 2
    return mostly_differ, bool(texts), is_short


def _is_a_name(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _reads_item(source: str) -> bool:
    try:
        expressions.check(source, ["payload"])
    except expressions.ExpressionError:
        return True
    return False


def _meeting(source: str, payload: Any, items: list[Any]) -> list[int]:
    deadline, chosen = time.thread_time() + MAX_SECONDS, []
    for position, item in enumerate(items):
        if time.thread_time() > deadline:
            raise expressions.TooSlow(f"it takes more than {MAX_SECONDS} seconds for all the items")
        if expressions.holds(source, {"payload": payload, "item": item}):
            chosen.append(position)
    return chosen
