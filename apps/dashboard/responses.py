"""Answers that are not pages."""

from collections.abc import Iterable, Sequence

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme

from apps.core.spreadsheets import as_csv
from apps.core.text import storable
from apps.dashboard import formats


def back(request: HttpRequest) -> HttpResponseRedirect:
    """To the form's `next`, or the page that it was sent from, and never to another site."""
    for address in (request.POST.get("next", ""), request.headers.get("Referer", "")):
        if url_has_allowed_host_and_scheme(address, {request.get_host()}):
            return HttpResponseRedirect(address)
    return redirect("dashboard:home")


def back_with(request: HttpRequest, success_message: str) -> HttpResponseRedirect:
    messages.success(request, success_message)
    return back(request)


def download(value: object, name: str) -> HttpResponse:
    """The whole of a payload that its page shows cut: text as text, anything else as JSON."""
    ending, kind = (".txt", "text/plain") if isinstance(value, str) else (".json", "application/json")
    response = _attachment(name + ending, kind)
    response.write(storable(formats.payload(value)))
    return response


def spreadsheet(rows: Iterable[Sequence[object]], name: str) -> HttpResponse:
    response = _attachment(f"{name}.csv", "text/csv")
    response.write(as_csv(rows))
    return response


def _attachment(filename: str, kind: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=filename) or "attachment"
    return HttpResponse(content_type=f"{kind}; charset=utf-8", headers={"Content-Disposition": disposition})
