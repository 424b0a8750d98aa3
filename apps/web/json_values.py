"""JSON as one line for each value, so that layout, spelling and the order of keys make no difference."""

import json
from collections.abc import Iterator
from typing import Any

_NAMING_KEYS = ("name", "title", "slug", "sku", "key", "id")


def parse(text: str) -> dict[str, Any] | list[Any] | None:
    """None for anything but an object or a list."""
    try:
        return json.loads(text, parse_float=_number) if text.lstrip()[:1] in ("{", "[") else None
    except (ValueError, RecursionError):
        return None


def lines(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from lines(value[key], f"{path}.{_spelled(key)[1:-1]}".removeprefix("."))
    elif isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        key = _naming_key(value)
        for item in value:
            if key:
                yield from lines(item, f"{path}[{_spelled(item[key])}]")
            else:
                yield f"{path}[]: {_spelled(item)}"
    else:  # a list of numbers stays whole, since their places are their meaning
        yield f"{path}: {_spelled(value)}"


def have_nothing_in_common(before: Any, after: Any) -> bool:
    """As a list of plans and {"error": "..."} have."""
    if isinstance(before, dict) and isinstance(after, dict):
        return bool(before) and before.keys().isdisjoint(after)
    return type(before) is not type(after)


def _naming_key(items: list[Any]) -> str | None:
    """A key that tells each record from the others wherever it stands in the list."""
    if not all(isinstance(item, dict) for item in items):
        return None
    for key in _NAMING_KEYS:
        names = {item[key] for item in items if isinstance(item.get(key), str | int)}
        if len(names) == len(items):
            return key
    return None


def _number(text: str) -> float | int:
    number = float(text)
    return int(number) if number.is_integer() else number


def _spelled(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
