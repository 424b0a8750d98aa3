"""The collector that our own spans go to, as the standard OTEL_* variables describe it."""

import gzip
import json
import os
import ssl
from collections.abc import Iterable
from urllib.parse import unquote

from apps.core.db import release_connection
from apps.traces.models import Span

_RETRYABLE_STATUSES = (429, 502, 503, 504)


class NotExported(Exception):
    def __init__(self, reason: str, *, retryable: bool) -> None:
        super().__init__(reason)
        self.retryable = retryable


def url() -> str:
    """Nothing when no collector is configured."""
    if os.environ.get("OTEL_TRACES_EXPORTER") == "none" or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return ""
    base = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    return os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or (f"{base.rstrip('/')}/v1/traces" if base else "")


def send(spans: Iterable[Span]) -> None:
    """The operator chose this address, as they did the model's, so the rule against private ones does not apply."""
    import httpx2

    body, headers = _encode(spans)
    release_connection()
    try:
        certificate = _option("CERTIFICATE")
        response = httpx2.post(
            url(),
            content=body,
            headers=_pairs(_option("HEADERS")) | headers,
            timeout=min(float(_option("TIMEOUT") or 10_000) / 1000, 30),
            verify=ssl.create_default_context(cafile=certificate) if certificate else True,
        )
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, httpx2.LocalProtocolError, ValueError, OSError) as error:
        raise NotExported(
            f"an OTEL_EXPORTER_OTLP_* value is unusable ({type(error).__name__})", retryable=False
        ) from None
    except httpx2.HTTPError as error:
        raise NotExported(f"the collector cannot be reached ({type(error).__name__})", retryable=True) from None
    if not response.is_success:
        status = response.status_code
        raise NotExported(f"the collector answered HTTP {status}", retryable=status in _RETRYABLE_STATUSES)


def _encode(spans: Iterable[Span]) -> tuple[bytes, dict[str, str]]:
    from apps.traces.otlp import export

    resource = _pairs(os.environ.get("OTEL_RESOURCE_ATTRIBUTES", ""))
    if service := os.environ.get("OTEL_SERVICE_NAME"):
        resource["service.name"] = service
    request = export.spans_as_protobuf(spans, resource)
    match _option("PROTOCOL") or "http/protobuf":
        case "http/protobuf":
            body, headers = request.SerializeToString(), {"Content-Type": "application/x-protobuf"}
        case "http/json":
            body, headers = json.dumps(export.as_json(request)).encode(), {"Content-Type": "application/json"}
        case other:
            raise NotExported(f"the protocol {other} is not supported; use http/protobuf", retryable=False)
    if _option("COMPRESSION") == "gzip":
        return gzip.compress(body), headers | {"Content-Encoding": "gzip"}
    return body, headers


def _option(name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def _pairs(text: str) -> dict[str, str]:
    pairs = (item.partition("=") for item in text.split(","))
    return {unquote(key).strip(): unquote(value).strip() for key, equals, value in pairs if equals}
