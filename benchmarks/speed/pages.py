"""Whether pages slow down as history, or one trace, grows."""

import random
import re
import shutil
import statistics
import subprocess
import sys
import time

from playwright.sync_api import sync_playwright

from benchmarks.speed import ingest, spans
from benchmarks.speed.bench import Bench, report
from tests.support.outside import calls, says, tool
from tests.support.product import Product

SMALL_DAYS, LARGE_DAYS = 40, 400
REQUESTS, PAGE_LOADS = 40, 7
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
    product = bench.fleetdash()
    product.serve()
    _define(bench, product)
    dice, headers = random.Random(1), ingest.ingest_headers(product, "bench")
    traces = {size: list(spans.trace(dice, size, words=8)) for size in (30, 30_000)}
    for made in traces.values():
        ingest.post(product.url, headers, spans.batches(made, 10_000))
    time.sleep(25)  # for the search index to catch up
    times: dict[int, list[float]] = {size: [] for size in traces}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(_sign_in_link(product))
        page.goto(f"{product.url}/fleets/bench/traces/{product.finished(product.start('bench', 'scan'))['trace_id']}/")
        for _ in range(PAGE_LOADS):
            for size, made in traces.items():
                began = time.perf_counter()
                page.goto(f"{product.url}/fleets/bench/traces/{made[0].trace_id.hex()}/")
                page.get_by_role("treeitem").first.wait_for()
                times[size].append((time.perf_counter() - began) * 1000)
    small, large = (statistics.median(samples) for samples in times.values())
    report("First screen", f"{small:.0f} ms for 30 spans, {large:.0f} ms for 30,000 ({large / small:.2f}x)")
    report("Its very first visit", f"{times[30_000][0]:.0f} ms ({times[30_000][0] / small:.2f}x)")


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
    run = product.finished(product.start("bench", "scan"))
    product.http.get(_sign_in_link(product))
    return product, {
        "Overview": "/fleets/bench/",
        "Run list": "/fleets/bench/runs/",
        "Search, a common word": "/fleets/bench/runs/?q=step",
        "Search, a rare word": f"/fleets/bench/runs/?q={spans.WORDS[0]}",
        "Trace": f"/fleets/bench/traces/{run['trace_id']}/",
        "Why": "/fleets/bench/why/?outcome=briefing",
    }
