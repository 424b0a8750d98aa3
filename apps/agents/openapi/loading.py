"""Fetches an OpenAPI document, and keeps what was read of it, since each run of a role asks again."""

import hashlib
import threading
from dataclasses import dataclass, field

from apps.agents.openapi.operations import DocumentFailure, Operation
from apps.core.text import digest
from apps.fleets.spec import OpenApiSpec
from apps.privacy.secrets import MissingSecret, Secrets
from apps.web import http, oauth, subprocesses, url_fields

MAX_BYTES = 20 * http.MEGABYTE
MAX_MEMORY_BYTES = 500 * http.MEGABYTE
MAX_SECONDS = 20
DOCUMENTS_KEPT = 50

_ACCEPT = {"Accept": "application/json, application/yaml;q=0.9, */*;q=0.5"}


@dataclass
class _Kept:
    operations: list[Operation] | None = None
    fingerprint: str = ""
    etag: str = ""
    lock: threading.Lock = field(default_factory=threading.Lock)


_kept: dict[str, _Kept] = {}
_finding = threading.Lock()


def operations(spec: OpenApiSpec, secrets: Secrets, *, timeout: float, schemas: bool = True) -> list[Operation]:
    """All of the document's, with schemas for those that `spec` picks. While it is down, as they were last read."""
    try:
        url = secrets.expand(spec.url)
        headers = {name: secrets.expand(value) for name, value in spec.headers.items()}
    except MissingSecret as error:
        raise DocumentFailure(str(error).rstrip(".")) from None
    kept = _kept_for(digest(spec.as_meant(), url, headers, schemas))
    try:
        response = _fetch(spec, url, headers, secrets, kept.etag, timeout)
    except (http.HttpFailure, MissingSecret) as failure:
        is_outage = isinstance(failure, http.HttpFailure) and failure.kind in ("unreachable", "timeout")
        if is_outage and kept.operations is not None:
            return kept.operations
        raise DocumentFailure(str(failure).rstrip(".")) from None
    if kept.operations is not None and (response.status in (304, 429) or response.status >= 500):
        return kept.operations
    if not response.ok:
        raise DocumentFailure(f"HTTP {response.status}")
    with kept.lock:  # runs that begin together wait for one reading
        fingerprint = hashlib.sha256(response.body).hexdigest()
        if kept.operations is None or kept.fingerprint != fingerprint:
            wanted = (spec.operations or None) if schemas else []
            kept.operations, kept.fingerprint = _read(response.text, wanted, list(headers)), fingerprint
        kept.etag = response.headers.get("etag", "")
        return kept.operations


def _kept_for(key: str) -> _Kept:
    with _finding:
        kept = _kept[key] = _kept.pop(key, _Kept())  # the last is the newest
        if len(_kept) > DOCUMENTS_KEPT:
            del _kept[next(iter(_kept))]
        return kept


def _fetch(
    spec: OpenApiSpec, url: str, headers: dict[str, str], secrets: Secrets, etag: str, timeout: float
) -> http.Response:
    """A document often lies on another host than its service, so it gets the credentials only if it asks for them."""
    plain = _ACCEPT | ({"If-None-Match": etag} if etag else {})
    response = http.request("GET", url, headers=plain, timeout=timeout, max_bytes=MAX_BYTES)
    is_elsewhere = spec.server and url_fields.split(secrets.expand(spec.server)).origin != url_fields.split(url).origin
    if response.status not in (401, 403) or is_elsewhere:
        return response
    client = spec.oauth.model_dump() if spec.oauth else None
    return oauth.request("GET", url, client, secrets, headers=plain | headers, timeout=timeout, max_bytes=MAX_BYTES)


def _read(text: str, wanted: list[str] | None, own_headers: list[str]) -> list[Operation]:
    from apps.agents.openapi.document import read

    try:
        return subprocesses.call_once(read, text, wanted, own_headers, seconds=MAX_SECONDS, memory=MAX_MEMORY_BYTES)
    except subprocesses.OutOfTime:
        raise DocumentFailure(f"it takes more than {MAX_SECONDS} s to read. Name fewer operations") from None
    except subprocesses.OutOfMemory:
        raise DocumentFailure("it takes too much memory to read") from None
