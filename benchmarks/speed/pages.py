"""Whether pages slow down as history, or one trace, grows."""

import random
import re
import shutil
import statistics
import subprocess
import sys

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from playwright.sync_api import Page, ViewportSize, expect, sync_playwright

from benchmarks.speed import ingest, spans
from benchmarks.speed.bench import Bench, report
from tests.support.outside import calls, says, tool
from tests.support.product import Product

SMALL_DAYS, LARGE_DAYS = 40, 400
REQUESTS = 40
TRACE_SIZES, TRACES = (30, 30_000), 5
VISITS = ("first visit", "second visit")
SCREEN: ViewportSize = {"width": 1440, "height": 900}
# From the start of the navigation to the first frame that is drawn after the page's scripts have run.
FIRST_SCREEN = """window.firstScreen = new Promise((resolve) => addEventListener("load", () =>
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))))"""
VIEWER = "viewer@example.com"


def measure_history(bench: Bench) -> None:
    """Two installations side by side, asked in turn, so that whatever else the machine does hits both alike."""
    installations = [_with_history(bench, days) for days in (SMALL_DAYS, LARGE_DAYS)]
    for page in installations[0][1]:
        times: list[list[float]] = [[], []]
        for _ in range(REQUESTS + 2):
            for (product, paths), samples in zip(installations, times, strict=True):
                samples.append(product.http.get(paths[page]).raise_for_status().elapsed.total_seconds() * 1000)
        small, large = (statistics.median(samples[2:]) for samples in times)
        p95 = statistics.quantiles(times[1][2:], n=20)[-1]
        report(
            page,
            f"{small:.0f} ms at 100,000 spans, {large:.0f} ms at 1,000,000 ({large / small:.2f}x); p95 {p95:.0f} ms",
        )


def measure_large_trace(bench: Bench) -> None:
    """Each first visit is to a trace that the server has never drawn. Sizes take turns, as installations do above."""
    product = bench.fleetdash()
    product.serve()
    _define(bench, product)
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


def _define(bench: Bench, product: Product) -> None:
    role = bench.outside.role
    product.apply(
        "bench",
        {"scan": role("scan", calls(tool("handoff_found", items=["a"])), says("Done.")), "writer": role("writer")},
        owner=VIEWER,
        handoffs=[{"handoff": "found", "producer": "scan", "consumer": "writer", "schema": {"items": ["string"]}}],
        outcomes={"briefing": {"role": "writer"}},
        retention={"payloads": "3650d", "runs": "3650d"},  # or the history would shrink while it is measured
        budgets=[{"usd": 1000, "per": "month"}],
    )


def _sign_in_link(product: Product) -> str:
    printed = product.command("link", VIEWER).stdout
    return product.url + re.findall(r"http://[^/]+(\S+)", printed)[-1]


def _with_history(bench: Bench, days: int) -> tuple[Product, dict[str, str]]:
    home = bench.keep / f"{days}-days" if bench.keep else bench.folder()
    home.mkdir(parents=True, exist_ok=True)
    product, seeded = bench.fleetdash(home=home), home / "seeded"
    product.serve()
    _define(bench, product)
    if not seeded.exists():
        subprocess.run(
            [sys.executable, "-m", "benchmarks.speed.history", str(days)], env=product.environment, check=True
        )
        seeded.touch()
    run = product.finished(product.start("bench", "scan", "Find the needle."))
    product.http.get(_sign_in_link(product))
    return product, {
        "Overview": "/fleets/bench/",
        "Run list": "/fleets/bench/runs/",
        "Search, a common word": "/fleets/bench/runs/?q=step",
        "Search, a word in one run": "/fleets/bench/runs/?q=needle",
        "Search, a rare word": f"/fleets/bench/runs/?q={spans.WORDS[0]}",
        "Trace": f"/fleets/bench/traces/{run['trace_id']}/",
        "Why": "/fleets/bench/why/?outcome=briefing",
        "Outcome": "/fleets/bench/outcomes/briefing/",
    }
