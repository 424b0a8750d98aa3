"""What a run costs as the ledger grows, and a turn as its conversation does: in statements and processor time."""

import json
from collections.abc import Sequence
from statistics import median, median_low
from subprocess import PIPE, Popen

from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report
from tests.support.outside import Answer, ModelRequest, blocks_of, calls, says, tool

TURNS_SAMPLED = 11  # the turn itself, and five on each side
MEMORY = {"read": ["prices"]}
BUDGETS = [{"usd": 10**6, "per": "month"}, {"usd": 10**6, "per": "month", "role": "desk"}, {"usd": 100, "per": "run"}]
FLEET = {"fleet": "bench", "timezone": "America/Chicago", "budgets": BUDGETS, "outcomes": {"reply": {"role": "desk"}}}


def measure_ledger(bench: Bench) -> None:
    _compare(bench, "with_a_ledger", "rows", (10_000, 1_000_000), samples=30)


def measure_conversation(bench: Bench) -> None:
    _compare(bench, "in_a_conversation", "turns", (20, 200), samples=TURNS_SAMPLED)


def _compare(bench: Bench, function: str, unit: str, sizes: tuple[int, int], *, samples: int) -> None:
    """Two installations take turns, so that whatever else the machine does hits both alike."""
    for database in (SQLITE, POSTGRES):
        processes = [_start(bench, database, f"{function}({size})") for size in sizes]
        for process in processes:
            _next_cost(process)  # which waits until it has grown
        rounds = [[_next_cost(process) for process in processes] for _ in range(samples)]
        (few, quick), (many, slow) = (_typical(costs) for costs in zip(*rounds, strict=True))
        times = f"{quick * 1000:.1f} and {slow * 1000:.1f} ms of processor ({slow / quick:.2f} times)"
        report(database, f"{sizes[0]:,} and {sizes[1]:,} {unit}: {few} and {many} statements; {times}")


def _start(bench: Bench, database: str, call: str) -> Popen[str]:
    product = bench.fleetdash(database)
    desk = bench.outside.role("desk", _look_up_and_answer, memory=MEMORY)
    (file := product.home / "fleet.json").write_text(json.dumps(FLEET | {"roles": {"desk": desk}}))
    done = product.command("apply", str(file))
    assert done.returncode == 0, done.stderr
    script = f"from benchmarks.speed import growth_runs; growth_runs.{call}"
    command = [*product.program, "shell", "--no-imports", "--command", script]
    environment = product.environment | {"REDIS_URL": ""}
    return bench.enter_context(Popen(command, env=environment, stdin=PIPE, stdout=PIPE, text=True))


def _next_cost(process: Popen[str]) -> list[float]:
    assert process.stdout
    print(file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def _typical(costs: Sequence[list[float]]) -> tuple[float, float]:
    return median_low(statements for statements, _ in costs), median(seconds for _, seconds in costs)


def _look_up_and_answer(request: ModelRequest) -> Answer:
    """Each turn reads another entry, and answers with its figures, which the follow-up traces."""
    last = blocks_of(request.messages[-1]["content"])[-1]
    if last["type"] == "text":
        return calls(tool("memory_read", key=f"prices/{last['text'].split()[-1]}"))
    plan = json.loads(last["content"])
    return says(f"That plan costs ${plan['price']} a month, and has room for {plan['seats']} seats. Anything else?")
