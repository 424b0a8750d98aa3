"""Tools that the fleet file defines as an HTTP request."""

import json
from collections.abc import Iterator
from typing import Any

from apps.agents.tools.base import Blocking, Call, Offer, Tool, ToolError, effects, fleet_tools
from apps.core.text import as_text, clip
from apps.privacy import secrets
from apps.runs.lease import Lease
from apps.runs.states import Fault, Origin
from apps.web import http, url_fields


class HttpTool(Tool):
    kind = "http"
    origin = Origin.SERVICE

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        for name, spec in fleet_tools(lease.run).items():
            if spec.http:
                config = spec.http.model_dump() | effects(spec, read_only=spec.http.method == "GET")
                config["timeout"] = spec.timeout.total_seconds()
                named = url_fields.named_in(url_fields.split(spec.http.url).path)
                config["path_fields"] = [
                    field for field in named if field in spec.compiled_schema.get("properties", {})
                ]
                yield Offer.translated(cls.kind, name, spec.description, spec.compiled_schema, config)

    @property
    def read_only(self) -> bool:
        return self.offer.config.get("read_only", self.offer.config["method"] == "GET")

    @property
    def idempotent(self) -> bool:
        return self.offer.config["idempotent"]

    def begin(self, call: Call) -> Blocking:
        return Blocking(lambda: self._send(call))

    def _send(self, call: Call) -> Any:
        name, config, rest = self.offer.name, self.offer.config, dict(call.input)
        segments = {field: rest.pop(field, None) for field in config.get("path_fields", [])}
        try:
            url = url_fields.fill(config["url"], {field: _for_path(value) for field, value in segments.items()})
        except url_fields.BadSegment as error:
            raise ToolError(str(error), Fault.BAD_CALL) from None
        if config["method"] == "GET":
            data: dict[str, Any] = {"params": {field: _for_query(value) for field, value in rest.items()}}
        else:
            data = {"json": rest}
        try:
            headers = {header: call.secrets.expand(value) for header, value in config["headers"].items()}
            response = http.request(
                config["method"],
                call.secrets.expand(url),
                headers={"Idempotency-Key": call.effect_key, **headers},
                timeout=config["timeout"],
                **data,
            )
        except (http.HttpFailure, secrets.MissingSecret) as error:
            raise ToolError(f"{name} failed: {error}", brief=str(error)) from error
        if not response.ok:
            body = clip(secrets.mask(response.text), 2000)  # masked first, or the cut could leave half a secret
            raise ToolError(f"{name} answered HTTP {response.status}: {body}", brief=f"HTTP {response.status}")
        try:
            return json.loads(response.text)
        except (ValueError, RecursionError):
            return response.text or f"HTTP {response.status}, with no body."


def _for_query(value: Any) -> str | list[str]:
    return [as_text(item) for item in value] if isinstance(value, list) else as_text(value)


def _for_path(value: Any) -> str:
    return "" if value is None else as_text(value)
