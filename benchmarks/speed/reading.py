"""Reading an ordinary page, beside format 1's way: the same request, and plain text parsed in the worker itself."""

import resource
import statistics
import time
from collections.abc import Callable

from django.conf import settings

from apps.web import http, readable, subprocesses
from apps.web.content import PageUnreadable
from apps.web.pages import PageReader
from benchmarks.speed.bench import Bench, report

ROUNDS = 30
TICK = '<svg class="w-5 h-5 text-green" viewBox="0 0 24 24"><path d="M5 13l4 4L19 7"/></svg>'
FEATURE = f'<li class="flex items-center">{TICK}<span>Feature %d, with <b>support</b> by mail</span></li>'
HOSTILE = {
    "3,000 open fonts": "".join(f"<p><font size={number}>x</p>" for number in range(3000)),
    "30,000 open divs": "<div/>" * 30_000,
    "a million paragraphs": "<p>x" * 1_000_000,
}


def pricing_page(plans: int) -> str:
    features = "".join(FEATURE % number for number in range(12))
    card = f'<div class="card p-6"><h3>Plan %d</h3><p class="price">$49 a month</p><ul>{features}</ul></div>'
    return f"<title>Prices</title><main><h1>Plans</h1>{''.join(card % number for number in range(plans))}</main>"


def measure(bench: Bench) -> None:
    if not settings.configured:
        settings.configure(FLEETDASH_PRIVATE_HOSTS=["127.0.0.1"])
    for plans in (1, 15, 150):
        html = pricing_page(plans)
        _compare(f"A page of {len(html) // 1000} KB", bench.outside.serve("/page", html))
    report(
        "Starting a child", f"{_seconds(lambda: subprocesses.call_once(readable.tidy, '', seconds=20)) * 1000:.0f} ms"
    )
    for name, html in HOSTILE.items():
        _refuse(name, bench.outside.serve("/hostile", html))


def _compare(label: str, url: str) -> None:
    def plainly() -> object:
        return readable.read(readable.parse(http.request("GET", url).text), legacy=True).text

    pairs = [(_seconds(plainly), _seconds(lambda: PageReader().read(url))) for _ in range(ROUNDS)]
    plain, whole = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
    report(label, f"{whole:.1f} ms: {whole / plain:.2f} times plain text in the worker ({plain:.1f} ms)")


def _refuse(label: str, url: str) -> None:
    started = time.perf_counter()
    try:
        ending = f"{len(PageReader().read(url).text):,} characters"
    except PageUnreadable as error:
        ending = str(error)
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    report(
        label, f"{ending}, after {time.perf_counter() - started:.1f} s; the largest child so far had {largest:.0f} MB"
    )


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
