"""Limits on the time and the memory that checking against a JSON Schema may take.

jsonschema matches patterns with `re`, in which an unlucky one can hold up every thread of the process for hours. So the
four keywords that match patterns are replaced. RE2 would not do: schemas use look-ahead. `uniqueItems` is replaced too,
because jsonschema compares each object with every other.
"""

import re
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from itertools import product
from typing import Any

import regex
from jsonschema import ValidationError, validators
from referencing.jsonschema import lookup_recursive_ref

MAX_SECONDS = 1
MAX_PATTERN_SIZE = 50_000  # with its repeats written out, as `regex` does at some 250 bytes a character
TOO_LARGE = f"has more than {MAX_PATTERN_SIZE:,} characters when its repeats are written out"

_LARGEST_CACHED = 1000

# `regex` would read the braces of /users/{id} as a request for a fuzzy match.
_ESCAPE_OR_PLAIN_BRACE = re.compile(r"\\[NpP]\{[^}]*\}|\\.|\{(?![0-9]+\}|[0-9]*,[0-9]*\})", re.DOTALL)
_COMMENT_OR_FLAGS = r"(?P<ignored>\(\?(?:#[^()]*+|[a-zA-Z-]++)\))"
_TOKEN = re.compile(
    _COMMENT_OR_FLAGS + r"|\{(?P<least>[0-9]+)(?:,[0-9]*)?\}|\\.|\[\^?\]?(?:\\.|[^]\\])*+\]|\S", re.DOTALL
)
_ABOUT_OTHER_FIELDS = {"additionalProperties", "unevaluatedProperties"}

_seconds_used: ContextVar[float | None] = ContextVar("seconds_used", default=None)


class Unmatchable(Exception):
    """Not a mismatch, which `not` or `anyOf` could turn into a pass."""

    def __init__(self, pattern: str, reason: str) -> None:
        self.pattern, self.reason = pattern, reason


@contextmanager
def one_limit() -> Iterator[None]:
    """The matches within share their time. Elsewhere, each has its own."""
    token = _seconds_used.set(0)
    try:
        yield
    finally:
        _seconds_used.reset(token)


def search(pattern: str, text: str) -> bool:
    used, began = _seconds_used.get(), time.thread_time()
    if (size := written_out_size(pattern)) > MAX_PATTERN_SIZE:
        raise Unmatchable(pattern, TOO_LARGE)
    compiled = _compile(pattern) if size > _LARGEST_CACHED else _compile_once(pattern)
    try:
        # Were it to let other threads run meanwhile, their work would count against its time.
        found = compiled.search(text, timeout=max(MAX_SECONDS - (used or 0), 0), concurrent=False)
    except TimeoutError:
        raise Unmatchable(pattern, f"took more than {MAX_SECONDS} s to match") from None
    if used is not None:
        _seconds_used.set(used + time.thread_time() - began)
    return found is not None


@lru_cache(maxsize=512)
def written_out_size(pattern: str) -> int:
    """`(ab){3,}` counts as `ababab(ab)*`. It stops counting once it is past the limit."""
    size, last, group_starts = 0, 0, []
    for token in _TOKEN.finditer(pattern):
        if token["ignored"]:
            continue
        if token[0] == "(":
            group_starts.append(size)
            size += 2
        elif token[0] == ")" and group_starts:
            last = size - group_starts.pop()
        elif token["least"] or token[0] == "+":
            copies = int(token["least"].lstrip("0")[:10] or 0) if token["least"] else 1
            size += last * copies
        else:
            size, last = size + 1, 1
        if size > MAX_PATTERN_SIZE:
            break
    return size


def _compile(pattern: str) -> "regex.Pattern[str]":
    escaped = _ESCAPE_OR_PLAIN_BRACE.sub(lambda it: r"\{" if it[0] == "{" else it[0], pattern)
    try:
        return regex.compile(escaped, cache_pattern=False)
    except regex.error as error:  # an MCP server's schema has not been through `apply`
        raise Unmatchable(pattern, f"is not valid ({error})") from None


_compile_once = lru_cache(maxsize=512)(_compile)


def named_fields(schema: dict[str, Any], instance: dict[str, Any]) -> set[str]:
    """Those that `properties` or `patternProperties` speak of."""
    known, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
    return {name for name in instance if name in known or any(search(pattern, name) for pattern in patterns)}


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not search(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, parts: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, dict):
        for pattern, name in product(parts, instance):
            if search(pattern, name):
                yield from validator.descend(instance[name], parts[pattern], path=name, schema_path=pattern)


def _other_fields(keyword: str, validator: Any, rule: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """jsonschema's own keyword, given the names to leave out in place of the patterns that find them."""
    if isinstance(instance, dict):
        fields = named_fields(schema, instance)
        if keyword == "unevaluatedProperties":
            fields = _evaluated_fields(validator, instance, schema)
        check = validators.Draft202012Validator.VALIDATORS[keyword]
        yield from check(validator, rule, instance, {"properties": dict.fromkeys(fields, True)})


def _evaluated_fields(validator: Any, instance: dict[str, Any], schema: Any) -> set[str]:
    """Those that the schema speaks of, itself or in any part that applies to the same value."""

    def fits(value: Any, part: Any) -> bool:
        return not any(validator.descend(value, part))

    if isinstance(schema, bool):
        return set()
    fields = named_fields(schema, instance)
    for keyword in schema.keys() & _ABOUT_OTHER_FIELDS:
        fields |= {name for name, value in instance.items() if fits(value, schema[keyword])}
    parts = [part for name in ("allOf", "anyOf", "oneOf") for part in schema.get(name, []) if fits(instance, part)]
    parts += [part for name, part in schema.get("dependentSchemas", {}).items() if name in instance]
    if "if" in schema:
        taken = ("if", "then") if fits(instance, schema["if"]) else ("else",)
        parts += [schema.get(name, True) for name in taken]
    for part in parts:
        fields |= _evaluated_fields(validator, instance, part)
    resolver = validator._resolver  # jsonschema gives keywords no public way to follow a reference
    for keyword in schema.keys() & {"$ref", "$dynamicRef", "$recursiveRef"} & validator.VALIDATORS.keys():
        target = lookup_recursive_ref(resolver) if keyword == "$recursiveRef" else resolver.lookup(schema[keyword])
        there = validator.evolve(schema=target.contents, _resolver=target.resolver)
        fields |= _evaluated_fields(there, instance, target.contents)
    return fields


def _unique_items(validator: Any, wanted: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if wanted and isinstance(instance, list) and len(set(map(_identity, instance))) < len(instance):
        yield ValidationError("holds an item twice")


def _identity(value: Any) -> Hashable:
    """The same for values that JSON Schema calls equal: 1 is 1.0, but not true."""
    if isinstance(value, dict):
        return frozenset((name, _identity(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(_identity, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return repr(value)  # as text, because numbers can be chosen so that their hashes collide


_KEYWORDS: dict[str, Any] = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "uniqueItems": _unique_items,
}
_KEYWORDS |= {name: partial(_other_fields, name) for name in _ABOUT_OTHER_FIELDS}


def _with_time_limit(draft: str) -> Any:
    stock = getattr(validators, f"Draft{draft}Validator")
    keywords = {name: check for name, check in _KEYWORDS.items() if name in stock.VALIDATORS}
    # A `version` registers it for its `$schema`, by which jsonschema picks the validator for each part of a schema.
    return validators.extend(stock, keywords, version=f"timed draft {draft}")


DRAFTS = {draft: _with_time_limit(draft) for draft in ("3", "4", "6", "7", "201909", "202012")}
