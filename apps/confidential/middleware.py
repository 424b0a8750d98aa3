"""Makes whoever sends a request its reader."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from apps.accounts.models import User
from apps.confidential.readers import Reader
from apps.fleets.permissions import Principal
from apps.privacy import confidential

View = Callable[[HttpRequest], HttpResponse]

_READ_BY_POST = ("/api/", "/mcp")


def readers(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        # A form does work, such as a viewer's approval of a payload, and must never do it with a placeholder.
        if request.method not in ("GET", "HEAD") and not request.path_info.startswith(_READ_BY_POST):
            return get_response(request)
        while True:
            reader = Reader(lambda: _sender(request))
            with confidential.reading_as(reader):
                response = get_response(request)
            if not reader.may_have_seen_too_much():  # someone who is barred changes nothing, so it can be repeated
                break
        if response.status_code not in (401, 403) and response.status_code < 500:
            reader.record()
        return response

    return middleware


def _sender(request: HttpRequest) -> Principal | None:
    return getattr(request, "auth", None) or (request.user if isinstance(request.user, User) else None)
