"""Lays one person's changes over an edit that was saved while their form was open."""

import json
from collections import Counter
from typing import Any

from apps.backoffice.editors.parts import is_empty

Items = dict[tuple[str, int], Any]


def laid_over(newest: Any, base: Any, mine: Any) -> Any:
    """Mappings merge by key and lists by item. Where both changed one value, it is mine. None stands for absent."""
    if _meaning(mine) == _meaning(base):
        return newest
    if _meaning(newest) == _meaning(base):
        return mine
    sides = (newest, base, mine)
    if all(isinstance(side, list | None) for side in sides):
        return _lists(*(_by_identity(side or []) for side in sides))
    if all(isinstance(side, dict | None) for side in sides):
        if newest is None:  # they removed what I changed, and half of it would be of no use
            return mine
        return _mappings(newest, base or {}, mine or {})
    return mine


def _mappings(newest: dict[Any, Any], base: dict[Any, Any], mine: dict[Any, Any]) -> dict[Any, Any]:
    merged = {}
    for key in newest | mine:
        theirs, before = newest.get(key), base.get(key)
        # An item that they changed outlives my removal, which was of the item as it had been.
        if key not in mine and isinstance(theirs, dict) and before and _meaning(theirs) != _meaning(before):
            merged[key] = theirs
        else:
            merged[key] = laid_over(theirs, before, mine.get(key))
    return {key: value for key, value in merged.items() if value is not None}


def _lists(newest: Items, base: Items, mine: Items) -> list[Any]:
    merged = _mappings(newest, base, mine)
    reordered = [key for key in mine if key in base] != [key for key in base if key in mine]
    order = mine | newest if reordered else newest | mine
    return [merged[key] for key in order if key in merged]


def _by_identity(items: list[Any]) -> Items:
    found, seen = {}, Counter[str]()
    for item in items:
        identity = _identity(item)
        seen[identity] += 1
        found[identity, seen[identity]] = item
    return found


def _identity(item: Any) -> str:
    """What stays the same when an item is edited."""
    if not isinstance(item, dict):
        return _meaning(item)
    if "per" in item:
        return _meaning([item["per"], item.get("role"), "usd" in item])
    names = ("name", "handoff", "cron", "slack", "email", "webhook", "url")
    return next((_meaning({name: item[name]}) for name in names if item.get(name)), _meaning(item))


def _meaning(value: Any) -> str:
    """A form leaves out the empty fields that a definition spells out."""
    if isinstance(value, dict):
        value = {key: _meaning(item) for key, item in value.items() if item == {} or not is_empty(item)}
    elif isinstance(value, list):
        value = [_meaning(item) for item in value]
    return json.dumps(value, sort_keys=True)
