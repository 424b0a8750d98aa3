"""OAuth 2.0 client credentials. A process keeps each client's token in memory, and nowhere else."""

import base64
import json
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from apps.core import clock
from apps.core.text import clip, digest, one_line
from apps.privacy.secrets import Secrets, hide, mask
from apps.web import http

RENEWED_AFTER = 0.9  # of a token's life, so that none expires on its way
MAX_TOKEN_REPLY_BYTES = 100_000

Client = Mapping[str, Any]  # `oauth` as the fleet file has it

_FORM = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}


@dataclass
class _Kept:
    token: str = field(default="", repr=False)
    renew_at: datetime | None = None  # a token without one lasts until it is refused
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_fresh(self) -> bool:
        return bool(self.token) and (self.renew_at is None or clock.now() < self.renew_at)


_kept: dict[str, _Kept] = {}


def request(
    method: str,
    url: str,
    client: Client | None,
    secrets: Secrets,
    *,
    headers: Mapping[str, str],
    timeout: float,
    **options: Any,
) -> http.Response:
    """As `http.request`, with the token of `client` if there is one. A token that is refused is renewed once."""
    if client is None:
        return http.request(method, url, headers=headers, timeout=timeout, **options)
    deadline = time.monotonic() + timeout

    def send(token: str) -> http.Response:
        return http.request(method, url, headers={**headers, **bearer(token)}, timeout=_left(deadline), **options)

    token = token_for(client, secrets, timeout=timeout)
    response = send(token)
    if response.status == 401:
        return send(token_for(client, secrets, timeout=_left(deadline), refused=token))
    return response


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def token_for(client: Client, secrets: Secrets, *, timeout: float, refused: str = "") -> str:
    """Calls that are made together wait for one token. Raises `HttpFailure` or `MissingSecret`."""
    deadline = time.monotonic() + timeout
    client = {key: secrets.expand(value) for key, value in client.items() if value}
    key = digest(client)
    kept = _kept.setdefault(key, _Kept())
    if not kept.lock.acquire(timeout=timeout):
        raise _no_token("timed out")
    try:
        if not kept.is_fresh or kept.token == refused:
            earlier, kept.token = kept.token, ""
            hide(key, "OAUTH_SECRET", client["client_secret"], _basic(client))
            kept.token, kept.renew_at = _fetch(client, deadline)
            hide(key, "OAUTH_TOKEN", kept.token, earlier)  # a call that is under way still has the earlier one
        return kept.token
    finally:
        kept.lock.release()


def _fetch(client: Client, deadline: float) -> tuple[str, datetime | None]:
    from oauthlib.oauth2 import BackendApplicationClient, OAuth2Error

    grant, asked_at = BackendApplicationClient(client["client_id"]), clock.now()
    wanted = {key: client[key] for key in ("scope", "audience") if key in client}
    basic = {"Authorization": f"Basic {_basic(client)}"}
    response = _post(client, grant.prepare_request_body(**wanted), basic, deadline)
    if response.status in (400, 401, 403):
        # The standard lets a server take the credentials in the form, and some take them only there.
        form = grant.prepare_request_body(include_client_id=True, client_secret=client["client_secret"], **wanted)
        response = _post(client, form, {}, deadline)
    if not response.ok:
        raise _no_token(f"HTTP {response.status}{_complaint(response)}")
    try:
        granted = BackendApplicationClient(client["client_id"]).parse_request_body_response(response.text)
    except (OAuth2Error, ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        granted = {}
    if not isinstance(token := granted.get("access_token"), str) or not token.strip():
        raise _no_token(f"the answer holds none{_complaint(response)}")
    with suppress(KeyError, OverflowError):
        return token.strip(), asked_at + timedelta(seconds=granted["expires_in"] * RENEWED_AFTER)
    return token.strip(), None


def _post(client: Client, form: str, headers: dict[str, str], deadline: float) -> http.Response:
    options: dict[str, Any] = {"timeout": _left(deadline), "max_bytes": MAX_TOKEN_REPLY_BYTES}
    try:
        return http.request("POST", client["token_url"], headers=_FORM | headers, content=form, **options)
    except http.HttpFailure as failure:
        raise _no_token(str(failure)) from None


def _basic(client: Client) -> str:
    pair = ":".join(quote(client[key], safe="") for key in ("client_id", "client_secret"))
    return base64.b64encode(pair.encode()).decode()


def _complaint(response: http.Response) -> str:
    """The standard's two fields alone, since the rest may be a token."""
    with suppress(ValueError, AttributeError, RecursionError):
        body = json.loads(response.text)
        if said := [text for key in ("error", "error_description") if isinstance(text := body.get(key), str)]:
            return f" ({clip(one_line(mask(': '.join(said))), 300)})"
    return ""


def _no_token(reason: str) -> http.HttpFailure:
    return http.HttpFailure("no_token", f"no OAuth token could be had: {reason}")


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0)
