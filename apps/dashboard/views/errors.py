from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.template.defaultfilters import filesizeformat
from django.template.loader import render_to_string


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """For what Django refuses before a view is reached. The page is drawn without the request, which may be broken."""
    match exception:
        case TooManyFilesSent():
            reason = f"Nothing was stored. Upload at most {settings.DATA_UPLOAD_MAX_NUMBER_FILES} files at a time."
        case RequestDataTooBig():
            reason = f"Nothing was saved. A form holds at most {filesizeformat(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)}."
        case _:
            return HttpResponseBadRequest(render_to_string("400.html"))
    return HttpResponse(render_to_string("400.html", {"reason": reason}), status=413)
