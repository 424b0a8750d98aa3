"""What the runtime adds to a run. Every time is taken at the scripted model, so the method is the same for all."""

import os
import statistics
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import psycopg

from benchmarks.speed.bench import NO_TELEMETRY, POSTGRES, SQLITE, Bench, report
from tests.support.outside import calls, says, tool
from tests.support.product import Product, eventually

TOOL_CALLS, RUNS, WARM_UP_RUNS = 20, 17, 2
MANY_RUNS, MANY_TURNS, SLOW_MODEL_SECONDS = 200, 5, 5
BUSY_RUNS, THREADS_OF_A_WORKER = 48, 4
EXTENSION = '''from fleetdash import extend

@extend.tool(idempotent=True)
def double(n: int) -> str:
    """Doubles a number."""
    return str(2 * n)
'''


def measure_turns(bench: Bench) -> None:
    """All take turns, a run each, so that whatever else the machine does hits them alike."""
    products = {database: counting_fleet(bench, database, TOOL_CALLS) for database in (SQLITE, POSTGRES)}
    starts: dict[str, Callable[[], object]] = {peer: _peer(bench, peer) for peer in ("bare", "langgraph", "dbos")}
    starts |= {database: partial(product.start, "bench", "counter") for database, product in products.items()}
    rounds = [{name: _turn_ms(bench, start) for name, start in starts.items()} for _ in range(RUNS)][WARM_UP_RUNS:]
    turns = {name: statistics.median(each[name] for each in rounds) for name in starts}
    bare, best = turns["bare"], min(turns["langgraph"], turns["dbos"])
    report("Peers, on SQLite", ", ".join(f"{name} {ms:.1f} ms" for name, ms in turns.items() if name not in products))
    for database, product in products.items():
        turn, handoff = turns[database], _handoff_ms(bench, product)
        report(database, f"{turn:.1f} ms a turn: {turn / bare:.2f} bare turns, {turn / best:.2f} of the faster peer")
        report("", f"hand-off {handoff:.0f} ms: {handoff / turn:.1f} turns")


def measure_many(bench: Bench) -> None:
    product = counting_fleet(
        bench, POSTGRES, MANY_TURNS - 1, SLOW_MODEL_SECONDS, FLEETDASH_WORKER_THREADS=str(MANY_RUNS)
    )
    product.api("POST", "/fleets/bench/pause")
    for _ in range(MANY_RUNS):
        product.api("POST", "/fleets/bench/roles/counter/runs", {})
    with psycopg.connect(product.environment["DATABASE_URL"], autocommit=True) as database:

        def count(rows: str) -> int:
            return database.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0]

        began, peak = datetime.now(UTC), 0
        product.api("POST", "/fleets/bench/resume")
        while count("runs_run WHERE ended_at IS NULL"):
            peak = max(peak, count("pg_stat_activity WHERE datname = current_database()") - 1)
            time.sleep(0.5)
        ended = database.execute("SELECT max(ended_at) FROM runs_run").fetchall()[0][0]
        seconds, ideal = (ended - began).total_seconds(), MANY_TURNS * SLOW_MODEL_SECONDS
        assert count("runs_run WHERE status != 'succeeded'") == 0
    report(POSTGRES, f"{seconds:.1f} s: {seconds / ideal:.2f} of the ideal {ideal} s, on at most {peak} connections")


def measure_workers(bench: Bench) -> None:
    """The same runs of one fleet against an instant model, first with one worker process and then with two."""
    threads = str(THREADS_OF_A_WORKER)
    product = counting_fleet(bench, POSTGRES, TOOL_CALLS, FLEETDASH_WORKER_THREADS=threads)
    one = _turns_a_second(bench, product)
    product.spawn("worker")
    with psycopg.connect(product.environment["DATABASE_URL"], autocommit=True) as database:
        workers = "SELECT 1 FROM engine_process WHERE kind = 'worker'"
        eventually(lambda: database.execute(workers).rowcount == 2, "the second worker", 120)
    two = _turns_a_second(bench, product)
    report(POSTGRES, f"{one:.0f} turns a second with one worker, {two:.0f} with two ({two / one:.2f}x)")


def _turns_a_second(bench: Bench, product: Product) -> float:
    bench.outside.requests.clear()
    product.api("POST", "/fleets/bench/pause")
    for _ in range(BUSY_RUNS):
        product.start("bench", "counter")
    product.api("POST", "/fleets/bench/resume")
    requests, turns = bench.outside.requests["counter"], BUSY_RUNS * (TOOL_CALLS + 1)
    eventually(lambda: len(requests) >= turns, "every turn", 600)
    # The first turns warm a new worker up, and the last leave threads idle.
    steady = requests[turns // 4 : turns * 3 // 4]
    return (len(steady) - 1) / (steady[-1].at - steady[0].at)


def counting_fleet(bench: Bench, database: str, tool_calls: int, delay: float = 0, **environment: str) -> Product:
    package = bench.folder()
    (package / "doubling.py").write_text(EXTENSION)
    (package / "doubling-1.dist-info").mkdir()
    (package / "doubling-1.dist-info/METADATA").write_text("Name: doubling\nVersion: 1\n")
    (package / "doubling-1.dist-info/entry_points.txt").write_text("[fleetdash.extensions]\ndoubling = doubling\n")
    product, outside = bench.fleetdash(database, PYTHONPATH=str(package), **environment), bench.outside
    product.serve()
    product.apply(
        "bench",
        {
            "counter": _counter(bench, tool_calls, delay) | {"tools": ["double"]},
            "producer": outside.role("producer", calls(tool("handoff_done", n=1)), says("Done.")),
            "consumer": outside.role("consumer"),
        },
        tools={"double": {"python": "double"}},
        handoffs=[{"handoff": "done", "producer": "producer", "consumer": "consumer", "schema": {"n": "integer"}}],
        budgets=[{"usd": 1000, "per": "month"}],
        limits={"max_parallel_runs": MANY_RUNS, "max_parallel_runs_per_role": MANY_RUNS, "queue_timeout": "10m"},
    )
    product.finished(product.start("bench", "consumer"))
    outside.requests.clear()
    return product


def _counter(bench: Bench, tool_calls: int, delay: float = 0) -> dict[str, object]:
    turns = [calls(tool("double", n=n), delay=delay) for n in range(tool_calls)]
    return bench.outside.role("counter", *turns, says("Done.", delay=delay))


def _peer(bench: Bench, peer: str) -> Callable[[], None]:
    """Gives the function that starts one run."""
    environment = os.environ | NO_TELEMETRY | {"ANTHROPIC_API_KEY": "scripted", "ANTHROPIC_BASE_URL": bench.outside.url}
    command = [bench.peers / "bin/python", "-P", Path(__file__).with_name("peer_loops.py"), peer]
    process = Popen(command, env=environment, cwd=bench.folder(), stdin=PIPE, stdout=DEVNULL, text=True)
    bench.enter_context(process)
    bench.callback(process.kill)
    return partial(print, file=process.stdin, flush=True)


def _turn_ms(bench: Bench, start: Callable[[], object]) -> float:
    bench.outside.requests.clear()
    start()
    _wait_for(bench, "counter", TOOL_CALLS + 1)
    requests = bench.outside.requests["counter"]
    assert [request.turn for request in requests] == list(range(TOOL_CALLS + 1))
    assert [result["content"] for result in requests[-1].results] == [str(2 * (TOOL_CALLS - 1))]
    return (requests[-1].at - requests[0].at) / TOOL_CALLS * 1000


def _handoff_ms(bench: Bench, product: Product) -> float:
    """From the producer's last reply to the consumer's first request."""
    bench.outside.requests.clear()
    for number in range(1, 21):
        product.start("bench", "producer")
        _wait_for(bench, "consumer", number)
    pairs = zip(bench.outside.requests["producer"][1::2], bench.outside.requests["consumer"], strict=True)
    return statistics.median(consumer.at - producer.answered_at for producer, consumer in pairs) * 1000


def _wait_for(bench: Bench, role: str, requests: int) -> None:
    """Watches the model and not the API, since polling would take time from what is measured."""
    eventually(lambda: len(bench.outside.requests[role]) >= requests, f"{role}'s requests")
    time.sleep(0.3)
