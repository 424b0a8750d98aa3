"""`make screenshots`: starts a demo, plants two faults in turn, and photographs the pages that the README shows."""

import re
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.demo.process import WATCHLIST, Demo

IMAGES = Path(__file__).parents[2] / "docs" / "images"
VIEWPORT = {"width": 1440, "height": 900}


def photograph(page, name):
    page.screenshot(path=IMAGES / f"{name}.png", animations="disabled")
    print(f"Wrote docs/images/{name}.png")


def main():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        sys.exit("The screenshots need `chromium` on the PATH.")
    with tempfile.TemporaryDirectory() as home, closing(Demo(Path(home))) as demo, sync_playwright() as playwright:
        demo.start_up("--fault", "misquote")
        demo.settle()
        page = playwright.chromium.launch(executable_path=executable).new_page(base_url=demo.url, viewport=VIEWPORT)
        page.goto(demo.link)
        page.wait_for_url("**/why/**")
        page.get_by_role("link", name="Open the briefing").click()
        page.get_by_role("button", name=re.compile(r"€\d+")).first.click()
        photograph(page, "briefing")

        page.goto(f"{WATCHLIST}/")
        page.get_by_role("button", name="Take three sites down").click()
        page.wait_for_url("**/why/**", timeout=120_000)
        photograph(page, "why")
        page.goto(demo.failing_span_path(demo.runs("competitor-watchlist-scan")[-1]))
        photograph(page, "trace")


if __name__ == "__main__":
    main()
