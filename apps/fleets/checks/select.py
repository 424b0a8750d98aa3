"""Picking values out of a definition by patterns such as `roles.*.triggers.*.cron`."""

from collections.abc import Iterator
from typing import Any

from apps.fleets.problems import Path


def texts(data: Any, *patterns: str) -> Iterator[tuple[Path, str]]:
    return ((path, value) for path, value in _select(data, patterns) if isinstance(value, str))


def sections(data: Any, *patterns: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    return ((path, value) for path, value in _select(data, patterns) if isinstance(value, dict))


def keys(data: Any, *patterns: str) -> Iterator[tuple[Path, str]]:
    return (((*path, key), key) for path, section in sections(data, *patterns) for key in section)


def _select(data: Any, patterns: tuple[str, ...]) -> Iterator[tuple[Path, Any]]:
    for pattern in patterns:
        yield from _descend(data, pattern.split("."), ())


def _descend(value: Any, steps: list[str], path: Path) -> Iterator[tuple[Path, Any]]:
    if not steps or (steps == ["*"] and isinstance(value, str)):  # one name may stand for a list of one
        yield path, value
    elif steps[0] == "*" and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _descend(item, steps[1:], (*path, key))
    elif isinstance(value, dict) and steps[0] in value:
        yield from _descend(value[steps[0]], steps[1:], (*path, steps[0]))
