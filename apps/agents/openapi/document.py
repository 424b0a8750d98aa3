"""Reads an OpenAPI 3.0 or 3.1 document. It runs in a child process, and fetches nothing that a `$ref` names.

Few real documents are valid throughout, so each operation is read by itself, and a flaw costs only that one.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

import yaml
from openapi_pydantic import Parameter, RequestBody, Server
from pydantic import BaseModel, ValidationError
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from yaml.reader import Reader

from apps.agents.openapi.operations import BODY, FORM, DocumentFailure, Operation
from apps.agents.schemas.drafts import Upgrade
from apps.agents.schemas.structure import Schema, applying, every_part

Model = TypeVar("Model", bound=BaseModel)

MAX_SCHEMA_CHARACTERS = 100_000

_METHODS = ("get", "head", "post", "put", "patch", "delete")
_JSON = re.compile(r"application/(.+\+)?json|text/json")
# The standard leaves the first three to other parts of a document, and the others are not a model's to choose.
_OWN_HEADERS = ("accept", "content-type", "authorization", "host", "content-length", "idempotency-key")
_NO_PLAIN_OBJECT = {"anyOf", "oneOf", "not", "if", "patternProperties", "enum", "const"}
_NOT_A_DOCUMENT = {  # by how it begins
    "<(!doctype|html|!--)": "it is a web page. Give the address of the document, such as …/openapi.json",
    "```": "it begins with a Markdown code fence. Remove the lines with ```",
    r"//|/\*": "it begins with a comment, which JSON does not allow",
    "$": "it is empty",
}


class _Flaw(Exception):
    pass


class _Yaml(yaml.CSafeLoader):
    """As YAML 1.2 reads it, which OpenAPI asks for: `NO`, `on`, `12:30` and dates are text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


for _tag, _pattern in {
    "bool": "true|True|TRUE|false|False|FALSE",
    "null": "~|null|Null|NULL|",
    "int": "-?(0|[1-9][0-9]*)",
    "float": r"-?[0-9]+(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)",
    "merge": "<<",
}.items():
    _Yaml.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def read(text: str, wanted: Collection[str] | None, own_headers: Collection[str]) -> list[Operation]:
    """Every operation. Those that are `wanted`, or all for None, have a schema, without the fleet's `own_headers`."""
    document = _Document(_parsed(text), {*_OWN_HEADERS, *map(str.lower, own_headers)})
    return list(document.operations(wanted))


def _parsed(text: str) -> dict[str, Any]:
    for beginning, reason in _NOT_A_DOCUMENT.items():
        if re.match(rf"\s*(?:{beginning})", text, re.IGNORECASE):
            raise DocumentFailure(reason)
    try:
        if text.lstrip().startswith("{"):
            root = json.loads(text, strict=False)  # descriptions hold raw tabs and line breaks
        else:
            text = Reader.NON_PRINTABLE.sub(" ", text)  # YAML forbids them, and pasted descriptions hold them
            root = json.loads(json.dumps(yaml.load(text, _Yaml), default=str))  # a key such as 200 becomes text
    except json.JSONDecodeError as error:
        raise DocumentFailure(f"line {error.lineno} is not valid JSON ({error.msg})") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DocumentFailure(f"line {line} is not valid YAML ({_unseen_cause(text, line) or error.problem})") from None
    except (ValueError, TypeError, RecursionError, yaml.YAMLError):
        root = None
    if isinstance(root, dict) and "swagger" in root:
        raise DocumentFailure("it is Swagger 2. Convert it to OpenAPI 3")
    if not isinstance(root, dict) or not str(root.get("openapi")).startswith("3"):
        raise DocumentFailure("it is not an OpenAPI 3 document in JSON or YAML")
    return root


def _unseen_cause(text: str, line: int) -> str:
    """The parser often stumbles only on the next line."""
    for number, written in list(enumerate(text.splitlines(), 1))[max(line - 2, 0) : line]:
        if re.match(r" *\t", written):
            return f"line {number} is indented with a tab"
        if re.match(r" *\xa0|[^:]*:\xa0", written):
            return f"line {number} has a no-break space in place of a space"
    return ""


class _Document:
    def __init__(self, root: dict[str, Any], own_headers: set[str]) -> None:
        self.root, self.own_headers = root, own_headers
        self.resolver = Registry().with_resource("", Resource.opaque(root)).resolver()

    def operations(self, wanted: Collection[str] | None) -> Iterator[Operation]:
        taken: set[str] = set()
        for path, item in self._paths():
            for method in (method for method in _METHODS if isinstance(item.get(method), dict)):
                described = item[method]
                name = str(described.get("operationId") or "")
                if not name or name in taken:
                    name = "_".join([method, *re.findall(r"[A-Za-z0-9]+", path)])
                while name in taken:
                    name += "_"
                taken.add(name)
                summary, description = (str(described.get(key) or "") for key in ("summary", "description"))
                operation = Operation(name, method.upper(), path, summary, description)
                try:
                    self._describe(operation, item, described, with_schema=wanted is None or name in wanted)
                except _Flaw as flaw:
                    operation.problem = str(flaw)
                except (TypeError, AttributeError, RecursionError):
                    operation.problem = "its description is not valid OpenAPI"
                yield operation

    def _paths(self) -> Iterator[tuple[str, dict[str, Any]]]:
        paths = self.root.get("paths")
        for path, item in paths.items() if isinstance(paths, dict) else []:
            try:
                if path.startswith("/"):
                    yield path, self._resolved(item)
            except _Flaw:
                continue

    def _describe(self, operation: Operation, item: Any, described: Any, *, with_schema: bool) -> None:
        if servers := described.get("servers") or item.get("servers") or self.root.get("servers"):
            operation.server = _address(servers[0])
        fields: dict[str, Any] = {}
        required: list[str] = []
        for parameter, schema in self._parameters(item, described, operation.path):
            place = parameter.param_in.value
            style = "json" if parameter.content else parameter.style or ("form" if place == "query" else "simple")
            explode = style == "form" if parameter.explode is None else parameter.explode
            operation.parameters.append({"name": parameter.name, "place": place, "style": style, "explode": explode})
            fields[parameter.name] = schema | ({"description": parameter.description} if parameter.description else {})
            if parameter.required or place == "path":
                required.append(parameter.name)
        if "requestBody" in described and not operation.only_reads:
            fields |= self._body(operation, self._resolved(described["requestBody"]))
        if with_schema:
            operation.schema = self._input(operation, fields, required)

    def _parameters(self, item: Any, described: Any, path: str) -> Iterator[tuple[Parameter, Schema]]:
        """An operation's own replace those of its path. Documents also forget to list those that a path names."""
        named = [{"name": name, "in": "path", "schema": {"type": "string"}} for name in re.findall(r"\{(.+?)\}", path)]
        listed = map(self._resolved, [*named, *(item.get("parameters") or []), *(described.get("parameters") or [])])
        for raw in {(raw.get("name"), raw.get("in")): raw for raw in listed}.values():
            parameter = _typed(Parameter, _without_schemas(raw))
            if parameter.param_in == "cookie":
                if parameter.required and "cookie" not in self.own_headers:
                    raise _Flaw(f"it needs the cookie {parameter.name}")
            elif parameter.param_in != "header" or parameter.name.lower() not in self.own_headers:
                holder = next(iter(raw["content"].values())) if parameter.content else raw
                yield parameter, holder.get("schema") or {}

    def _body(self, operation: Operation, raw: dict[str, Any]) -> dict[str, Schema]:
        body = _typed(RequestBody, _without_schemas(raw))
        types = {name.partition(";")[0].strip().lower(): name for name in body.content}
        usable = [*filter(_JSON.fullmatch, types), *(name for name in (FORM, "*/*") if name in types)]
        if not usable:
            if types:
                raise _Flaw(f"its body is {next(iter(types))}, and only JSON and forms can be sent")
            return {}
        operation.media_type = "application/json" if "*" in usable[0] else usable[0]
        operation.body_is_required = body.required
        if any(parameter["name"] == BODY for parameter in operation.parameters):
            raise _Flaw(f"it has both a body and a parameter named {BODY}")
        return {BODY: (raw["content"][types[usable[0]]] or {}).get("schema") or {}}

    def _input(self, operation: Operation, fields: dict[str, Any], required: list[str]) -> Schema:
        targets: Schema = {key: self.root[key] for key in ("components", "paths", "definitions") if key in self.root}
        schema = Upgrade({"type": "object", "properties": fields, **targets}).schema
        for part in list(every_part(schema)):
            _drop_what_the_server_sets(part, schema)
        for part in list(every_part(schema)):
            _allow_null(part)
        if operation.media_type:
            required = required + _spread_body(operation, schema)
        schema |= {"required": list(dict.fromkeys(required)), "additionalProperties": False}
        schema = Upgrade(schema).schema  # without the definitions that nothing refers to any more
        if len(json.dumps(schema)) > MAX_SCHEMA_CHARACTERS:
            raise _Flaw(f"its input takes more than {MAX_SCHEMA_CHARACTERS:,} characters to describe")
        return schema

    def _resolved(self, part: Any) -> dict[str, Any]:
        followed = set()
        while isinstance(part, dict) and isinstance(reference := part.get("$ref"), str):
            if reference in followed:
                raise _Flaw(f"the $ref {reference} leads back to itself")
            followed.add(reference)
            try:
                part = self.resolver.lookup(reference).contents
            except (Unresolvable, ValueError, TypeError):
                raise _Flaw(f"the $ref {reference} is not a part of this document") from None
        if not isinstance(part, dict):
            raise _Flaw("its description is not valid OpenAPI")
        return part


def _typed(model: type[Model], raw: Any) -> Model:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, [model.__name__, *first["loc"]]))
        raise _Flaw(f"its description is not valid OpenAPI ({place}: {first['msg']})") from None


def _without_schemas(raw: dict[str, Any]) -> dict[str, Any]:
    """Schemas are read more leniently, and examples not at all."""
    kept = {key: value for key, value in raw.items() if key not in ("schema", "example", "examples")}
    return kept | ({"content": {name: {} for name in raw["content"]}} if "content" in raw else {})


def _address(raw: dict[str, Any]) -> str:
    """A variable without a default stays in it, so that no address is made up."""
    given = {name: each.get("default") for name, each in (raw.get("variables") or {}).items()}
    defaults = {name: {"default": str(value)} for name, value in given.items() if value is not None}
    server = _typed(Server, raw | {"variables": defaults})
    address = server.url
    for name, variable in (server.variables or {}).items():
        address = address.replace(f"{{{name}}}", variable.default)
    return address


def _drop_what_the_server_sets(schema: Schema, root: Schema) -> None:
    """A field that is `readOnly` may be required in replies, and must not be sent."""
    parts = applying([schema], root, ["allOf"])
    for name, field in [each for part in parts for each in part.get("properties", {}).items()]:
        if any(part.get("readOnly") is True for part in applying([field], root, ["allOf"])):
            for part in parts:
                part.get("properties", {}).pop(name, None)
                if name in part.get("required", []):
                    part["required"].remove(name)


def _allow_null(schema: Schema) -> None:
    """`nullable` of OpenAPI 3.0, as JSON Schema says it."""
    if schema.pop("nullable", False) is True:
        notes = {key: schema.pop(key) for key in ("description",) if key in schema}
        not_null = dict(schema)
        schema.clear()
        schema.update({"anyOf": [not_null, {"type": "null"}], **notes})


def _spread_body(operation: Operation, schema: Schema) -> list[str]:
    """Puts the fields of a plain body beside the parameters, and returns the fields that the body needs."""
    fields = schema["properties"]
    parts = applying([fields[BODY]], schema, ["allOf"])
    own = {name: field for part in parts for name, field in part.get("properties", {}).items()}
    is_open = any(part.keys() & _NO_PLAIN_OBJECT or part.get("additionalProperties", False) for part in parts)
    # A body may repeat the id in the path and mean another, as when something is renamed.
    if not own or is_open or own.keys() & (fields.keys() - {BODY}):
        return [BODY] if operation.body_is_required else []
    del fields[BODY]
    fields |= own
    operation.body_fields = list(own)
    return [name for part in parts for name in part.get("required", []) if name in own]
