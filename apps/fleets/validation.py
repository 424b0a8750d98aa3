"""From a file or an edit to a FleetSpec, or to everything that is wrong with it."""

import json
from dataclasses import replace
from itertools import islice
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from apps.core.errors import TooLarge
from apps.core.text import did_you_mean, storable
from apps.fleets import checks, reader
from apps.fleets.problems import MAX_PROBLEMS, InvalidDefinition, Path, Problem
from apps.fleets.spec import FleetSpec, Section
from apps.validation.schemas import show

_COMPLAINTS = {
    "bool_parsing": "is not true or false",
    "bool_type": "is not true or false",
    "dict_type": "is not a mapping of keys to values",
    "finite_number": "is not a number",
    "float_parsing": "is not a number",
    "float_type": "is not a number",
    "greater_than": "must be more than {gt:g}",
    "greater_than_equal": "must be at least {ge:g}",
    "int_from_float": "is not a whole number",
    "int_parsing": "is not a whole number",
    "int_parsing_size": "is too large",
    "int_type": "is not a whole number",
    "less_than_equal": "must be at most {le:,.0f}",
    "list_type": "is not a list. Put it in [ ], or start each item with a dash",
    "literal_error": "is not {expected}",
    "model_type": "is not a mapping of keys to values",
    "string_type": "is not text. If it is meant as text, put it in quotes",
    "value_error": "{error}",
}


def parse_file(content: bytes | str, *, slug: str | None = None) -> FleetSpec:
    document, problems = reader.read(content)
    spec, found = _examine(document.value, slug)
    problems += [replace(problem, line=document.line_of(problem.path)) for problem in found]
    if problems or spec is None:
        raise InvalidDefinition(problems)
    return spec


def with_lines(problems: list[Problem], content: bytes | str) -> list[Problem]:
    """For problems that were found after the file had been read."""
    document, _ = reader.read(content)
    return [replace(problem, line=document.line_of(problem.path)) for problem in problems]


def validate(definition: dict[str, Any], *, slug: str | None = None) -> FleetSpec:
    spec, problems = _examine(storable(definition), slug)
    if problems or spec is None:
        raise InvalidDefinition(problems)
    if len(json.dumps(spec.as_written(), ensure_ascii=False)) > reader.MAX_BYTES:
        raise TooLarge(reader.TOO_LARGE)
    return spec


def _examine(data: Any, slug: str | None) -> tuple[FleetSpec | None, list[Problem]]:
    spec, problems = None, []
    try:
        spec = FleetSpec.model_validate(data)
        data = spec.as_written()
    except ValidationError as error:
        problems = [_problem(details) for details in error.errors(include_url=False)[: MAX_PROBLEMS + 1]]
    reported = {problem.path for problem in problems}
    more = (problem for problem in checks.problems(data, slug) if problem.path not in reported)
    return spec, [*problems, *islice(more, MAX_PROBLEMS + 1)]


def _problem(error: ErrorDetails) -> Problem:
    path, value, kind = error["loc"], error["input"], error["type"]
    if kind == "missing":
        return Problem(path, "is required, but missing.")
    if kind == "extra_forbidden":
        return Problem(path, _unknown_key(path, value))
    context = error.get("ctx", {})
    complaint = _COMPLAINTS[kind].format(**context) if kind in _COMPLAINTS else f"is not allowed: {error['msg']}"
    hint = ""
    if kind == "literal_error" and isinstance(value, str):
        choices = context["expected"].split("'")[1::2]
        hint = did_you_mean(value.upper() if choices[0].isupper() else value.lower(), choices)
    return Problem(path, f"{show(value)} {complaint}.{hint}")


def _unknown_key(path: Path, value: Any) -> str:
    key, known = str(path[-1]), _keys_at(path[:-1])
    hint = did_you_mean(key.lower(), known) or f" The keys here are {', '.join(known)}."
    if value is None:
        hint += " Inside {}, a comma ends a value, so text with a comma needs quotes."
    return f"unknown key {show(key)}.{hint}"


def _keys_at(path: Path) -> list[str]:
    kind: Any = FleetSpec
    for step in path:
        kind = get_args(kind)[-1] if get_origin(kind) in (list, dict) else kind.known_keys()[step]
        if type(None) in get_args(kind):
            kind = get_args(kind)[0]
    return list(kind.known_keys()) if issubclass(kind, Section) else []
