"""Memory when idle, and the time from a restart to the first page. Memory is read from /proc, so Linux only."""

import time
from pathlib import Path

from benchmarks.speed.bench import POSTGRES, Bench, report, serves, stop_group
from tests.support.product import eventually

IDLE_SECONDS = 15


def measure(bench: Bench) -> None:
    product = bench.fleetdash()
    first = product.serve()
    product.apply("bench", {"a": bench.outside.role("a")})
    first.terminate()
    first.wait()
    began = time.monotonic()
    process = product.spawn("up", "--port", product.port)
    eventually(lambda: serves(product.url))
    ours = time.monotonic() - began
    product.finished(product.start("bench", "a"))
    time.sleep(IDLE_SECONDS)
    report("fleetdash up", f"{_megabytes(process.pid):.0f} MB; first page after {ours:.1f} s")
    product.close()

    product = bench.fleetdash(POSTGRES)
    process = product.serve()
    product.apply("bench", {"a": bench.outside.role("a")})
    assert serves(product.url)
    product.finished(product.start("bench", "a"))
    time.sleep(IDLE_SECONDS)
    report("With PostgreSQL and Redis", f"{_megabytes(process.pid):.0f} MB, without theirs")
    product.close()

    folder = bench.folder()
    stop_group(bench.mlflow(folder)[0])
    began = time.monotonic()
    process, _ = bench.mlflow(folder)
    theirs = time.monotonic() - began
    time.sleep(IDLE_SECONDS)
    report(
        "MLflow",
        f"{_megabytes(process.pid):.0f} MB; first page after {theirs:.1f} s (fleetdash: {ours / theirs:.2f} of it)",
    )


def _megabytes(pid: int) -> float:
    """Resident memory of a process and all below it."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]
    return int(status["VmRSS"].split()[0]) * 1024 / 10**6 + sum(map(_megabytes, children))
