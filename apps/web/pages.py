"""Web pages as text."""

import re
from dataclasses import dataclass

from apps.web import consent, http
from apps.web.readable import TooDeep, read_html

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_UNDECLARED_TYPES = ("", "application/octet-stream")
_TEXT_TYPE = re.compile(r"text/.+|application/(.+\+|x-)?(json|ndjson|xml|yaml|markdown)")
_HTML_START = re.compile(r"\s*<(!doctype html|!--|html|head|body|div|h1|p)\b", re.IGNORECASE)
_BINARY = re.compile(r"\A%PDF-|[\x00-\x08]")


class PageUnreadable(Exception):
    """Its message is a few plain words, fit for a briefing: "HTTP 503", "consent wall", "timed out"."""


@dataclass(frozen=True)
class Page:
    url: str  # where the redirects ended
    title: str
    text: str


def fetch_page(url: str, *, timeout: float = http.TIMEOUT_SECONDS) -> Page:
    try:
        response = http.request("GET", url, timeout=timeout)
    except http.HttpFailure as failure:
        raise PageUnreadable(str(failure)) from failure
    if consent.is_consent_address(response.url) and not consent.is_consent_address(url):
        raise PageUnreadable("consent wall")
    if not response.ok:
        raise PageUnreadable(f"HTTP {response.status}")
    page = _read(response)
    if not page.text:
        raise PageUnreadable("no readable text")
    return page


def _read(response: http.Response) -> Page:
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    undeclared = media_type in _UNDECLARED_TYPES
    if not (undeclared or _TEXT_TYPE.fullmatch(media_type)):
        raise PageUnreadable("not a text page")
    text = response.text
    if undeclared and _BINARY.search(text[:1024]):
        raise PageUnreadable("not a text page")
    if media_type not in _HTML_TYPES and not (undeclared and _HTML_START.match(text)):
        return Page(response.url, "", "\n".join(line.rstrip() for line in text.splitlines()).strip("\n"))
    try:
        readable = read_html(text)
    except TooDeep:
        raise PageUnreadable("too deeply nested to read") from None
    if readable.is_consent_wall:
        raise PageUnreadable("consent wall")
    return Page(response.url, readable.title, readable.text)
