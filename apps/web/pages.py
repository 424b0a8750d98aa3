"""Fetching a page and reading it as a visitor would. Whatever the site sends is parsed in a child process."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from apps.privacy.secrets import mask
from apps.web import browser, changes, consent, http, parsing, subprocesses, walls
from apps.web.content import Download, Format, Page, PageUnreadable, Selection, Wall

_LARGE_BYTES = 1024 * 1024  # a child that parsed more would keep the memory
_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action")


class PageReader:
    """Downloads any number of pages together, and parses `at_once` of them at a time.

    Each run has one of its own, so its pages take one child process and no other run waits behind them.
    """

    def __init__(self, *, at_once: int = 1, timeout: float = http.TIMEOUT_SECONDS) -> None:
        self._places = threading.BoundedSemaphore(at_once)
        self._timeout = timeout

    def read(
        self, url: str, selection: Selection | None = None, baseline: Page | None = None, *, propose_parts: bool = False
    ) -> Page:
        """The page, or what stands in its place: see `objection`. Raises `PageUnreadable` where there is neither."""
        selection = selection or Selection()
        started = time.monotonic()
        download = _download(url, self._timeout)
        seconds_left = self._timeout - (time.monotonic() - started)
        if not is_comparable(baseline, selection):
            baseline = None
        with self._a_child():  # waiting for it does not count against the page
            page = _read(download, selection, baseline, propose_parts, deadline=time.monotonic() + seconds_left)
        masked = mask({"title": page.title, "text": page.text, "legacy_text": page.legacy_text})
        return replace(page, selection=selection, **masked)

    def changes(self, baseline: Page, page: Page, *, first_characters: int) -> str | None:
        """A diff, which is empty if nothing changed. None if the two were not read alike, and cannot be compared."""
        if not is_comparable(baseline, page.selection) or (baseline.is_legacy and page.rendered):
            return None
        if baseline.text == page.text:
            return ""
        call = subprocesses.call_once if len(baseline.text) + len(page.text) > _LARGE_BYTES else subprocesses.call
        with self._a_child():
            return call(changes.between, baseline, page, first_characters, seconds=self._timeout)

    @contextmanager
    def _a_child(self) -> Iterator[None]:
        try:
            with self._places:
                yield
        except subprocesses.OutOfTime:
            raise PageUnreadable("timed out") from None
        except (subprocesses.OutOfMemory, RecursionError):
            raise PageUnreadable("too complex to read") from None


def is_comparable(baseline: Page | None, selection: Selection) -> bool:
    if baseline is None or baseline.selection != selection:
        return False
    # Format 1 took walls for pages, and may have stored one.
    return not (baseline.is_legacy and walls.by_wording(baseline.lines))


def objection(page: Page, baseline: Page | None) -> str:
    """Why this is not the page, in a few words. A wall of the kind that an owner has accepted is the page."""
    if page.wall is None:
        if page.text:
            return ""
        return f"no text in “{page.selection.select}”" if page.selection.select else "no readable text"
    if baseline and baseline.wall == page.wall and page.text:
        return ""
    if page.wall != Wall.SHELL:
        return page.wall.value
    if page.rendered:
        return f"{page.wall} that stayed empty in the browser"
    return f"{page.wall}; {browser.HOW_TO_INSTALL}"


def _download(url: str, timeout: float) -> Download:
    try:
        response = http.request("GET", url, timeout=timeout)
    except http.HttpFailure as failure:
        raise PageUnreadable(str(failure)) from failure
    if consent.is_consent_address(response.url) and not consent.is_consent_address(url):
        raise PageUnreadable(Wall.CONSENT.value)
    if any(header in response.headers for header in _CHALLENGE_HEADERS):
        raise PageUnreadable(f"{Wall.BOT_CHECK} (HTTP {response.status})")
    if not response.ok:
        raise PageUnreadable(f"HTTP {response.status}")
    return Download(url, response.url, response.headers.get("content-type", ""), response.body)


def _read(download: Download, selection: Selection, baseline: Page | None, propose: bool, *, deadline: float) -> Page:
    def parse(download: Download) -> Page:
        is_heavy = len(download.body) > _LARGE_BYTES or parsing.is_pdf(download)
        call = subprocesses.call_once if is_heavy else subprocesses.call
        return call(parsing.parse, download, selection, baseline, propose, seconds=deadline - time.monotonic())

    page = parse(download)
    # A bot check is not rendered: the site has said no.
    if page.format != Format.HTML or page.wall == Wall.BOT_CHECK:
        return page
    if selection.render and not browser.is_installed():
        raise PageUnreadable(f"it is set to be rendered; {browser.HOW_TO_INSTALL}")
    if not (selection.render or (page.wall == Wall.SHELL and browser.is_installed())):
        return page
    rendering = browser.render(download, seconds=deadline - time.monotonic())
    rendered = replace(parse(rendering.download), rendered=True)
    if rendering.failure and _lacks_its_data(rendered, baseline):
        raise PageUnreadable(f"{Wall.SHELL} whose code or data could not be loaded: {rendering.failure}")
    return rendered


def _lacks_its_data(page: Page, baseline: Page | None) -> bool:
    """Most pages have a request that fails, so that counts only when the page has little to show."""
    if page.wall:
        return page.wall in (Wall.SHELL, Wall.COLLAPSED)
    if len(page.text) >= walls.SHORT_PAGE_CHARACTERS or consent.PRICE.search(page.text):
        return False
    return baseline is None or len(set(baseline.lines) - set(page.lines)) > len(baseline.lines) / 2
