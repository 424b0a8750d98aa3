"""Comparing definitions field by field: what changed, and how a file and edits in the browser combine."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from apps.fleets.problems import Path
from apps.fleets.spec import FleetSpec
from apps.validation.schemas import field_name, show

_ABSENT: Any = object()


def same(left: Any, right: Any) -> bool:
    """Equal as JSON, where true is not 1."""
    if left is _ABSENT or right is _ABSENT:
        return left is right
    return json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)


def differences(before: FleetSpec, after: FleetSpec) -> list[str]:
    """One readable line for each field whose meaning changed."""
    lines = list(_differences(_by_name(before.as_meant()), _by_name(after.as_meant()), ()))
    old, new = ([hook.name for hook in spec.hooks] for spec in (before, after))
    if [name for name in old if name in new] != [name for name in new if name in old]:
        lines.append(f"Changed the order of hooks: {', '.join(new)}")
    return lines


def _differences(before: Any, after: Any, path: Path) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key))
    elif before is _ABSENT:
        yield f"Added {field_name(path)}" + ("" if isinstance(after, dict) else f": {show(after)}")
    elif after is _ABSENT:
        archived = len(path) == 2 and path[0] in ("roles", "handoffs")
        yield f"{'Archived' if archived else 'Removed'} {field_name(path)}"
    elif not same(before, after):
        old, new = show(before), show(after)
        yield f"Changed {field_name(path)}" + (f": {old} → {new}" if old != new else "")


@dataclass(frozen=True)
class _Side:
    """One field of one definition."""

    written: Any
    meant: Any

    @classmethod
    def of(cls, spec: FleetSpec) -> "_Side":
        return cls(_by_name(spec.as_written()), _by_name(spec.as_meant()))

    def __getitem__(self, key: str) -> "_Side":
        return _Side(self.written.get(key, _ABSENT) if self.names else _ABSENT, self.meant.get(key, _ABSENT))

    def __str__(self) -> str:
        return "nothing" if self.meant is _ABSENT else show(self.meant)

    @property
    def names(self) -> list[str]:
        return [] if self.written is _ABSENT else list(self.written)


@dataclass
class Merge:
    """Where both sides changed a field, `definition` holds the file's value and `conflicts` says so."""

    definition: dict[str, Any] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # the fields in which a browser edit outlives the file


def merge(last_applied: FleetSpec, current: FleetSpec, file: FleetSpec) -> Merge:
    result = Merge()
    result.definition = _as_lists(_merge(_Side.of(last_applied), _Side.of(current), _Side.of(file), (), result))
    return result


def _merge(base: _Side, current: _Side, file: _Side, path: Path, result: Merge) -> Any:
    if all(isinstance(side.meant, dict) for side in (base, current, file)):
        order = [*current.names, *file.names] if file.names == base.names else [*file.names, *current.names]
        fields = {key: _merge(base[key], current[key], file[key], (*path, key), result) for key in dict.fromkeys(order)}
        fields = {key: value for key, value in fields.items() if value is not _ABSENT}
        return fields if fields or file.written is not _ABSENT else _ABSENT
    # An edit counts by its meaning, as a form may send back defaults that nobody touched. A file counts by its
    # words: whoever adds `timeout: 10m` asks for that value, default or not.
    if same(current.meant, base.meant) or same(current.meant, file.meant):
        return file.written
    if same(file.written, base.written):
        result.kept.append(field_name(path))
        return current.written
    result.conflicts.append(f"{field_name(path)}: the browser has {current}, the file has {file}")
    return file.written


def _name_key(path: Path) -> str | None:
    """The key that names the items of the list at this path, if they have names."""
    match path:
        case ("handoffs",):
            return "handoff"
        case ("hooks",) | ("roles", _, "evals"):
            return "name"
    return None


def _by_name(value: Any, path: Path = ()) -> Any:
    if key := _name_key(path):
        return {item[key]: item for item in value}
    if isinstance(value, dict):
        return {name: _by_name(item, (*path, name)) for name, item in value.items()}
    return value


def _as_lists(value: Any, path: Path = ()) -> Any:
    if _name_key(path):
        return list(value.values())
    if isinstance(value, dict):
        return {name: _as_lists(item, (*path, name)) for name, item in value.items()}
    return value
