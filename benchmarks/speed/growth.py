"""What a run costs as the ledger grows, and a turn as its conversation does: in statements and processor time."""

import json
import subprocess

from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report
from tests.support.outside import Answer, ModelRequest, blocks_of, calls, says, tool

MEMORY = {"read": ["prices"]}
BUDGETS = [{"usd": 10**6, "per": "month"}, {"usd": 10**6, "per": "month", "role": "desk"}, {"usd": 100, "per": "run"}]
FLEET = {"fleet": "bench", "timezone": "America/Chicago", "budgets": BUDGETS, "outcomes": {"reply": {"role": "desk"}}}


def measure_ledger(bench: Bench) -> None:
    _compare(bench, "with_ledgers", "rows", 10_000, 1_000_000)


def measure_conversation(bench: Bench) -> None:
    _compare(bench, "in_a_conversation", "turns", 20, 200)


def _compare(bench: Bench, function: str, unit: str, *sizes: int) -> None:
    for database in (SQLITE, POSTGRES):
        product = bench.fleetdash(database)
        desk = bench.outside.role("desk", _look_up_and_answer, memory=MEMORY)
        (file := product.home / "fleet.json").write_text(json.dumps(FLEET | {"roles": {"desk": desk}}))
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
    """Each turn reads another entry, and answers with its figures, which the follow-up traces."""
    last = blocks_of(request.messages[-1]["content"])[-1]
    if last["type"] == "text":
        return calls(tool("memory_read", key=f"prices/{last['text'].split()[-1]}"))
    plan = json.loads(last["content"])
    return says(f"That plan costs ${plan['price']} a month, and has room for {plan['seats']} seats. Anything else?")
