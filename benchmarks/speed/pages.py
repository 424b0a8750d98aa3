"""Whether pages slow down as history, or one trace, grows."""

import random
import re
import shutil
import statistics

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from playwright.sync_api import Page, ViewportSize, expect, sync_playwright

from benchmarks.speed import history, ingest, spans
from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report
from tests.support.product import Product

SMALL_DAYS, LARGE_DAYS = 40, 400
WARM_UP_REQUESTS, REQUESTS = 2, 15
TRACE_SIZES, TRACES = (30, 30_000), 5
VISITS = ("first visit", "second visit")
SCREEN: ViewportSize = {"width": 1440, "height": 900}
# From the start of the navigation to the first frame that is drawn after the page's scripts have run.
FIRST_SCREEN = """window.firstScreen = new Promise((resolve) => addEventListener("load", () =>
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))))"""


def measure_history(bench: Bench) -> None:
    """Two installations side by side, asked in turn, so that whatever else the machine does hits both alike."""
    for database in (SQLITE, POSTGRES):
        products = [history.with_history(bench, database, days) for days in (SMALL_DAYS, LARGE_DAYS)]
        installations = [(product, _paths(product)) for product in products]
        times: dict[str, list[list[float]]] = {page: [[], []] for page in installations[0][1]}
        for _ in range(WARM_UP_REQUESTS + REQUESTS):
            for page, of_page in times.items():
                for (product, paths), samples in zip(installations, of_page, strict=True):
                    samples.append(product.http.get(paths[page]).raise_for_status().elapsed.total_seconds() * 1000)
        medians = {page: [statistics.median(each[WARM_UP_REQUESTS:]) for each in both] for page, both in times.items()}
        report(database, "at 100,000 spans, and at 1,000,000")
        for page, (small, large) in medians.items():
            report(page, f"{small:.0f} ms, {large:.0f} ms ({large / small:.2f}x)")
        for page in ("Overview", "Outcome"):
            report(f"{page} to run list", f"{medians[page][1] / medians['Run list'][1]:.2f}x")
        for product in products:
            product.close()


def measure_large_trace(bench: Bench) -> None:
    """Each first visit is to a trace that the server has never drawn. Sizes take turns, as installations do above."""
    product = bench.fleetdash()
    product.serve()
    history.define(bench, product)
    dice, headers = random.Random(1), ingest.ingest_headers(product, "bench")

    def stored(size: int, *, failed: bool) -> str:
        made = _nested_trace(dice, size, failed=failed)
        ingest.post(product.url, headers, spans.batches(made, 10_000))
        return f"{product.url}/fleets/bench/traces/{made[0].trace_id.hex()}/"

    pairs = {
        label: [[stored(size, failed=failed) for size in TRACE_SIZES] for _ in range(TRACES)]
        for label, failed in (("Succeeded", False), ("Failed", True))
    }
    warm_up = stored(TRACE_SIZES[0], failed=True)
    ingest.wait_for_the_index(product)  # or it would slow whichever page happened to be loading
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=SCREEN)
        page.add_init_script(FIRST_SCREEN)
        page.goto(_sign_in_link(product))
        for _ in range(3):
            _first_screen(page, warm_up)
        for label, urls in pairs.items():
            rounds = [[[_first_screen(page, url) for url in pair] for _visit in VISITS] for pair in urls]
            for visit, times in zip(VISITS, zip(*rounds, strict=True), strict=True):
                small, large = map(statistics.median, zip(*times, strict=True))
                report(
                    f"{label}, {visit}", f"{small:.0f} ms for 30 spans, {large:.0f} for 30,000 ({large / small:.2f}x)"
                )


def _nested_trace(dice: random.Random, size: int, *, failed: bool) -> list[Span]:
    """Branches of 50 spans. A failure begins two thirds of the way down, and its page opens there."""
    made = list(spans.trace(dice, size, words=8))
    heads = {number: made[number - (number - 1) % 50] for number in range(1, size)}
    for number, head in heads.items():
        if head is not made[number]:
            made[number].parent_span_id = head.span_id
    if failed:
        origin = size * 2 // 3
        for span in (made[0], heads[origin], made[origin]):
            span.name, span.status.code = f"{span.name} that fails", Status.STATUS_CODE_ERROR
    return made


def _first_screen(page: Page, url: str) -> float:
    """By the browser's own clock, so that none of Playwright's time is added to both sides of the ratio."""
    page.goto("about:blank")  # a trace that has just arrived is polled
    page.goto(url)
    milliseconds = page.evaluate("window.firstScreen")
    expect(page.locator("#tree [aria-selected=true]")).to_be_in_viewport()
    expect(page.locator("#pane h2").first).to_be_visible()
    return milliseconds


def _sign_in_link(product: Product) -> str:
    printed = product.command("link", history.OWNER).stdout
    return product.url + re.findall(r"http://[^/]+(\S+)", printed)[-1]


def _paths(product: Product) -> dict[str, str]:
    """Signs in, and runs one more chain."""
    run = product.finished(product.start("bench", "scan", "Find the needle."))
    product.http.get(_sign_in_link(product))
    ingest.wait_for_the_index(product)
    return {
        "Home": "/",
        "Overview": "/fleets/bench/",
        "Outcome": "/fleets/bench/outcomes/briefing/",
        "Run list": "/fleets/bench/runs/",
        "Run list, filtered": "/fleets/bench/runs/?role=writer&status=failed",
        "Ingested traces": "/fleets/bench/traces/",
        "Search, a common word": f"/fleets/bench/runs/?q={history.FREQUENT_WORD}",
        "Search, a word in one run": "/fleets/bench/runs/?q=needle",
        "Search, a rare word": f"/fleets/bench/runs/?q={history.RARE_WORD}",
        "Search, not in own runs": "/fleets/bench/runs/?q=helper",  # and in every ingested span
        "Trace": f"/fleets/bench/traces/{run['trace_id']}/",
        "Why": "/fleets/bench/why/?outcome=briefing",
        "Spend": "/fleets/bench/spend/",
    }
