"""What every page shares: the content policy, answers to polls, and refusals in plain words."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render, resolve_url
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from apps.core.errors import Forbidden, NotFound, Refused
from apps.dashboard import counts, live, responses

View = Callable[[HttpRequest], HttpResponse]

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'; "
    "script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'"  # bars take their size from an attribute
)


def content_security_policy(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return middleware


class SignInMiddleware(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> HttpResponseRedirect:
        """After a form, signing in leads back to the form's page: its own address may take only a POST."""
        page = request.headers.get("Referer", "")
        if request.method == "POST" and url_has_allowed_host_and_scheme(page, {request.get_host()}):
            return redirect_to_login(urlsplit(page)._replace(scheme="", netloc="").geturl())
        return super().handle_no_permission(request, view_func)


class PageMiddleware:
    def __init__(self, get_response: View) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        with timezone.override(None):  # a view activates its fleet's zone, which must not outlive the request
            response = self.get_response(request)
        htmx = HtmxDetails(request)
        if not htmx:
            return response
        if urlsplit(response.get("Location", "")).path == resolve_url(settings.LOGIN_URL):
            response = HttpResponseClientRedirect(redirect_to_login(htmx.current_url_abs_path or "/").url)
        elif live.polled_region(request) and response.status_code == 200:
            cookies, response = response.cookies, live.poll_response(request)
            response.cookies = cookies
            counts.send_with(request, response)
        add_never_cache_headers(response)  # or the Back button could show a fragment in the page's place
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, Refused):
            return None
        if HtmxDetails(request):
            return HttpResponse(str(error), content_type="text/plain; charset=utf-8", status=error.http_status)
        if request.method == "POST" and not isinstance(error, Forbidden | NotFound):
            messages.error(request, str(error))
            return responses.back(request)
        template = {403: "403.html", 404: "404.html"}.get(error.http_status, "400.html")
        return render(request, template, {"reason": str(error)}, status=error.http_status)
