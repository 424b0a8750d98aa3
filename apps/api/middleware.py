from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port

View = Callable[[HttpRequest], HttpResponse]


def internal_callers(get_response: View) -> View:
    """A program that calls one of `FLEETDASH_HOSTS` with a token is not redirected to HTTPS: it would not follow."""

    def middleware(request: HttpRequest) -> HttpResponse:
        host, _ = split_domain_port(request.META.get("HTTP_HOST", ""))
        if host in settings.FLEETDASH_HOSTS and "HTTP_AUTHORIZATION" in request.META:
            request.META.setdefault("HTTP_X_FORWARDED_PROTO", "https")  # what a proxy says still stands
        return get_response(request)

    return middleware
