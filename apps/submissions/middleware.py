"""Every form happens once. The first request inserts a row and runs the view; a repeat waits for its response."""

import logging
import time
from collections.abc import Callable
from typing import Any

from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.crypto import salted_hmac

from apps.core.db import OUTAGE, release_connection, write_transaction
from apps.submissions import keys
from apps.submissions.models import Submission
from apps.submissions.results import Result

WAIT_SECONDS = 30
POLL_SECONDS = 0.05

logger = logging.getLogger(__name__)


class SubmitOnceMiddleware:
    """It stands outside the session, CSRF and message middleware, because their cookies are part of the result."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if fingerprint := vars(request).get("claimed_form"):
            try:
                _finish(fingerprint, request, response)
            except OUTAGE:  # the form has happened, and its sender should hear so
                logger.warning("The result of a form could not be stored.", exc_info=True)
        return response

    def process_view(self, request: HttpRequest, view: Any, *arguments: Any) -> HttpResponse | None:
        is_for_programs = getattr(view, "csrf_exempt", False)
        if request.method != "POST" or is_for_programs or not request.POST.get(keys.FIELD):
            return None
        fingerprint, deadline = keys.fingerprint(request), time.monotonic() + WAIT_SECONDS
        while True:
            first = Submission.objects.filter(pk=_id(fingerprint)).first()
            if first is None and getattr(view, "login_required", True) and not request.user.is_authenticated:
                return None  # it will only be sent to the sign-in page
            if first is None and _claim(fingerprint):
                vars(request)["claimed_form"] = fingerprint
                return None
            if first and first.finished:
                return _repeat(request, first.result, fingerprint)
            if time.monotonic() >= deadline:
                return render(request, "sent_already.html", {"unfinished": True}, status=409)
            release_connection()
            time.sleep(POLL_SECONDS)


def _id(fingerprint: str) -> str:
    return salted_hmac("submission id", fingerprint, algorithm="sha256").hexdigest()


def _claim(fingerprint: str) -> bool:
    try:
        with write_transaction():
            Submission.objects.create(pk=_id(fingerprint))
    except IntegrityError:
        return False
    return True


def _finish(fingerprint: str, request: HttpRequest, response: HttpResponse) -> None:
    row = Submission.objects.filter(pk=_id(fingerprint))
    if response.status_code >= 400 or response.streaming:  # it may be sent again
        with write_transaction():
            row.delete()
        return
    result = Result.of(request, response).encrypt(fingerprint)
    with write_transaction():
        row.update(finished=True, result=result)


def _repeat(request: HttpRequest, stored: str, fingerprint: str) -> HttpResponse:
    if stored and (result := Result.decrypt(stored, fingerprint)).is_for(request):
        return result.response()
    return render(request, "sent_already.html", status=409)
