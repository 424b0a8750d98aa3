"""Checking a value against JSON Schema, with errors that a model or a person can act on."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from apps.core.text import clip, did_you_mean

if TYPE_CHECKING:
    from jsonschema import ValidationError

MAX_VIOLATIONS = 50  # that are listed for one value
WHOLE_VALUE = "(top level)"

_KINDS = {
    "array": "a list",
    "boolean": "true or false",
    "date": "a date such as 2026-12-24",
    "integer": "a whole number",
    "number": "a number",
    "object": "an object",
    "string": "text",
    "uri": "an http or https URL",
}
_BOUNDS = {
    "minimum": "is less than the minimum of {}",
    "maximum": "is more than the maximum of {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "is not a multiple of {}",
    "pattern": "does not match the pattern {}",
    "uniqueItems": "holds an item twice",
}


@dataclass(frozen=True)
class Violation:
    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


def violations(schema: dict[str, Any], value: Any) -> list[Violation]:
    from referencing.exceptions import Unresolvable

    from apps.validation.schema_patterns import Unmatchable, one_limit

    try:
        errors = _validator(schema).iter_errors(value)
        found = (violation for error in errors for violation in _explain(error))
        with one_limit():
            return list(islice(found, MAX_VIOLATIONS))
    except Unresolvable as error:
        return [Violation(WHOLE_VALUE, f"cannot be checked: the schema refers to {error.ref!r}, which is not in it")]
    except Unmatchable as error:
        return [Violation(WHOLE_VALUE, f"cannot be checked: the pattern {show(error.pattern)} {error.reason}")]
    except RecursionError:
        return [Violation(WHOLE_VALUE, "is nested too deeply to be checked")]


def storage_keys(schema: dict[str, Any], value: Any) -> list[tuple[str, str]]:
    """(field, key) for each string whose schema has the format `storage-key`, in a value that fits the schema."""
    from jsonschema import ValidationError
    from referencing.exceptions import Unresolvable

    from apps.validation.schema_patterns import Unmatchable, one_limit

    # The validator already follows $ref, items and the like, so each key is made to show up as an error.
    def report_key(validator: Any, name: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
        if name == "storage-key" and isinstance(instance, str):
            yield ValidationError("storage key")

    def fitting_branches(validator: Any, branches: list[Any], instance: Any, schema: Any) -> Iterator[ValidationError]:
        for branch in branches:
            errors = list(validator.descend(instance, branch))
            if all(error.validator == "format" for error in errors):
                yield from errors

    validator = _validator(schema, format=report_key, anyOf=fitting_branches, oneOf=fitting_branches)
    try:
        with one_limit():
            errors = [error for error in validator.iter_errors(value) if error.validator == "format"]
    except (Unresolvable, Unmatchable, RecursionError):  # `violations` reports these
        return []
    return list(dict.fromkeys((field_name(error.absolute_path), str(error.instance)) for error in errors))


def field_name(path: Iterable[str | int]) -> str:
    """A path as people write it: `findings[0].summary`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{clip(step, 80)}" for step in path)
    return "".join(steps).removeprefix(".") or WHOLE_VALUE


def show(value: Any) -> str:
    """A value as it is quoted in an error."""
    return repr(clip(value, 80)) if isinstance(value, str) else clip(json.dumps(value, ensure_ascii=False), 80)


def is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        reachable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and reachable and not re.search(r"[\s\x00-\x1f]", text)


def _validator(schema: dict[str, Any], **keywords: Any) -> Any:
    from jsonschema import FormatChecker, validators
    from referencing import Registry

    from apps.validation.schema_patterns import DRAFTS

    formats = FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
    formats.checks("uri")(lambda value: not isinstance(value, str) or is_web_address(value))
    dialect = validators.validator_for(schema, default=DRAFTS["202012"])
    if keywords:
        dialect = validators.extend(dialect, keywords)
        # A $ref back to a schema that names its dialect would go on without these keywords.
        schema = {key: value for key, value in schema.items() if key != "$schema"}
    # A registry of our own has no way to fetch; the default one would download a remote $ref.
    return dialect(schema, format_checker=formats, registry=Registry())


def _explain(error: "ValidationError") -> Iterator[Violation]:
    from apps.validation.schema_patterns import named_fields

    path = list(error.absolute_path)
    instance: Any = error.instance
    rule: Any = error.validator_value
    schema: Any = error.schema
    if error.validator == "required":
        # There is one error for each missing field, and only its message says which.
        missing = (name for name in rule if error.message.startswith(f"{name!r} "))
        yield from (Violation(field_name([*path, name]), "is required, but missing") for name in missing)
    elif error.validator == "additionalProperties":
        known = named_fields(schema, instance)
        for name in instance:
            if name not in known:
                hint = did_you_mean(name, schema.get("properties", {}).keys() - instance.keys())
                yield Violation(field_name([*path, name]), "is not a known field" + (f".{hint}" if hint else ""))
    else:
        complaint = _complaint(str(error.validator), rule, instance)
        yield Violation(field_name(path), f"{show(instance)} {clip(complaint, 300)}")


def _complaint(keyword: str, rule: Any, instance: Any) -> str:
    match keyword:
        case "type" | "format":
            kinds = [rule] if isinstance(rule, str) else rule
            return "is not " + " or ".join(_KINDS.get(kind, f"a valid {kind}") for kind in kinds)
        case "enum":
            return "is not one of " + ", ".join(map(show, rule))
        case "const":
            return f"is not {show(rule)}"
        case "minLength" | "maxLength" | "minItems" | "maxItems":
            unit = "characters" if keyword.endswith("Length") else "items"
            return f"has {len(instance)} {unit}; the {keyword[:3]}imum is {rule}"
        case _ if keyword in _BOUNDS:
            return _BOUNDS[keyword].format(rule)
        case _:
            return f"does not fit {keyword}: {show(rule)}" if rule is not None else "is not allowed here"
