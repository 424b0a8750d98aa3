"""What a run costs as the ledger grows, and a turn as its conversation does: in statements and processor time."""

import json
import subprocess
from typing import Any

from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report
from tests.support.outside import Answer, ModelRequest, blocks_of, calls, says, tool

MEMORY = {"read": ["prices"], "write": ["prices"]}
BUDGETS = [{"usd": 10**6, "per": "month"}, {"usd": 10**6, "per": "month", "role": "desk"}, {"usd": 100, "per": "run"}]
ANSWER = "Bolt's Pro plan costs $59 a month, and its Team plan $149 for 10 seats. Neither has changed this week. " * 3


def measure_ledger(bench: Bench) -> None:
    _compare(bench, "with_ledgers", "rows", 10_000, 1_000_000)


def measure_conversation(bench: Bench) -> None:
    _compare(bench, "in_a_conversation", "turns", 20, 200)


def _compare(bench: Bench, function: str, unit: str, *sizes: int) -> None:
    for database in (SQLITE, POSTGRES):
        product = bench.fleetdash(database)
        desk = bench.outside.role("desk", _look_up_and_answer, memory=MEMORY)
        fleet = {"fleet": "bench", "timezone": "America/Chicago", "roles": {"desk": desk}, "budgets": BUDGETS}
        (file := product.home / "fleet.json").write_text(json.dumps(fleet))
        for arguments in (["migrate"], ["apply", str(file)]):
            done = product.command(*arguments)
            assert done.returncode == 0, done.stderr
        script = f"from benchmarks.speed.growth_runs import {function}; print({function}{sizes})"
        command = [*product.program, "shell", "--no-imports", "--command", script]
        (few, quick), (many, slow) = json.loads(
            subprocess.check_output(command, env=product.environment | {"REDIS_URL": ""})
        )
        times = f"{quick * 1000:.1f} and {slow * 1000:.1f} ms of processor ({slow / quick:.2f} times)"
        report(database, f"{sizes[0]:,} and {sizes[1]:,} {unit}: {few} and {many} statements; {times}")


def _look_up_and_answer(request: ModelRequest) -> Answer:
    last: dict[str, Any] = blocks_of(request.messages[-1]["content"])[0]
    if last["type"] == "tool_result":
        return says(ANSWER)
    return calls(tool("memory_read", namespace="prices", key="bolt"))
