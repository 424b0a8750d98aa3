"""JSON Schema's keywords that match patterns, with a time limit.

jsonschema uses `re`, in which one unlucky pattern can hold up every thread of the process for hours. RE2 has no
look-ahead, which schemas use.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators

MAX_SECONDS = 1

Errors = Iterator[ValidationError]


class Unmatchable(Exception):
    """Not a mismatch, which `not` or `anyOf` could turn into a pass."""

    def __init__(self, pattern: str, reason: str) -> None:
        self.pattern, self.reason = pattern, reason


@cache
def with_time_limit(dialect: Any) -> Any:
    keywords = {"pattern": _pattern, "patternProperties": _pattern_properties, "additionalProperties": _additional}
    return validators.extend(dialect, keywords)


def unknown_fields(instance: dict[str, Any], schema: dict[str, Any]) -> list[str]:
    known, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
    return [name for name in instance if name not in known and not any(_matches(it, name) for it in patterns)]


def _matches(pattern: str, text: str) -> bool:
    try:
        return bool(regex.search(pattern, text, timeout=MAX_SECONDS))
    except TimeoutError:
        raise Unmatchable(pattern, f"took more than {MAX_SECONDS} s to match") from None
    except regex.error as error:  # an MCP server's schema has not been through `apply`
        raise Unmatchable(pattern, f"is not valid ({error})") from None


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError("no match")


def _pattern_properties(validator: Any, rules: dict[str, Any], instance: Any, schema: Any) -> Errors:
    if isinstance(instance, dict):
        for pattern, rule in rules.items():
            for name in (name for name in instance if _matches(pattern, name)):
                yield from validator.descend(instance[name], rule, path=name, schema_path=pattern)


def _additional(validator: Any, rule: Any, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, dict):
        unknown = {name: instance[name] for name in unknown_fields(instance, schema)}
        yield from Draft202012Validator.VALIDATORS["additionalProperties"](validator, rule, unknown, {})
