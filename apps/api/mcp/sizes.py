"""Results that fit an assistant's context, and that say what they leave out."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any

from ninja.responses import NinjaJSONEncoder

from apps.core.text import storable

MAX_CHARACTERS = 30_000
FIRST_CUT = 16_000  # characters of a text, and a hundredth as many items of a list

Result = dict[str, Any]


def as_json(value: Any) -> str:
    return storable(json.dumps(value, cls=NinjaJSONEncoder, ensure_ascii=False))


def page(name: str, items: Iterable[Any], offset: int) -> Result:
    """As many as fit, from that one on. `next_offset` is null after the last."""
    shown: list[Any] = []
    size = 0
    for item in islice(items, offset, None):
        size += len(as_json(item))
        if shown and size > MAX_CHARACTERS:
            return {name: shown, "next_offset": offset + len(shown)}
        shown.append(item)
    return {name: shown, "next_offset": None}


def fitted(result: Result) -> Result:
    """For one that has no pages. Its longest texts and lists give way first."""
    shown, characters = result, FIRST_CUT
    while len(as_json(shown)) > MAX_CHARACTERS and characters >= 100:
        note = f"Too large to show whole: texts end at {characters} characters, and lists at {characters // 100} items."
        shown = {"cut": note} | shortened(result, characters, items=characters // 100)
        characters //= 2
    return shown


def shortened(value: Any, characters: int, *, items: int = 50) -> Any:
    if isinstance(value, dict):
        return {key: shortened(item, characters, items=items) for key, item in value.items()}
    if isinstance(value, list):
        rest = [f"[{len(value) - items:,} more]"] if len(value) > items else []
        return [shortened(item, characters, items=items) for item in value[:items]] + rest
    if isinstance(value, str) and len(value) > characters:
        return f"{value[:characters]}… [{len(value) - characters:,} more characters]"
    return value
