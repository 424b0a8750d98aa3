"""Routes for programs that are not part of the JSON API proper."""

from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_GET, require_POST

from apps.api.app import error, with_api_errors, with_token
from apps.core import outages
from apps.engine import webhooks


@require_GET
@with_api_errors
def health(request: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    if outages.disk_is_full():
        return error(503, outages.DISK_FULL)
    return JsonResponse({"status": "ok"})


@require_POST
@with_api_errors
def webhook(request: HttpRequest, fleet: str, name: str) -> HttpResponse:
    run = webhooks.receive(fleet, name, request.body, request.headers)
    if run is None:
        return JsonResponse({"status": "ok"})
    return JsonResponse({"id": run.id, "status": run.status}, status=202)


@with_token
@require_POST
def mcp(request: HttpRequest) -> HttpResponse:
    from apps.api.mcp import server  # the `mcp` package is slow to import, and large

    return server.answer(request)


@with_token
def no_such_route(request: HttpRequest) -> HttpResponse:
    return error(404, "There is no such route. /api/v1/openapi.json lists them.")
