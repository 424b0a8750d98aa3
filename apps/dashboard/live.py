"""Parts of a page that keep themselves up to date.

A live region polls the address that drew it. The view runs as usual, `{% live %}` keeps the region's HTML here, and the
middleware answers with that alone, or with 204 when the browser has it already.
"""

import re
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django_htmx.http import HTMX_STOP_POLLING

from apps.core.text import digest
from apps.submissions import keys

_NEW_EACH_TIME = re.compile(rf'name="(csrfmiddlewaretoken|{keys.FIELD})" value="\w+"')


@dataclass(frozen=True)
class Region:
    html: str
    version: str
    stopped: bool


def polled_region(request: HttpRequest) -> str:
    """The id of the region that is asking, or nothing for an ordinary request."""
    return request.headers.get("X-Live-Region", "")


def version_of(html: str) -> str:
    return digest(_NEW_EACH_TIME.sub("", html))


def store(request: HttpRequest, region_id: str, region: Region) -> None:
    if region_id == polled_region(request):
        vars(request)["live_region"] = region


def poll_response(request: HttpRequest) -> HttpResponse:
    region: Region | None = vars(request).get("live_region")
    if region is None:  # the page has changed so much that it no longer has this region
        return HttpResponse(status=204, headers={"HX-Refresh": "true"})
    if region.stopped:
        return HttpResponse(region.html, status=HTMX_STOP_POLLING)
    is_current = region.version == request.headers.get("X-Live-Version")
    return HttpResponse(status=204) if is_current else HttpResponse(region.html)
