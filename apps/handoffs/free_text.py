"""Where a contract lets free text through, and whether a payload holds any.

Enums, numbers, booleans and dates cannot carry an instruction. Every other string can, whatever its pattern or format,
and so can the name of a field that the schema does not list.
"""

import re
from collections.abc import Iterator
from typing import Any

from apps.validation.schemas import field_name

Schema = dict[str, Any]
Path = tuple[str, ...]

_ANY_NAME = "*"
_DATE = re.compile(r"\d{4}-\d\d-\d\d([Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]|[+-]\d\d:\d\d)?)?", re.ASCII)


def fields(schema: Schema) -> list[str]:
    """The fields that can carry free text, such as `findings[].summary`. A `*` stands for fields of any name."""
    paths = _open_paths(schema, schema, (), frozenset())
    return list(dict.fromkeys(field_name(path).replace(".[]", "[]") for path in paths))


def is_in(payload: Any, schema: Schema) -> bool:
    """It goes by the values themselves, so it holds also for a payload that breaks the schema."""
    return _is_free(payload, [schema], schema)


def _is_free(value: Any, schemas: list[Any], root: Schema) -> bool:
    if not isinstance(value, str | list | dict) or not value:
        return False
    parts = _with_their_parts(schemas, root)
    if any(value == part.get("const") or value in part.get("enum", ()) for part in parts):
        return False
    if isinstance(value, str):
        return not (any(part.get("format") in ("date", "date-time") for part in parts) and _DATE.fullmatch(value))
    if isinstance(value, list):
        of_items = [schema for part in parts for schema in _item_schemas(part)]
        return any(_is_free(item, of_items, root) for item in value)
    for name, item in value.items():
        listed = [part["properties"][name] for part in parts if name in part.get("properties", ())]
        if not listed and _is_free(name, [part.get("propertyNames") for part in parts], root):
            return True
        if _is_free(item, listed or [part.get("additionalProperties") for part in parts], root):
            return True
    return False


def _with_their_parts(schemas: list[Any], root: Schema) -> list[Schema]:
    found: dict[int, Schema] = {}
    waiting = list(schemas)
    while waiting:
        if isinstance(schema := waiting.pop(), dict) and id(schema) not in found:
            found[id(schema)] = schema
            waiting += [*_required_parts(schema, root), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    return list(found.values())


def _required_parts(schema: Schema, root: Schema) -> list[Any]:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    parts = list(schema.get("allOf", ()))
    if "$ref" in schema:
        try:
            resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
            parts.append(resolver.lookup(schema["$ref"]).contents)
        except Unresolvable:
            parts.append(True)
    return parts


def _item_schemas(schema: Schema) -> list[Any]:
    items = schema.get("items", True)
    rest = [*items, schema.get("additionalItems", True)] if isinstance(items, list) else [items]
    return [*schema.get("prefixItems", ()), *rest]


def _open_paths(schema: Any, root: Schema, path: Path, above: frozenset[int]) -> list[Path]:
    if not isinstance(schema, dict):
        return [path] if schema else []
    if "enum" in schema or "const" in schema or id(schema) in above:
        return []
    above |= {id(schema)}
    # A value must fit each of these, so one that is closed closes it.
    demands = [_open_paths(part, root, path, above) for part in _required_parts(schema, root)]
    for branches in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
        demands.append([found for branch in branches for found in _open_paths(branch, root, path, above)])
    if "type" in schema or "properties" in schema or not demands:
        demands.append(list(_own_paths(schema, root, path, above)))
    return [found for paths in demands for found in paths] if all(demands) else []


def _own_paths(schema: Schema, root: Schema, path: Path, above: frozenset[int]) -> Iterator[Path]:
    kinds = schema.get("type", "string")  # without a type, text fits too
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if "string" in kinds and (schema.get("format") != "date" or "type" not in schema):
        yield path
    if "array" in kinds:
        for items in _item_schemas(schema):
            yield from _open_paths(items, root, (*path, "[]"), above)
    if "object" in kinds:
        for name, part in schema.get("properties", {}).items():
            yield from _open_paths(part, root, (*path, name), above)
        if schema.get("additionalProperties", True) is not False or schema.get("patternProperties"):
            yield (*path, _ANY_NAME)
