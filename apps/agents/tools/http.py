"""Tools that the fleet file defines as an HTTP request."""

import json
from collections.abc import Iterator
from typing import Any

from apps.agents.tools.base import Blocking, Call, Offer, Tool, ToolError, fleet_tools
from apps.core.text import as_text, clip
from apps.privacy import secrets
from apps.runs.lease import Lease
from apps.runs.states import Origin
from apps.web import http


class HttpTool(Tool):
    kind = "http"
    origin = Origin.SERVICE

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        for name, spec in fleet_tools(lease.run).items():
            if spec.http:
                idempotent = spec.http.method == "GET" if spec.idempotent is None else spec.idempotent
                config = spec.http.model_dump() | {"idempotent": idempotent, "timeout": spec.timeout.total_seconds()}
                yield Offer.translated(cls.kind, name, spec.description, spec.compiled_schema, config)

    @property
    def idempotent(self) -> bool:
        return self.offer.config["idempotent"]

    def begin(self, call: Call) -> Blocking:
        return Blocking(lambda: self._send(call))

    def _send(self, call: Call) -> Any:
        name, config = self.offer.name, self.offer.config
        if config["method"] == "GET":
            data: dict[str, Any] = {"params": {field: _for_query(value) for field, value in call.input.items()}}
        else:
            data = {"json": call.input}
        try:
            headers = {header: call.secrets.expand(value) for header, value in config["headers"].items()}
            response = http.request(
                config["method"],
                call.secrets.expand(config["url"]),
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
