"""Static files that a browser fetches once, compressed, with no step that collects or builds them."""

import functools
import hashlib
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.staticfiles import finders
from django.contrib.staticfiles.storage import StaticFilesStorage
from django.http import HttpRequest, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from whitenoise.middleware import WhiteNoiseMiddleware


class FingerprintedStorage(StaticFilesStorage):
    """A file's address changes with its content."""

    def url(self, name: str | None) -> str:
        return _address(name) if name and not settings.DEBUG else super().url(name)


@functools.cache
def _address(name: str) -> str:
    plain, path = StaticFilesStorage().url(name), finders.find(name)
    return f"{plain}?v={hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12]}" if path else plain


class StaticFilesMiddleware(WhiteNoiseMiddleware):
    def serve(self, static_file: Any, request: HttpRequest) -> HttpResponseBase:
        if tag := request.META.get("HTTP_IF_NONE_MATCH"):  # compressing made it weak, and WhiteNoise knows only its own
            request.META["HTTP_IF_NONE_MATCH"] = tag.removeprefix("W/")
        response = super().serve(static_file, request)
        # During an upgrade, an old process may be asked for a new file's address. Its answer must not be kept.
        if request.get_full_path() == _address(request.path_info.removeprefix(self.static_prefix)):
            response["Cache-Control"] = f"max-age={self.FOREVER}, public, immutable"
        if (request.method, response.status_code) == ("GET", 200):
            return GZipMiddleware(self.get_response).process_response(request, response)
        return response
