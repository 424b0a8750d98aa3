"""Erasing a text from a large fleet, and deleting that fleet."""

import subprocess
import sys

from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report

DAYS = 40  # of `history`, which makes 100,000 spans


def measure(bench: Bench) -> None:
    for database in (SQLITE, POSTGRES):
        product = bench.fleetdash(database)
        (file := product.home / "history.yaml").write_text("fleet: bench\nroles: {writer: {prompt: Write.}}")
        for arguments in (["migrate"], ["apply", str(file)]):
            done = product.command(*arguments)
            assert done.returncode == 0, done.stderr
        environment = product.environment
        subprocess.run([sys.executable, "-m", "benchmarks.speed.history", str(DAYS)], env=environment, check=True)
        command = [sys.executable, "-m", "benchmarks.speed.erasing_history"]
        for line in subprocess.check_output(command, env=environment, text=True).splitlines():
            report(database, line)
