"""Tools that are one HTTP request."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import httpx2

from apps.agents.tools.base import Call, Offer, ToolError, effects, fleet_tools
from apps.agents.tools.paging import NEXT_PAGE, Pages
from apps.agents.tools.service import Reply, ServiceTool
from apps.core.text import as_text, clip
from apps.fleets.spec import ToolSpec
from apps.privacy.secrets import MissingSecret, Secrets, mask
from apps.runs.lease import Lease
from apps.runs.states import Fault
from apps.web import http, oauth, url_fields


@dataclass(frozen=True)
class Request:
    """What an input makes of a request. The fleet file's headers are added to it."""

    url: str = field(repr=False)
    params: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    json: Any = None
    content: str | None = None


class RequestTool(ServiceTool):
    """Its config has `method`, `headers`, `oauth` and `timeout`."""

    @property
    def query_fields(self) -> Collection[str]:
        raise NotImplementedError

    def request_for(self, input: dict[str, Any], secrets: Secrets) -> Request:
        raise NotImplementedError

    def validate(self, call: Call) -> None:
        super().validate(replace(call, input=self._split(call.input)[0]))

    def send(self, input: dict[str, Any], secrets: Secrets, effect_key: str) -> Reply:
        name, (input, next_page) = self.offer.name, self._split(input)
        try:
            request = self.request_for(input, secrets)
            pages = Pages(name, input, request.url)
            if next_page:
                request = replace(request, url=pages.address(next_page), params={})
            response = self._exchange(request, secrets, effect_key)
        except url_fields.BadSegment as error:
            raise ToolError(str(error), Fault.BAD_CALL) from None
        except httpx2.InvalidURL:  # its message may quote a secret
            raise ToolError(f"{name} failed: not a valid web address", brief="not a valid web address") from None
        except (http.HttpFailure, MissingSecret) as error:
            raise ToolError(f"{name} failed: {error}", brief=str(error)) from error
        if not response.ok:
            body = clip(mask(response.text), 2000)  # masked first, or the cut could leave half a secret
            raise ToolError(f"{name} answered HTTP {response.status}: {body}", brief=f"HTTP {response.status}")
        fields = () if next_page else self.query_fields
        return Reply(_value(response), pages.note(response, fields, may_follow=self._takes_next_page))

    def _exchange(self, request: Request, secrets: Secrets, effect_key: str) -> http.Response:
        config = self.offer.config
        own_headers = {header: secrets.expand(value) for header, value in config["headers"].items()}
        return oauth.request(
            config["method"],
            request.url,
            config.get("oauth"),
            secrets,
            headers={**request.headers, "Idempotency-Key": effect_key, **own_headers},
            timeout=config["timeout"],
            params=request.params,
            json=request.json,
            content=request.content,
        )

    @property
    def _takes_next_page(self) -> bool:
        return self.read_only and NEXT_PAGE not in self.schema.get("properties", {})

    def _split(self, input: Any) -> tuple[Any, Any]:
        """The tool's own fields, and the page that is asked for."""
        if self._takes_next_page and isinstance(input, dict):
            return {name: value for name, value in input.items() if name != NEXT_PAGE}, input.get(NEXT_PAGE)
        return input, None


class HttpTool(RequestTool):
    kind = "http"

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        return (cls.offer_for(name, spec) for name, spec in fleet_tools(lease.run).items() if spec.http)

    @classmethod
    def offer_for(cls, name: str, spec: ToolSpec) -> Offer:
        assert spec.http
        named = url_fields.named_in(url_fields.split(spec.http.url).path)
        config = spec.http.model_dump() | effects(spec, read_only=spec.http.method == "GET")
        config["timeout"] = spec.timeout.total_seconds()
        config["path_fields"] = [field for field in named if field in spec.compiled_schema.get("properties", {})]
        return Offer.translated(cls.kind, name, spec.description, spec.compiled_schema, config)

    @property
    def read_only(self) -> bool:
        return self.offer.config.get("read_only", self.offer.config["method"] == "GET")

    @property
    def query_fields(self) -> Collection[str]:
        if self.offer.config["method"] != "GET":
            return ()
        return self.schema.get("properties", {}).keys() - self.offer.config.get("path_fields", [])

    def request_for(self, input: dict[str, Any], secrets: Secrets) -> Request:
        config, rest = self.offer.config, dict(input)
        segments = {field: for_path(rest.pop(field, None)) for field in config.get("path_fields", [])}
        url = secrets.expand(url_fields.fill(config["url"], segments))
        if config["method"] == "GET":
            return Request(url, params={field: _for_query(value) for field, value in rest.items()})
        return Request(url, json=rest)


def for_path(value: Any) -> str:
    return "" if value is None else as_text(value)


def _for_query(value: Any) -> str | list[str]:
    return [as_text(item) for item in value] if isinstance(value, list) else as_text(value)


def _value(response: http.Response) -> Any:
    try:
        return json.loads(response.text)
    except (ValueError, RecursionError):
        return response.text or f"HTTP {response.status}, with no body."
