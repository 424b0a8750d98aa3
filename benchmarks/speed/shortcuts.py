"""What the statements that bypass the ORM save. In processor time, which other work on the machine hardly moves."""

import json
import subprocess

from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report
from benchmarks.speed.runs import TOOL_CALLS, counting_fleet


def measure(bench: Bench) -> None:
    for database in (SQLITE, POSTGRES):
        product = counting_fleet(bench, database, TOOL_CALLS)
        product.close()
        command = [
            *product.program,
            "shell",
            "--no-imports",
            "--command",
            "from benchmarks.speed.orm_turns import main; main()",
        ]
        seconds = json.loads(subprocess.check_output(command, env=product.environment | {"REDIS_URL": ""}))
        ours = seconds.pop("as it is")
        savings = ", ".join(f"{name} {1 - ours / with_orm:.0%}" for name, with_orm in seconds.items())
        report(database, f"{ours / (TOOL_CALLS + 1) * 1000:.1f} ms a turn. Saved against the ORM: {savings}")
