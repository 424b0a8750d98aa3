"""What remembering rates saves of ingest, against asking genai-prices about every call."""

import random
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.speed import ingest, spans
from benchmarks.speed.bench import SQLITE, Bench, report


def measure(bench: Bench) -> None:
    dice = random.Random(1)
    made = [span for _ in range(ingest.SPANS // 10) for span in spans.trace(dice)]
    calls = sum(span.name.startswith("chat ") for span in made)
    bodies, environment = spans.batches(made), bench.fleetdash().environment
    command = [sys.executable, "-P", str(Path(__file__).with_name("price_loops.py")), str(calls)]
    rounds = []
    for _ in range(ingest.ROUNDS):
        stored, _indexed = ingest.time_fleetdash(bench, SQLITE, bodies, made[-1].trace_id.hex())
        output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
        rounds.append((stored, *map(float, output.split())))
    stored, library, quick = map(statistics.median, zip(*rounds, strict=True))
    report("A call's price", f"{library / calls * 1000:.3f} ms by the library, {quick / calls * 1000:.3f} ms by rates")
    without = stored + library - quick
    report(SQLITE, f"ingest takes {stored:.1f} s and would take {without:.1f} s: {1 - stored / without:.2f} is saved")
