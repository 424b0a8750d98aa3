"""OTLP/HTTP. Errors are in the protocol's own form, and a passing fault is 503, because a 500 loses the batch."""

from typing import TYPE_CHECKING
from urllib.parse import unquote

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from apps.core import outages
from apps.core.db import OUTAGE
from apps.core.errors import Forbidden, Refused
from apps.fleets import permissions, tokens
from apps.fleets.models import ApiToken
from apps.fleets.permissions import Action

if TYPE_CHECKING:
    from apps.traces.otlp.receive import Signal


@require_POST
def export(request: HttpRequest, signal: "Signal") -> HttpResponse:
    from apps.traces.otlp import receive  # protobuf is slow to import

    content_type = request.headers.get("Content-Type", "")
    try:
        token = _token(request)
        if token is None:
            answer = receive.refusal(401, "Send a token of access `ingest` as `Authorization: Bearer`.", content_type)
        elif token.fleet is None:
            raise Forbidden("This token names no fleet for the spans. Make one of access `ingest` for a fleet.")
        else:
            permissions.require(token, Action.INGEST, token.fleet)
            body = request.read(receive.MAX_BYTES + 1)
            encoding = request.headers.get("Content-Encoding", "")
            answer = receive.ingest(token.fleet.pk, body, content_type, encoding, signal)
    except Refused as error:
        answer = receive.refusal(error.http_status, str(error), content_type)
    except OUTAGE as error:
        answer = receive.refusal(503, f"{outages.explain(error)} Send the batch again.", content_type)
    return HttpResponse(answer.body, status=answer.status, content_type=answer.content_type)


def _token(request: HttpRequest) -> ApiToken | None:
    # The standard writes a space in OTEL_EXPORTER_OTLP_HEADERS as %20, and Claude Code sends that on undecoded.
    scheme, _space, secret = unquote(request.headers.get("Authorization", "")).partition(" ")
    return tokens.authenticate(secret) if scheme.lower() == "bearer" else None
