import sys

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.template.defaultfilters import filesizeformat
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.views import defaults

from apps.core import outages
from apps.core.db import OUTAGE


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """For what Django refuses before a view is reached. The page is drawn without the request, which may be broken."""
    match exception:
        case TooManyFilesSent():
            reason = _("Nothing was stored. Upload at most {count} files at a time.")
            reason = reason.format(count=settings.DATA_UPLOAD_MAX_NUMBER_FILES)
        case RequestDataTooBig():
            size = filesizeformat(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
            reason = _("Nothing was saved. A form holds at most {size}.").format(size=size)
        case _:
            return HttpResponseBadRequest(render_to_string("400.html"))
    return HttpResponse(render_to_string("400.html", {"reason": reason}), status=413)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls it while the exception is being handled, whether a view or a middleware raised it."""
    error = sys.exception()
    if not isinstance(error, OUTAGE):
        return defaults.server_error(request)
    return HttpResponse(render_to_string("503.html", {"reason": outages.explain(error)}), status=503)
