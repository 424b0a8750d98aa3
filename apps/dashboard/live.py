"""Parts of a page that keep themselves up to date.

A live region polls the address that drew it. The view runs as usual, `{% live %}` keeps the region's HTML here, and the
middleware answers with that alone, or with 204 when the browser has it already. `unchanged` can spare the view too.
"""

import re
from collections.abc import Callable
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


def polled_stamp(request: HttpRequest) -> str:
    return _polled_version(request).partition("_")[2]


def stamp_with(request: HttpRequest, stamp: Callable[[str], str]) -> None:
    """It is called with the id of each region."""
    vars(request)["live_stamp"] = stamp


def version_of(request: HttpRequest, region_id: str, html: str) -> str:
    """A digest of the HTML, and then the view's stamp if it gave one."""
    version, stamp = digest(_NEW_EACH_TIME.sub("", html)), vars(request).get("live_stamp")
    return f"{version}_{stamp(region_id)}" if stamp else version


def browser_has(request: HttpRequest, version: str) -> bool:
    return version.partition("_")[0] == _polled_version(request).partition("_")[0]


def store(request: HttpRequest, region_id: str, region: Region) -> None:
    if region_id == polled_region(request):
        vars(request)["live_region"] = region


def poll_response(request: HttpRequest) -> HttpResponse:
    region: Region | None = vars(request).get("live_region")
    if region is None:  # the page has changed so much that it no longer has this region
        return HttpResponse(status=204, headers={"HX-Refresh": "true"})
    if region.stopped:
        return HttpResponse(region.html, status=HTMX_STOP_POLLING)
    if browser_has(request, region.version):
        return HttpResponse(status=204, headers={"X-Live-Version": region.version})  # its stamp may be new
    return HttpResponse(region.html)


def _polled_version(request: HttpRequest) -> str:
    return request.headers.get("X-Live-Version", "")
