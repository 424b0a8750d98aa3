"""Rules for the schemas of hand-offs and tools."""

import re
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from apps.core.text import clip
from apps.fleets.checks.select import sections
from apps.fleets.fields import typed_schema
from apps.fleets.problems import InvalidDefinition, Path, Problem
from apps.fleets.shorthand import compile_shorthand
from apps.validation.schemas import show


def problems(data: dict[str, Any]) -> Iterator[Problem]:
    for path, shorthand in sections(data, "handoffs.*.schema", "tools.*.input"):
        try:
            compile_shorthand(shorthand)
        except InvalidDefinition as error:
            yield from (Problem((*path, *problem.path), problem.message) for problem in error.problems)
    for path, schema in sections(data, "handoffs.*.json_schema", "tools.*.json_schema"):
        yield from _json_schema(typed_schema(schema), path)


def _json_schema(schema: dict[str, Any], path: Path) -> Iterator[Problem]:
    from jsonschema import Draft3Validator, Draft202012Validator, FormatChecker, validators

    formats = FormatChecker([])
    formats.checks("regex", (re.error, OverflowError, RecursionError))(_parses_with(re.compile))
    for name in ("uri", "uri-reference"):
        formats.checks(name, ValueError)(_parses_with(urlsplit))
    dialect: Any = Draft202012Validator
    if isinstance(declared := schema.get("$schema"), str) and formats.conforms(declared, "uri"):
        dialect = validators.validator_for(schema, default=dialect)
    if dialect.META_SCHEMA == Draft3Validator.META_SCHEMA:
        yield Problem((*path, "$schema"), f"{show(declared)} is too old. Use draft 4 or a later one.")
        return
    rules = dialect(dialect.META_SCHEMA, format_checker=formats)
    errors = {
        tuple(error.absolute_path): error.context[0] if error.context else error for error in rules.iter_errors(schema)
    }
    for place, error in errors.items():
        yield Problem((*path, *place), f"is not valid JSON Schema: {clip(error.message, 200)}.")
    if errors:
        return
    if schema.get("type", "object") != "object":
        message = f"{show(schema['type'])} cannot stand at the top: a tool's input is an object. Put it in a field."
        yield Problem((*path, "type"), message)
    try:
        yield from (Problem(path, complaint) for complaint in _bad_references(schema, is_schema=rules.is_valid))
    except (ValueError, AttributeError, TypeError):  # what the draft of the whole allows, that of a part may not
        yield Problem(path, "has an id that is no URI, or a part that does not fit its own $schema.")


def _parses_with(parse: Callable[[str], object]) -> Callable[[object], bool]:
    return lambda value: not isinstance(value, str) or parse(value) is not None


def _bad_references(schema: dict[str, Any], *, is_schema: Callable[[Any], bool]) -> Iterator[str]:
    """Complaints about those that lead nowhere, to something that is no schema, or round in a circle."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    pending, sound = [(root, Registry().resolver_with_root(root))], {id(schema)}
    same_value: TopologicalSorter[int] = TopologicalSorter()
    while pending:
        resource, resolver = pending.pop()
        pending += [(part, resolver.in_subresource(part)) for part in resource.subresources()]
        if not isinstance(keywords := resource.contents, dict):
            continue
        same_value.add(id(keywords), *map(id, _about_the_same_value(keywords)))
        for reference in (keywords[name] for name in ("$ref", "$dynamicRef") if name in keywords):
            try:
                target = resolver.lookup(reference).contents
            except (Unresolvable, ValueError, TypeError):
                target = None
            if id(target) in sound or is_schema(target):
                sound.add(id(target))
                same_value.add(id(keywords), id(target))
            else:
                yield f"$ref {show(reference)} is not a part of this schema. Others are never fetched."
    try:
        same_value.prepare()
    except CycleError:
        yield "has a $ref that leads back to itself without entering a field or an item, so no check would end."


def _about_the_same_value(keywords: dict[str, Any]) -> list[Any]:
    lists = (keywords.get(name, []) for name in ("allOf", "anyOf", "oneOf"))
    return [*chain(*lists), *(keywords[name] for name in ("not", "if", "then", "else") if name in keywords)]
