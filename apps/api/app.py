"""The JSON API: its routers, and how errors leave it."""

import functools
import json
import logging
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, ValidationError
from ninja.parser import Parser

from apps.api.access import BearerToken
from apps.api.routes import (
    alerts,
    approvals,
    conversations,
    erasing,
    evals,
    fleets,
    handoffs,
    knowledge,
    memory,
    replays,
    runs,
    search,
    secrets,
    sources,
    spend,
    traces,
    why,
)
from apps.core import outages
from apps.core.db import OUTAGE
from apps.core.errors import Refused
from apps.core.text import storable

logger = logging.getLogger(__name__)

View = Callable[..., HttpResponse]


class StorableJSON(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return storable(json.loads(request.body))


def error(status: int, detail: str, **headers: str) -> JsonResponse:
    return JsonResponse({"detail": detail}, status=status, headers=headers)


def answer_for(exception: Any) -> JsonResponse:
    match exception:
        case Refused():
            return error(exception.http_status, storable(str(exception)))
        case AuthenticationError():
            return error(401, "Send a valid token as `Authorization: Bearer TOKEN`.", **{"WWW-Authenticate": "Bearer"})
        case ValidationError():
            return error(400, "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in exception.errors))
        case RequestDataTooBig():
            return error(413, "The request's body is too large.")
        case TooManyFilesSent():
            return error(413, f"Send at most {settings.DATA_UPLOAD_MAX_NUMBER_FILES} files at a time.")
        case MultiPartParserError() | TooManyFieldsSent():
            return error(400, f"The request cannot be read: {storable(str(exception))}")
        case Http404():
            return error(404, "Not found.")
        case _ if isinstance(exception, OUTAGE):
            return error(503, f"{outages.explain(exception)} Try again shortly.", **{"Retry-After": "2"})
    logger.error("An API request failed", exc_info=exception)
    return error(500, "An error inside fleetdash. Its log has more.")


def with_api_errors(view: View) -> View:
    """For the few routes that are plain Django views."""

    @functools.wraps(view)
    def answer(*args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return view(*args, **kwargs)
        except Exception as exception:
            return answer_for(exception)

    return answer


def with_json_405(view: View) -> View:
    """Django and Ninja refuse a method without raising, and in plain text."""

    @functools.wraps(view)
    def answer(*args: Any, **kwargs: Any) -> HttpResponse:
        response = view(*args, **kwargs)
        if response.status_code != 405:
            return response
        return error(405, f"This route takes only {response['Allow']}.", Allow=response["Allow"])

    return answer


def with_token(view: View) -> View:
    @with_api_errors
    @functools.wraps(view)
    def answer(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        request.auth = BearerToken()(request)  # type: ignore[attr-defined]
        if not request.auth:  # type: ignore[attr-defined]
            raise AuthenticationError
        return view(request, *args, **kwargs)

    return answer


api = NinjaAPI(
    title="fleetdash",
    version="1",
    urls_namespace="api",
    auth=BearerToken(),
    parser=StorableJSON(),
    docs_url=None,
    docs_decorator=with_token,
)
for kind in (Exception, AuthenticationError, ValidationError, Http404):
    api.add_exception_handler(kind, lambda _, exception: answer_for(exception))
for module in (
    fleets,
    secrets,
    runs,
    traces,
    handoffs,
    memory,
    approvals,
    conversations,
    evals,
    knowledge,
    why,
    sources,
    replays,
    search,
    spend,
    alerts,
    erasing,
):
    api.add_router("", module.router, tags=[module.__name__.rpartition(".")[2]])
