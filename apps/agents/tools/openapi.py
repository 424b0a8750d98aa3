"""The operations of an OpenAPI document. A run keeps all that a call needs, and never reads the document again."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import httpx2

from apps.agents.openapi import loading
from apps.agents.openapi.operations import BODY, FORM, DocumentFailure, Operation
from apps.agents.tools.base import ToolError, effects
from apps.agents.tools.http import Request, RequestTool, for_path
from apps.agents.tools.listing import Listed, ListedTool, ListingFailure
from apps.core.text import as_text, did_you_mean
from apps.fleets.spec import ToolSpec
from apps.privacy.secrets import Secrets
from apps.web import url_fields

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


class OpenApiTool(ListedTool, RequestTool):
    kind = "openapi"
    lister = "OpenAPI document"

    @classmethod
    def listing(cls, spec: ToolSpec, secrets: Secrets, timeout: float) -> list[Listed]:
        assert spec.openapi
        try:
            found = {each.name: each for each in loading.operations(spec.openapi, secrets, timeout=timeout)}
        except DocumentFailure as failure:
            raise ListingFailure(str(failure)) from failure
        picked = spec.openapi.operations or [name for name, operation in found.items() if not operation.problem]
        if not picked:
            raise ListingFailure("it has no operation that can be called")
        return [_listed(found[name], spec) if name in found else _missing(name, found) for name in picked]

    @cached_property
    def operation(self) -> Operation:
        return Operation(**self.offer.config["operation"])

    @property
    def query_fields(self) -> Collection[str]:
        return [parameter["name"] for parameter in self._parameters("query")]

    def request_for(self, input: dict[str, Any], secrets: Secrets) -> Request:
        operation = self.operation
        given = {name: value for name, value in input.items() if value is not None}
        segments = {each["name"]: _joined(given.get(each["name"]), each) for each in self._parameters("path")}
        headers = {
            each["name"]: _joined(given[each["name"]], each)
            for each in self._parameters("header")
            if each["name"] in given
        }
        params: dict[str, list[str]] = {}
        for each in (each for each in self._parameters("query") if each["name"] in given):
            for name, value in _in_a_query(given[each["name"]], each):
                params.setdefault(name, []).append(value)
        request = Request(self._server(secrets) + url_fields.fill(operation.path, segments), params, headers)
        if (body := self._body(input)) is None:
            return request
        content = urlencode(list(_bracketed(body))) if operation.media_type == FORM else json.dumps(body)
        return replace(request, headers=headers | {"Content-Type": operation.media_type}, content=content)

    def _parameters(self, place: str) -> list[dict[str, Any]]:
        return [parameter for parameter in self.operation.parameters if parameter["place"] == place]

    def _server(self, secrets: Secrets) -> str:
        """Only what the fleet file says is searched for secrets: a document could name any."""
        config = self.offer.config
        if config["server"]:
            return secrets.expand(config["server"]).rstrip("/")
        if variable := re.search(r"(?<!\$)\{[^}]+\}", self.operation.server):
            raise ToolError(f"The document gives no default for {variable[0]} in its server. Set the tool's `server`.")
        server = httpx2.URL(secrets.expand(config["url"]).strip()).join(self.operation.server or "/")
        return str(server.copy_with(query=None, fragment=None)).rstrip("/")

    def _body(self, input: dict[str, Any]) -> Any:
        operation = self.operation
        if not operation.media_type:
            return None
        if operation.body_fields is None:
            return input.get(BODY)
        # A hook may have set a field that the document does not have.
        parameters = {parameter["name"] for parameter in operation.parameters}
        return {name: value for name, value in input.items() if name not in parameters}


def _listed(operation: Operation, spec: ToolSpec) -> Listed:
    assert spec.openapi
    config = spec.openapi.model_dump(exclude={"operations"}) | effects(spec, read_only=operation.only_reads)
    config |= {"method": operation.method, "timeout": spec.timeout.total_seconds()}
    config["operation"] = asdict(replace(operation, summary="", description="", schema=None))
    words = [operation.summary, operation.description, f"{operation.method} {operation.path}"]
    description = "\n\n".join(dict.fromkeys(filter(None, words)))
    return Listed(operation.name, description, operation.schema, config, operation.problem)


def _missing(name: str, found: Collection[str]) -> Listed:
    return Listed(name, problem=f"the document has no such operation.{did_you_mean(name, found)}".rstrip(".?"))


def _joined(value: Any, parameter: dict[str, Any]) -> str:
    """A list or a mapping as one text."""
    if parameter["style"] == "json":
        return json.dumps(value)
    if isinstance(value, dict):
        between = "=" if parameter["explode"] else ","
        value = [f"{name}{between}{as_text(item)}" for name, item in value.items()]
    if isinstance(value, list):
        return _SEPARATORS.get(parameter["style"], ",").join(map(as_text, value))
    return for_path(value)


def _in_a_query(value: Any, parameter: dict[str, Any]) -> Iterator[tuple[str, str]]:
    name, is_spread = parameter["name"], parameter["explode"] and parameter["style"] != "json"
    if parameter["style"] == "deepObject":
        yield from _bracketed(value, name)
    elif is_spread and isinstance(value, dict):
        yield from _bracketed(value)
    elif is_spread and isinstance(value, list):
        yield from ((name, as_text(item)) for item in value)
    else:
        yield name, _joined(value, parameter)


def _bracketed(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """As forms nest: `address[city]=Bern`. The name of a list of plain values is repeated."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _bracketed(item, f"{name}[{key}]" if name else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _bracketed(item, f"{name}[{index}]" if "[" in name or isinstance(item, dict) else name)
    elif value is not None:
        yield name, as_text(value)
