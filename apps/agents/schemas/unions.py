"""Makes one plain object of a schema that has a union or a `$ref` at its top, which the Messages API refuses."""

import json
import re
from collections.abc import Iterable
from typing import Any

from apps.agents.schemas.structure import ANNOTATIONS, DEFS, UNIONS, Schema, applying, subschemas

_CHOICES = ("anyOf", "oneOf")
_MERGED = ("type", "properties", "required", "$ref", "$defs", *UNIONS)
_ALSO = "The input must also fit this JSON Schema: {rule}"


def flattened(schema: Schema) -> Schema:
    """It shows the fields of every branch. The rules that no longer have a place go into its description."""
    if not schema.keys() & {"$ref", *UNIONS}:
        return schema | {"type": "object"}
    certain = _certain(schema, schema)
    flat: Schema = {"type": "object", "properties": _fields(applying([schema], schema, UNIONS), "anyOf")}
    flat["properties"] |= _fields(certain, "allOf")
    if required := _required(certain, schema):
        flat["required"] = required
    rules = []
    for part in certain:
        rules += [{keyword: part[keyword]} for keyword in _CHOICES if keyword in part]
        rest = {keyword: value for keyword, value in part.items() if keyword not in (*_MERGED, *ANNOTATIONS)}
        if any(flat.get(keyword, value) != value for keyword, value in rest.items()):
            rules.append(rest)
        else:
            flat |= rest
    sentences = [part["description"] for part in certain if part.get("description")]
    sentences += [_ALSO.format(rule=json.dumps(rule, ensure_ascii=False, separators=(",", ":"))) for rule in rules]
    if sentences:
        flat["description"] = "\n".join(sentences)
    return _with_definitions(flat, schema.get("$defs", {}))


def _certain(schema: Any, root: Schema) -> list[Schema]:
    """The parts that hold whichever branch is taken."""
    return applying([schema], root, ["allOf"])


def _fields(parts: list[Schema], union: str) -> Schema:
    versions: dict[str, dict[str, Any]] = {}
    for part in parts:
        for name, field in part.get("properties", {}).items():
            versions.setdefault(name, {})[json.dumps(field)] = field  # by its text, since Python holds 1 equal to True
    return {name: _joined(list(fields.values()), union) for name, fields in versions.items()}


def _joined(fields: list[Any], union: str) -> Any:
    return fields[0] if len(fields) == 1 else {union: fields}


def _required(certain: list[Schema], root: Schema) -> list[str]:
    required = _required_by(certain)
    for part in certain:
        for keyword in _CHOICES:
            branches = [_required_by(_certain(branch, root)) for branch in subschemas(part, [keyword])]
            required += [name for names in branches for name in names if all(name in other for other in branches)]
    return list(dict.fromkeys(required))


def _required_by(parts: Iterable[Schema]) -> list[str]:
    return [name for part in parts for name in part.get("required", [])]


def _with_definitions(flat: Schema, definitions: Schema) -> Schema:
    """Only those that are still referred to, also from the description: each is paid for in every request."""
    used: Schema = {}
    pending = [flat]
    for schema in pending:
        for name in re.findall(re.escape(DEFS) + r"(\w+)", json.dumps(schema)):
            if name in definitions and name not in used:
                used[name] = definitions[name]
                pending.append(definitions[name])
    return flat | {"$defs": used} if used else flat
