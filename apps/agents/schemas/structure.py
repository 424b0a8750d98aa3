"""Where a schema of draft 2020-12 keeps its subschemas, and how to walk them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

Schema = dict[str, Any]

DEFS = "#/$defs/"
UNIONS = ("allOf", "anyOf", "oneOf")
HOLD_A_LIST = (*UNIONS, "prefixItems")
HOLD_A_MAP = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
HOLD_ONE = (
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("items", "unevaluatedItems", "contains"),
    *("not", "if", "then", "else", "contentSchema"),
)
ANNOTATIONS = ("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment")

_ABOUT_THE_SAME_VALUE = (*UNIONS, "not", "if", "then", "else", "dependentSchemas")


def subschemas(schema: Schema, keywords: Iterable[str]) -> Iterator[Any]:
    for keyword in keywords:
        held = schema.get(keyword)
        if keyword in HOLD_A_MAP and isinstance(held, dict):
            yield from held.values()
        elif isinstance(held, list):
            yield from held
        elif held is not None:
            yield held


def every_part(schema: Any) -> Iterator[Schema]:
    if isinstance(schema, dict):
        yield schema
        for part in subschemas(schema, schema.keys() & {*HOLD_ONE, *HOLD_A_LIST, *HOLD_A_MAP}):
            yield from every_part(part)


def with_subschemas(schema: Schema, change: Callable[[Any], Any]) -> Schema:
    """A copy in which `change` has been applied to each direct subschema."""
    changed = dict(schema)
    for keyword, held in schema.items():
        if keyword in HOLD_ONE:
            changed[keyword] = change(held)
        elif keyword in HOLD_A_LIST:
            changed[keyword] = [change(part) for part in held]
        elif keyword in HOLD_A_MAP:
            changed[keyword] = {name: change(part) for name, part in held.items()}
    return changed


def applying(schemas: Iterable[Any], root: Schema, through: Iterable[str] = _ABOUT_THE_SAME_VALUE) -> list[Schema]:
    """These schemas, and all that they reach by `$ref` and `through`. References must lead into the root's `$defs`."""
    found: dict[int, Schema] = {}
    pending = list(schemas)
    for schema in pending:
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            if "$ref" in schema:
                pending.append(root["$defs"][schema["$ref"].removeprefix(DEFS)])
            pending += subschemas(schema, through)
    return list(found.values())
