import argparse
import os
import platform
from pathlib import Path

from benchmarks.speed import (
    erasing,
    fan_out,
    footprint,
    growth,
    ingest,
    pages,
    polling,
    pricing,
    reading,
    runs,
    shortcuts,
    sources,
)
from benchmarks.speed.bench import Bench

MEASURES = {
    "reading": reading.measure,  # first, since it reports the largest child that this process has had
    "ingest": ingest.measure,
    "pricing": pricing.measure,
    "sources": sources.measure,
    "turns": runs.measure_turns,
    "shortcuts": shortcuts.measure,
    "many-runs": runs.measure_many,
    "workers": runs.measure_workers,
    "fan-out": fan_out.measure,
    "ledger": growth.measure_ledger,
    "conversation": growth.measure_conversation,
    "history": pages.measure_history,
    "home": polling.measure_home,
    "poll": polling.measure_poll,
    "large-trace": pages.measure_large_trace,
    "erasing": erasing.measure,
    "footprint": footprint.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(MEASURES)}; by default all")
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="the peers' virtual environment")
    options = parser.parse_args()
    if unknown := set(options.measures) - MEASURES.keys():
        parser.error(f"unknown measure: {', '.join(unknown)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in options.measures or MEASURES:
        print(f"\n{name} (load average {os.getloadavg()[0]:.1f})", flush=True)
        with Bench(options.peers.absolute()) as bench:
            MEASURES[name](bench)


main()
