"""Slack's events and button presses, as signed requests to a public address."""

import json
import logging
from urllib.parse import parse_qs

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from apps.slack import buttons, mentions
from apps.vault.connections import Setting
from apps.vault.store import Unreadable

logger = logging.getLogger(__name__)

MAX_EVENT_BYTES = 1024 * 1024


@login_not_required
@csrf_exempt
@require_POST
def events(request: HttpRequest) -> HttpResponse:
    body = request.read(MAX_EVENT_BYTES + 1)
    if len(body) > MAX_EVENT_BYTES:
        return JsonResponse({"detail": "An event is at most 1 MiB."}, status=413)
    if not _is_from_slack(request, body):
        return JsonResponse({"detail": "The signature is wrong, or more than five minutes old."}, status=401)
    is_interaction = request.content_type == "application/x-www-form-urlencoded" and body.startswith(b"payload=")
    try:
        payload = json.loads(parse_qs(body.decode()).get("payload", [""])[0] if is_interaction else body)
    except (ValueError, RecursionError):
        return JsonResponse({"detail": "The body is not JSON."}, status=400)
    if is_interaction:
        buttons.receive(payload)
        return HttpResponse()
    if isinstance(payload, dict) and payload.get("type") == "url_verification":
        return JsonResponse({"challenge": payload.get("challenge")})
    mentions.receive(payload)
    return JsonResponse({})


def _is_from_slack(request: HttpRequest, body: bytes) -> bool:
    try:
        secret = Setting.SLACK_SIGNING_SECRET.read()
    except Unreadable as error:
        logger.error("A request from Slack cannot be checked. %s", error)
        return False
    stamp = request.headers.get("X-Slack-Request-Timestamp", "")
    if not secret or len(stamp) > 20:  # the verifier overflows on a huge number
        return False
    from slack_sdk.signature import SignatureVerifier

    return SignatureVerifier(secret).is_valid(body, stamp, request.headers.get("X-Slack-Signature"))
