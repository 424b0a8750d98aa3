"""Rewrites a JSON Schema of any draft as draft 2020-12. An MCP server's may be valid in none."""

import re
from typing import Any

from jsonschema import Draft4Validator, Draft6Validator, Draft7Validator, Draft201909Validator, Draft202012Validator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from apps.agents.schemas.structure import ANNOTATIONS, DEFS, HOLD_A_LIST, HOLD_A_MAP, HOLD_ONE, Schema, with_subschemas

_IGNORE_WHAT_IS_BESIDE_A_REF = (Draft7Validator, Draft6Validator, Draft4Validator)
_DIALECTS = (Draft202012Validator, Draft201909Validator, *_IGNORE_WHAT_IS_BESIDE_A_REF)
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
# References are resolved here, so nothing that serves to find their targets is needed afterwards.
_LANDMARKS = ("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$defs", "definitions")
_STRUCTURED = ("type", "required", "dependentRequired", "enum", "const", "default", "examples")


class Upgrade:
    """`schema` says in draft 2020-12 what the original says. All its references lead into its `$defs`.

    What no draft allows is left out, as is a reference that leads nowhere. The upgrade is then not faithful.
    """

    def __init__(self, original: Schema) -> None:
        candidates = _possible_dialects(original)
        fitting = next((dialect for dialect in candidates if _is_valid(original, dialect)), None)
        self.is_faithful = fitting is not None
        self._dialect = fitting or candidates[0]
        self.draft: str = self._dialect.META_SCHEMA["$schema"]
        self._specification = specification_with(self.draft)
        self._names: dict[int, str] = {}
        self._targets: list[tuple[str, Any, Any]] = []
        resolver = self._enter(original, Registry().with_resource("", self._resource(original)).resolver())
        self.schema: Schema = self._rewrite(original, resolver)
        # The list grows meanwhile, by the references that the targets hold.
        if definitions := {name: self._rewrite(target, resolver) for name, target, resolver in self._targets}:
            self.schema["$defs"] = definitions

    def _rewrite(self, schema: Any, resolver: Any) -> Any:
        if not isinstance(schema, dict):
            return schema if isinstance(schema, bool) else {}
        references = [schema[keyword] for keyword in _REFERENCES if keyword in schema]
        if references and self._dialect in _IGNORE_WHAT_IS_BESIDE_A_REF:
            schema = {keyword: value for keyword, value in schema.items() if keyword in ANNOTATIONS}
        current = _with_required(_with_dependencies(_with_tuples(_with_bounds(schema))))
        kept = _valid_part({keyword: value for keyword, value in current.items() if _is_kept(keyword, value)})
        rewritten = with_subschemas(kept, lambda part: self._rewrite(part, self._enter(part, resolver)))
        if references and (name := self._define(references[0], resolver)):
            rewritten["$ref"] = DEFS + name
        return rewritten

    def _resource(self, schema: Schema) -> Any:
        return self._specification.create_resource(schema)

    def _enter(self, schema: Any, resolver: Any) -> Any:
        try:
            return resolver.in_subresource(self._resource(schema))
        except (ValueError, TypeError, AttributeError):  # its id is no URI
            return resolver

    def _define(self, reference: Any, resolver: Any) -> str:
        try:
            target = resolver.lookup(reference)
        except (Unresolvable, ValueError, TypeError, AttributeError):
            self.is_faithful = False
            return ""
        if id(target.contents) not in self._names:
            name = re.sub(r"[^A-Za-z0-9_]", "", reference.rpartition("/")[2]) or "input"
            while name in self._names.values():
                name += "_"
            self._names[id(target.contents)] = name
            self._targets.append((name, target.contents, target.resolver))
        return self._names[id(target.contents)]


def _possible_dialects(schema: Schema) -> list[Any]:
    """The draft that it names, or else all of them, newest first."""
    address = _without_scheme(schema.get("$schema"))
    named = [dialect for dialect in _DIALECTS if _without_scheme(dialect.META_SCHEMA["$schema"]) == address]
    return named or [*_DIALECTS]


def _is_valid(schema: Schema, dialect: Any = Draft202012Validator) -> bool:
    try:
        return dialect(dialect.META_SCHEMA).is_valid(schema)
    except RecursionError:
        return False


def _without_scheme(address: object) -> str:
    return str(address).partition("://")[2].removesuffix("#")


def _is_kept(keyword: str, value: Any) -> bool:
    if keyword in _LANDMARKS or keyword in _REFERENCES:
        return False
    if keyword in HOLD_ONE:
        return isinstance(value, dict | bool)
    if keyword in HOLD_A_LIST:
        return isinstance(value, list) and bool(value)
    if keyword in HOLD_A_MAP:
        return isinstance(value, dict)
    # Others, such as OpenAPI's `discriminator`, hold names and references that would no longer be right.
    return keyword in _STRUCTURED or not isinstance(value, dict | list)


def _valid_part(schema: Schema) -> Schema:
    shallow = with_subschemas(schema, lambda _: True)
    if _is_valid(shallow):
        return schema
    return {keyword: value for keyword, value in schema.items() if _is_valid({keyword: shallow[keyword]})}


def _with_bounds(schema: Schema) -> Schema:
    """Draft 4 has `exclusiveMinimum: true` beside `minimum`."""
    schema = dict(schema)
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(exclusive) is True and bound in schema:
            schema[exclusive] = schema.pop(bound)
    return schema


def _with_tuples(schema: Schema) -> Schema:
    if not isinstance(schema.get("items"), list):
        return {keyword: value for keyword, value in schema.items() if keyword != "additionalItems"}
    renamed = {"items": "prefixItems", "additionalItems": "items"}
    return {renamed.get(keyword, keyword): value for keyword, value in schema.items()}


def _with_dependencies(schema: Schema) -> Schema:
    if not isinstance(dependencies := schema.get("dependencies"), dict):
        return schema
    fields = {name: needed for name, needed in dependencies.items() if isinstance(needed, list)}
    schemas = {name: needed for name, needed in dependencies.items() if name not in fields}
    split = {"dependentRequired": fields, "dependentSchemas": schemas}
    return {keyword: value for keyword, value in split.items() if value} | schema


def _with_required(schema: Schema) -> Schema:
    """Draft 3 has `required: true` on the field itself, and servers still write that."""
    fields, listed = schema.get("properties"), schema.get("required")
    required = [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
    if isinstance(fields, dict):
        required += [
            name for name, field in fields.items() if isinstance(field, dict) and field.get("required") is True
        ]
    return schema | {"required": list(dict.fromkeys(required))} if required else schema
