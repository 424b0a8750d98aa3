"""Two values side by side, for people: a role's versions, an edit in the audit log, the edit behind a stale form."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from apps.core.text import as_text
from apps.fleets.merge import same
from apps.web.diffs import diff


@dataclass(frozen=True)
class Change:
    field: str
    diff: str


def between(before: Any, after: Any) -> list[Change]:
    return list(_changes(before, after, ()))


def _changes(before: Any, after: Any, path: tuple[str, ...]) -> Iterator[Change]:
    if same(before, after):
        return
    if all(side is None or isinstance(side, dict) for side in (before, after)):
        old, new = before or {}, after or {}
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), (*path, key))
    elif lines := diff(_spelled(before), _spelled(after)).splitlines()[1:]:
        yield Change(" › ".join(path), "\n".join("…" if line.startswith("@") else line for line in lines))


def _spelled(value: Any) -> str:
    """One line for each item of a list."""
    if isinstance(value, list):
        return "\n".join(map(_spelled, value))
    if isinstance(value, dict):
        return ", ".join(f"{key}: {as_text(item)}" for key, item in value.items() if item not in ("", [], {}, None))
    return "" if value is None else as_text(value)
