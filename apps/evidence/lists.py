"""The items in JSON: those that a service listed, and those that a payload hands over."""

from collections.abc import Iterator
from typing import Any

from apps.core.text import as_text

_DEPTH = 4  # GraphQL's data.search.issues.edges
_LIST_SHARE = 1 / 3  # of a reply's size; with less, the reply is a record that happens to hold a list


def lists_in(value: Any, path: str = "", depth: int = _DEPTH) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, list):
        yield path, value
    elif isinstance(value, dict) and depth:
        for name, field in value.items():
            yield from lists_in(field, f"{path}.{name}", depth - 1)


def listed(reply: Any) -> tuple[str, list[Any]] | None:
    """The list that a reply is about, with its path. None for a record, whose lists may well be empty."""
    if isinstance(reply, dict) and "id" in reply and "jsonrpc" not in reply:
        return None
    path, items = max(lists_in(reply), key=lambda pair: len(as_text(pair[1])), default=("", None))
    if items is None or (items and len(as_text(items)) < _LIST_SHARE * len(as_text(reply))):
        return None
    return path, items


def is_a_table(reply: Any) -> bool:
    """Whether it is about a list of several records."""
    _path, items = listed(reply) or ("", [])
    return len(items) > 1 and all(isinstance(item, dict) for item in items)


def is_void(reply: Any) -> bool:
    return reply in (None, {}, []) or (isinstance(reply, str) and not reply.strip())


def items_of(payload: Any) -> list[Any] | None:
    """None where it is one thing. Lists of words beside records or other fields are tags and references."""
    lists = [items for _path, items in lists_in(payload)]
    if of_records := [items for items in lists if all(isinstance(item, dict) for item in items)]:
        records = [item for items in of_records for item in items]
        return records or [item for items in lists if _are_statements(items) for item in items]
    if isinstance(payload, list) or (lists and len(payload) == 1):
        return lists[0]
    return [item for items in lists if _are_statements(items) for item in items] or None


def _are_statements(items: list[Any]) -> bool:
    return all(isinstance(item, str) and len(item.split()) > 3 for item in items)
