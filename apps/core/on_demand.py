from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.module_loading import import_string


def on_demand(path: str) -> Callable[..., HttpResponse]:
    """The view at this dotted path, imported by its first request, for one whose libraries are heavy."""

    def view(request: HttpRequest, **arguments: Any) -> HttpResponse:
        return import_string(path)(request, **arguments)

    return view
