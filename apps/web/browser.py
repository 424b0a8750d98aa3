"""Renders a page in Chromium, which has no network of its own: each of its requests is made by `apps.web.http`."""

import asyncio
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from django.conf import settings

from apps.core.text import clip, storable
from apps.web import http, subprocesses
from apps.web.content import Download, PageUnreadable
from apps.web.readable import STRUCK_ATTRIBUTE

if TYPE_CHECKING:
    from playwright.async_api import Page, Route

MAX_MEMORY_BYTES = 1024 * http.MEGABYTE  # for each of the browser's processes
MAX_REQUESTS = 300
MAX_DOWNLOADED_BYTES = 30 * http.MEGABYTE
HOW_TO_INSTALL = "install fleetdash[browser] and Chromium to read it"

_QUIET_SECONDS = 1
_SECONDS_TO_FINISH = 3
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_NEEDED = ("document", "script", "stylesheet", "xhr", "fetch")
_SET_FOR_EACH_HOP = ("host", "connection", "content-length", "content-encoding", "transfer-encoding", "accept-encoding")
# Whatever Playwright cannot intercept, such as WebSockets, WebRTC and the browser's own traffic, finds no host.
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
]
# Writes what only the browser knows into the markup: what is hidden, struck out, or inside a web component.
_AS_SEEN = """(struck) => {
  const withShadow = (element) => [element, ...(element.shadowRoot ? elements(element.shadowRoot) : [])];
  const elements = (root) => [...root.querySelectorAll("*")].flatMap(withShadow);
  const seen = elements(document.body ?? document).map((element) => {
    const { display, textDecorationLine } = getComputedStyle(element);
    return [element, display === "none", textDecorationLine.includes("line-through")];
  });
  for (const [element, isHidden, isStruck] of seen) {
    if (isHidden) element.setAttribute("hidden", "");
    if (isStruck) element.setAttribute(struck, "");
  }
  for (const [element] of seen.reverse()) {
    if (element.shadowRoot) element.insertAdjacentHTML("afterbegin", element.shadowRoot.innerHTML);
  }
  return document.documentElement.outerHTML;
}"""


@dataclass(frozen=True)
class Rendering:
    download: Download
    failure: str  # why the first request for the page's code or data failed, if one did


def is_installed() -> bool:
    return find_spec("playwright") is not None


def render(download: Download, *, seconds: float) -> Rendering:
    # The browser may be killed, so its files go where we can remove them.
    with TemporaryDirectory(prefix="fleetdash-", ignore_cleanup_errors=True) as folder:
        arguments = (download, time.monotonic() + seconds, folder, settings.FLEETDASH_PRIVATE_HOSTS, _wants_sandbox())
        return subprocesses.call_once(_render_here, *arguments, seconds=seconds, memory=MAX_MEMORY_BYTES)


def _wants_sandbox() -> bool:
    return settings.FLEETDASH_CHROMIUM_SANDBOX and os.geteuid() != 0  # as root, Chromium starts only without it


def _render_here(
    download: Download, deadline: float, folder: str, private_hosts: list[str], sandbox: bool
) -> Rendering:
    settings.configure(FLEETDASH_PRIVATE_HOSTS=private_hosts)
    os.environ["TMPDIR"] = folder
    # Not asyncio.run, which would wait for the requests that the page left open.
    return asyncio.new_event_loop().run_until_complete(_Tab(download, deadline - _SECONDS_TO_FINISH).render(sandbox))


class _Tab:
    def __init__(self, download: Download, deadline: float) -> None:
        self.download, self.deadline = download, deadline
        self.requests = self.open_requests = self.downloaded = 0
        self.failure = ""

    async def render(self, sandbox: bool) -> Rendering:
        from playwright.async_api import Error, async_playwright

        program = next(filter(None, map(shutil.which, _PROGRAMS)), None)  # otherwise Playwright's own
        async with async_playwright() as playwright:
            try:
                browser = await playwright.chromium.launch(
                    executable_path=program, args=_FLAGS, chromium_sandbox=sandbox
                )
            except Error as error:
                raise PageUnreadable(_why_it_did_not_start(error.message)) from None
            context = await browser.new_context(service_workers="block", accept_downloads=False)
            await context.route("**/*", self._answer)
            tab = await context.new_page()
            try:
                # Before the parent's time-out, since a browser that is killed may leave files behind.
                async with asyncio.timeout(self.deadline + _SECONDS_TO_FINISH / 2 - time.monotonic()):
                    await tab.goto(self.download.url, wait_until="commit")
                    await self._wait_until_quiet(tab)
                    html = str(await tab.evaluate(_AS_SEEN, STRUCK_ATTRIBUTE))
            except TimeoutError:
                raise PageUnreadable("timed out") from None
            except Error:
                raise PageUnreadable("it crashed the browser, or kept leaving for other pages") from None
            if len(html) > http.MAX_BYTES:
                raise PageUnreadable(f"larger than {http.MAX_BYTES // http.MEGABYTE} MB once rendered")
            body = storable(html).encode()
            rendered = replace(self.download, url=tab.url, content_type="text/html; charset=utf-8", body=body)
            return Rendering(replace(rendered, rendered=True), self.failure)

    async def _wait_until_quiet(self, tab: "Page") -> None:
        """Until the text has stood still with no request open. A page that never rests is read as it is at the end."""
        from playwright.async_api import Error

        text, quiet_since = "", time.monotonic()
        while time.monotonic() < min(quiet_since + _QUIET_SECONDS, self.deadline):
            await asyncio.sleep(0.1)
            latest = None
            with suppress(Error):  # while it goes to another address
                latest = await tab.evaluate("document.readyState == 'complete' ? document.body?.innerText : null")
            if self.open_requests or latest is None or latest != text:
                text, quiet_since = latest or "", time.monotonic()

    async def _answer(self, route: "Route") -> None:
        from playwright.async_api import Error

        request = route.request
        self.requests += 1
        self.open_requests += 1
        try:
            if self.requests == 1:
                await route.fulfill(body=self.download.body, content_type=self.download.content_type or "text/html")
            elif request.resource_type in _NEEDED:
                await self._fetch(route)
            else:
                await route.abort()
        except Error:
            pass  # the page has moved on
        finally:
            self.open_requests -= 1

    async def _fetch(self, route: "Route") -> None:
        request = route.request
        try:
            if self.requests > MAX_REQUESTS or self.downloaded > MAX_DOWNLOADED_BYTES:
                raise http.HttpFailure("too_large", "it loads too much")
            response = await asyncio.to_thread(
                http.request,
                request.method,
                request.url,
                headers=_end_to_end(await request.all_headers()),
                content=request.post_data_buffer,
                timeout=self.deadline - time.monotonic(),
            )
        except http.HttpFailure as failure:
            self.failure = self.failure or str(failure)
            await route.abort()
            return
        self.downloaded += len(response.body)
        if not response.ok:
            self.failure = self.failure or f"HTTP {response.status}"
        await route.fulfill(status=response.status, headers=_end_to_end(dict(response.headers)), body=response.body)


def _end_to_end(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in _SET_FOR_EACH_HOP and name[0] != ":"}


def _why_it_did_not_start(message: str) -> str:
    if "Executable doesn't exist" in message:
        return "Chromium is needed to read it: install your system's package, or run “playwright install chromium”"
    if "sandbox" in message.lower():
        return "Chromium could not start its sandbox; in a container, see FLEETDASH_CHROMIUM_SANDBOX in the manual"
    return f"Chromium did not start: {clip(message.splitlines()[0], 200)}"
