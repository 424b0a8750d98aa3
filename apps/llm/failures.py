"""Why a call to the model gave no reply, read from errors that every host words in its own way."""

import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto

from django.utils.http import parse_http_date_safe

from apps.core.text import clip, storable
from apps.llm.usage import Usage
from apps.privacy.secrets import mask

_DAY_SECONDS = 86_400


class ErrorKind(StrEnum):
    """Runs' journals store these values."""

    OVERLOADED = auto()
    RATE_LIMITED = auto()
    SERVER_ERROR = auto()  # also a reply that broke off or could not be read
    UNREACHABLE = auto()
    TOO_LONG = auto()
    NOT_SIGNED_IN = auto()
    NOT_PERMITTED = auto()
    NO_WORKSPACE = auto()
    NO_CREDIT = auto()
    SPEND_LIMIT = auto()
    UNKNOWN_MODEL = auto()
    NO_WEB_SEARCH = auto()
    NO_THINKING_DISPLAY = auto()
    STALE_SIGNATURE = auto()
    REJECTED = auto()


TRANSIENT = (ErrorKind.OVERLOADED, ErrorKind.RATE_LIMITED, ErrorKind.SERVER_ERROR, ErrorKind.UNREACHABLE)

# An error inside a stream comes after the status 200, so only its type tells what it is.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
_KIND_OF_STATUS = {
    401: ErrorKind.NOT_SIGNED_IN,
    402: ErrorKind.NO_CREDIT,
    403: ErrorKind.NOT_PERMITTED,
    404: ErrorKind.UNKNOWN_MODEL,
    408: ErrorKind.SERVER_ERROR,
    409: ErrorKind.SERVER_ERROR,
    413: ErrorKind.TOO_LONG,
    429: ErrorKind.RATE_LIMITED,
    529: ErrorKind.OVERLOADED,
}
_TOO_LONG = (
    r"(prompt|input) (is )?too long|exceed_context_size|context_length_exceeded|ContextWindowExceeded"
    r"|maximum context length|exceeds? (the )?(\w+'?s? )?(context (limit|window|size)|maximum number of tokens)"
    r"|too many total text bytes|payload size exceeds"
)
_NO_THINKING = r"adaptive|thinking\W+(display|extra inputs)|thinking.{0,20}support|support.{0,20}thinking"
# Most of these have no code of their own. The first that matches holds.
_WORDINGS = [
    (ErrorKind.SPEND_LIMIT, (400, 402, 429), r"spend_limit_reached|specified (workspace )?API usage limits"),
    (ErrorKind.NO_CREDIT, (400, 403, 429), r"credit balance"),
    (ErrorKind.TOO_LONG, (400, 422, 500), _TOO_LONG),
    (ErrorKind.STALE_SIGNATURE, (400,), r"signature.*thinking|thinking.*signature"),
    (ErrorKind.NO_THINKING_DISPLAY, (400, 422), _NO_THINKING),
    (ErrorKind.NO_WEB_SEARCH, (400, 403, 422), r"web_search_\d{8}|web.search.{0,40}not (enabled|supported|available)"),
    (ErrorKind.NO_WORKSPACE, (400,), r"anthropic-workspace-id"),
    (ErrorKind.UNKNOWN_MODEL, (400,), r"model identifier is invalid|invalid model name"),
]
_SIZES = (
    r"(?P<sent>\d{1,12})( tokens| \+ \d+) > (?P<limit>\d{1,12})",
    r"\((?P<sent>\d{1,12}) tokens\) exceeds the available context size \((?P<limit>\d{1,12})",
    r"maximum context length is (?P<limit>\d{1,12})\D+(?P<sent>\d{1,12})",
)


@dataclass(eq=False)
class ModelFailure(Exception):
    """The call gave no reply."""

    message: str
    kind: ErrorKind
    should_retry: bool | None = None  # if the service said so itself
    retry_after: float = 0
    request_id: str = ""
    usage: Usage | None = None  # of a stream, until it broke off

    def __str__(self) -> str:
        return self.message

    @property
    def retryable(self) -> bool:
        return self.kind in TRANSIENT if self.should_retry is None else self.should_retry


def of_response(status: int, body: object, headers: Mapping[str, str]) -> ModelFailure:
    error_type, message, code = _describe(body)
    kind = kind_of(status, f"{error_type} {message} {code}")
    text = f"The model's service answered {status} {error_type}".rstrip() + (f": {message}" if message else ".")
    failure = ModelFailure(text, kind, retry_after=_retry_after(headers), request_id=request_id(headers, body))
    if kind in TRANSIENT or kind == ErrorKind.REJECTED:
        failure.should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    return failure


def of_event(body: object) -> ModelFailure:
    """An error that came after the status 200."""
    error_type, message, code = _describe(body)
    kind = kind_of(_STATUS_OF_TYPE.get(error_type, 500), f"{error_type} {message} {code}")
    return ModelFailure(f"The model's reply broke off with {error_type or 'an error'}: {message}", kind)


def kind_of(status: int, text: str = "") -> ErrorKind:
    for kind, statuses, wording in _WORDINGS:
        if status in statuses and re.search(wording, text, re.IGNORECASE):
            return kind
    return _KIND_OF_STATUS.get(status, ErrorKind.SERVER_ERROR if status >= 500 else ErrorKind.REJECTED)


def request_id(headers: Mapping[str, str], body: object = None) -> str:
    """What the host's support asks for."""
    found = [headers.get(name) for name in ("request-id", "x-amzn-requestid", "x-request-id")]
    if isinstance(body, dict):
        found.append(body.get("request_id"))
    return _cleaned(next(filter(None, found), ""), 200)


def share_that_fits(message: str) -> float | None:
    """How much of a request that was too long the model could have taken, if the error gives both sizes."""
    for pattern in _SIZES:
        if (sizes := re.search(pattern, message)) and int(sizes["sent"]):
            return min(int(sizes["limit"]) / int(sizes["sent"]), 1)
    return None


def back_off(failures: int, *, longest: float) -> float:
    """Seconds to wait: about 1, 2, 4 and so on. The jitter keeps calls that failed together from returning together."""
    return min(2 ** (failures - 1), longest) * random.uniform(0.75, 1)


def _describe(body: object) -> tuple[str, str, str]:
    """An error's type, message and code."""
    body = body[0] if isinstance(body, list) and body else body  # Google wraps a stream's error in a list
    error = body.get("error", body) if isinstance(body, dict) else None  # Amazon does not wrap it at all
    if not isinstance(error, dict):
        error = {"message": error}
    details = error.get("details")
    code = details.get("error_code") if isinstance(details, dict) else error.get("error_code") or error.get("code")
    error_type = error.get("type") or error.get("status")
    return _cleaned(error_type, 100), _cleaned(error.get("message"), 500), _cleaned(code, 100)


def _cleaned(value: object, limit: int) -> str:
    return clip(mask(storable(str(value or ""))), limit)


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "0")
    try:
        seconds = float(value)
    except ValueError:
        seconds = (parse_http_date_safe(value) or 0) - time.time()
    return max(0.0, min(seconds, _DAY_SECONDS))
