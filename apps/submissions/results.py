"""A form's first response, kept for its repeats. It may hold a new token or a session's cookie, so it is encrypted."""

import json
import zlib
from base64 import b64decode, b64encode, urlsafe_b64encode
from dataclasses import asdict, dataclass
from typing import Self

from cryptography.fernet import Fernet
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.crypto import salted_hmac


@dataclass(frozen=True)
class Result:
    status: int
    headers: dict[str, str]
    cookies: list[str]
    content: str
    browsers: list[list[str]]  # the sender's cookies before and after, as it may or may not have got this response
    signed_in: bool

    @classmethod
    def of(cls, request: HttpRequest, response: HttpResponse) -> Self:
        after = request.COOKIES | {name: cookie.value for name, cookie in response.cookies.items()}
        return cls(
            status=response.status_code,
            headers=dict(response.items()),
            cookies=[cookie.OutputString() for cookie in response.cookies.values()],
            content=b64encode(response.content).decode(),
            browsers=[_browser(request.COOKIES), _browser(after)],
            signed_in=request.user.is_authenticated,
        )

    @classmethod
    def decrypt(cls, stored: str, fingerprint: str) -> Self:
        return cls(**json.loads(zlib.decompress(_cipher(fingerprint).decrypt(stored))))

    def encrypt(self, fingerprint: str) -> str:
        return _cipher(fingerprint).encrypt(zlib.compress(json.dumps(asdict(self)).encode())).decode()

    def is_for(self, request: HttpRequest) -> bool:
        """Only the browser that sent the form gets it again, and a page only while its reader is signed in."""
        if self.signed_in and self.content and not request.user.is_authenticated:
            return False
        return _browser(request.COOKIES) in self.browsers

    def response(self) -> HttpResponse:
        location = self.headers.get("Location")
        response = HttpResponseRedirect(location) if location else HttpResponse(b64decode(self.content))
        response.status_code = self.status
        for name, value in self.headers.items():
            response[name] = value
        for cookie in self.cookies:
            response.cookies.load(cookie)
        return response


def _browser(cookies: dict[str, str]) -> list[str]:
    return [cookies.get(name, "") for name in (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)]


def _cipher(fingerprint: str) -> Fernet:
    return Fernet(urlsafe_b64encode(salted_hmac("submission result", fingerprint, algorithm="sha256").digest()))
