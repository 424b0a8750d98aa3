"""An installation with a past of 2,500 spans a day: 25 chains of the fleet's own, and 200 ingested traces.

One day is really run and sent. The others are copies of it, since running them all would take hours.
"""

import random
import subprocess
import sys
import time

from benchmarks.speed import ingest, spans
from benchmarks.speed.bench import Bench
from tests.support.outside import calls, says, tool
from tests.support.product import Product

CHAINS, LOOKUPS, INGESTED_TRACES = 25, 6, 200
OWNER = "viewer@example.com"
RARE_WORD = "seldom"  # in one run of every twelfth day
RARE_EVERY = 12
FREQUENT_WORD = "competitors"  # in the first run of every chain


def define(bench: Bench, product: Product) -> None:
    outside = bench.outside
    lookups = [calls(tool("lookup", n=n)) for n in range(LOOKUPS)]
    scan = outside.role("scan", *lookups, calls(tool("handoff_found", items=["a"])), says("Done."), tools=["lookup"])
    product.apply(
        "bench",
        {"scan": scan, "writer": outside.role("writer")},
        owner=OWNER,
        tools={"lookup": outside.http_tool("lookup", {"n": "integer"}, method="GET")},
        handoffs=[{"handoff": "found", "producer": "scan", "consumer": "writer", "schema": {"items": ["string"]}}],
        outcomes={"briefing": {"role": "writer"}},
        retention={"payloads": "3650d", "runs": "3650d"},  # or the history would shrink while it is measured
        budgets=[{"usd": 1000, "per": "month"}],
        limits={"queue_timeout": "10m"},
    )


def with_history(bench: Bench, database: str, days: int) -> Product:
    """Running, with one fleet."""
    product, dice = bench.fleetdash(database, FLEETDASH_PRIVATE_HOSTS="127.0.0.1"), random.Random(1)
    product.serve()
    define(bench, product)
    for chain in range(CHAINS):
        words = [FREQUENT_WORD, *dice.choices(spans.WORDS, k=7), *([] if chain else [RARE_WORD])]
        product.start("bench", "scan", " ".join(words))
    minutes_apart = 6 * 60 * 10**9  # all within a day, so that no two days share an hour
    moments = [time.time_ns() - n * minutes_apart for n in range(INGESTED_TRACES, 0, -1)]
    made = [span for at in moments for span in spans.trace(dice, words=8, at_ns=at)]
    ingest.post(product.url, ingest.ingest_headers(product, "bench"), spans.batches(made))
    command = [sys.executable, "-m", "benchmarks.speed.history_copies", str(days - 1)]
    subprocess.run(command, env=product.environment, check=True)
    return product
