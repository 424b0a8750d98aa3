"""SIGTERM for a worker with 150 threads that gets little of the processor, while all its calls return at once."""

import signal
import threading
import time

import psycopg
import pytest

from tests.support.outside import Raw, calls, says, tool
from tests.support.product import Product, eventually
from tests.support.services import Postgres, Redis

THREADS = 150
PAYMENTS = 50

pytestmark = pytest.mark.skipif(not (Postgres.available() and Redis.available()), reason="needs PostgreSQL and Redis")


@pytest.fixture
def product(tmp_path, outside):
    with Postgres() as database, Redis() as broker:
        services = {"DATABASE_URL": database.url, "REDIS_URL": broker.url}
        product = Product(tmp_path, outside.url, FLEETDASH_WORKER_THREADS=str(THREADS), **services)
        try:
            assert product.command("migrate").returncode == 0
            yield product
        finally:
            product.close()


def test_every_run_is_handed_back_and_no_payment_is_left_in_doubt(product, outside):
    hold, worker = threading.Event(), product.spawn("worker")
    product.spawn("scheduler")
    product.serve("web")
    pay = outside.http_tool("pay", {}, lambda _: Raw("ok", hold=hold)) | {"timeout": "3m"}
    roles = {
        "payer": outside.role("payer", calls(tool("pay")), says("Done."), tools=["pay"]),
        "thinker": outside.role("thinker", calls(tool("pay"), hold=hold), tools=["pay"]),
    }
    limits = {"max_parallel_runs": THREADS, "max_parallel_runs_per_role": THREADS, "queue_timeout": "1h"}
    product.apply("crowd", roles, tools={"pay": pay}, limits=limits)
    for role in ["payer"] * PAYMENTS + ["thinker"] * (THREADS - PAYMENTS):
        product.start("crowd", role)
    eventually(lambda: len(outside.visits["/pay"]) + len(outside.requests["thinker"]) == THREADS, "every call", 110)

    began = time.monotonic()
    worker.send_signal(signal.SIGTERM)
    threading.Timer(1.5, hold.set).start()
    assert starve(worker) == 0
    print(f"\nA starved worker handed back {THREADS} runs in {time.monotonic() - began:.0f} s")

    with psycopg.connect(product.environment["DATABASE_URL"]) as database:
        runs = database.execute("SELECT status, crashes, count(*) FROM runs_run GROUP BY 1, 2").fetchall()
        payments = database.execute("SELECT state, count(*) FROM runs_toolcall GROUP BY 1").fetchall()
    assert runs == [("queued", 0, THREADS)]
    assert (payments, len(outside.visits["/pay"])) == ([("ok", PAYMENTS)], PAYMENTS)


def starve(process):
    """Lets it run for a fifth of the time, as a container's quota does, until it exits."""
    while process.poll() is None:
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.08)
        process.send_signal(signal.SIGCONT)
        time.sleep(0.02)
    return process.returncode
