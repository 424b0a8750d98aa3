"""What an open tab costs: Home as fleets are added, and the poll of an overview."""

import subprocess
import sys

from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report


def measure_home(bench: Bench) -> None:
    _measure(bench, "home")


def measure_poll(bench: Bench) -> None:
    _measure(bench, "poll")


def _measure(bench: Bench, name: str) -> None:
    for database in (SQLITE, POSTGRES):
        product = bench.fleetdash(database)
        command = [sys.executable, "-m", "benchmarks.speed.polling_fleets", name]
        for line in subprocess.check_output(command, env=product.environment, text=True).splitlines():
            report(database, line)
