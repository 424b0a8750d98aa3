"""Refuses a change that brings in a schema's pattern which is too large to compile."""

from collections.abc import Iterator
from typing import Any

from apps.fleets.checks.select import sections
from apps.fleets.problems import Path, Problem
from apps.fleets.spec import FleetSpec
from apps.validation.schemas import show


def new_problems(spec: FleetSpec, *earlier: FleetSpec) -> list[Problem]:
    if not (found := _of_fleet(spec)):
        return []
    from apps.validation.schema_patterns import MAX_PATTERN_SIZE, TOO_LARGE, written_out_size

    old = {pattern for each in earlier for _, pattern in _of_fleet(each)}
    return [
        Problem(path, f"{show(pattern)} {TOO_LARGE}. For a length, use minLength and maxLength.")
        for path, pattern in found
        if pattern not in old and written_out_size(pattern) > MAX_PATTERN_SIZE
    ]


def _of_fleet(spec: FleetSpec) -> list[tuple[Path, str]]:
    definition = spec.model_dump(include={"handoffs", "tools"})
    schemas = sections(definition, "handoffs.*.json_schema", "tools.*.json_schema")
    return [found for path, schema in schemas for found in _within(schema, path)]


def _within(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if path[-1] == "pattern" and isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if path[-1] == "patternProperties" and isinstance(key, str):
                yield (*path, key), key
            yield from _within(part, (*path, key))
