"""Erasing a text from a large fleet, and deleting that fleet."""

import subprocess
import sys

from benchmarks.speed import history
from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report

DAYS = 40  # which makes 100,000 spans


def measure(bench: Bench) -> None:
    for database in (SQLITE, POSTGRES):
        product = history.with_history(bench, database, DAYS)
        product.close()
        command = [sys.executable, "-m", "benchmarks.speed.erasing_history"]
        for line in subprocess.check_output(command, env=product.environment, text=True).splitlines():
            report(database, line)
