"""What the Messages API refuses in a JSON Schema. It shares no code with the translation, which it is to check."""

import functools
import json
import re
from graphlib import CycleError, TopologicalSorter

from jsonschema import Draft202012Validator
from referencing.jsonschema import DRAFT202012

NOT_IN_STRICT_SCHEMAS = {
    *("oneOf", "not", "minLength", "maxLength", "maxItems", "uniqueItems", "contains"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
META_SCHEMA = Draft202012Validator(Draft202012Validator.META_SCHEMA)


def parts_of(schema):
    if isinstance(schema, dict):
        yield schema
        for part in DRAFT202012.subresources_of(schema):
            yield from parts_of(part)


def tool_schema_objection(schema):
    return _tool_schema_objection(json.dumps(schema))


@functools.lru_cache(maxsize=4096)  # every turn of a run sends the same tools
def _tool_schema_objection(text):
    schema = json.loads(text)
    if objection := _invalid(schema):
        return objection
    if schema.get("type") != "object":
        return "the type at the top must be object"
    if schema.keys() & {"oneOf", "anyOf", "allOf", "$ref"}:
        return "oneOf, anyOf, allOf and $ref are not supported at the top"
    for key in (key for part in parts_of(schema) for key in part.get("properties", {})):
        if not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key):
            return f"the property key {key!r} should match ^[a-zA-Z0-9_.-]{{1,64}}$"
    return ""


def strict_schema_objection(schema):
    """For `output_config.format`, and for a tool with `strict`."""
    if objection := _invalid(schema):
        return objection
    for part in parts_of(schema):
        if unsupported := sorted(part.keys() & NOT_IN_STRICT_SCHEMAS):
            return f"{unsupported[0]} is not supported"
        if "object" in part.get("type", ()) and part.get("additionalProperties") is not False:
            return "an object needs additionalProperties: false"
        if "anyOf" in part and "type" in part:
            return "anyOf is not supported beside type"
        if part.get("minItems", 0) > 1:
            return "minItems can only be 0 or 1"
        if re.search(r"\(\?<?[=!]", part.get("pattern", "")):
            return "lookaround is not supported in a pattern"
        if not part.get("$ref", "#").startswith("#"):
            return "an external $ref is not supported"
    return "a recursive schema is not supported" if _is_recursive(schema) else ""


def strict_size_objection(schemas):
    """The limits that all strict schemas of a request share."""
    fields = [
        (field, name in part.get("required", ()))
        for schema in schemas
        for part in parts_of(schema)
        for name, field in part.get("properties", {}).items()
        if isinstance(field, dict)
    ]
    if sum(not required for _, required in fields) > 24:
        return "more than 24 optional parameters in strict schemas"
    if sum("anyOf" in field or isinstance(field.get("type"), list) for field, _ in fields) > 16:
        return "more than 16 parameters with unions in strict schemas"
    return ""


def _invalid(schema):
    try:
        error = next(META_SCHEMA.iter_errors(schema), None)
    except RecursionError:  # too deep for the validator, which says nothing about the service
        return ""
    return f"it must match JSON Schema draft 2020-12: {error.message}" if error else ""


def _is_recursive(schema):
    targets = {
        f"#/{place}/{name}": part for place in ("$defs", "definitions") for name, part in schema.get(place, {}).items()
    }
    references = {
        address: {part["$ref"] for part in parts_of(target) if "$ref" in part}
        for address, target in (targets | {"#": schema}).items()
    }
    try:
        TopologicalSorter(references).prepare()
    except CycleError:
        return True
    return False
