"""A web server, three workers and two schedulers on a PostgreSQL and a Redis of their own, and ways to hurt them."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import redis
from psycopg.rows import dict_row

from tests.support.product import Product, eventually

LEASE_SECONDS = 4

# The database itself notes how many runs hold a slot at each claim, so no peak slips between two samples.
WATCH_SLOTS = """
CREATE TABLE chaos_peak (fleet_id bigint, in_fleet bigint, in_role bigint);
CREATE FUNCTION note_peak() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_advisory_xact_lock(NEW.fleet_id);
    INSERT INTO chaos_peak SELECT NEW.fleet_id, count(*), count(*) FILTER (WHERE role_id = NEW.role_id)
        FROM runs_run WHERE fleet_id = NEW.fleet_id AND status = 'running' AND replay_id IS NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER watch_slots AFTER UPDATE OF status ON runs_run
    FOR EACH ROW WHEN (NEW.status = 'running' AND NEW.replay_id IS NULL) EXECUTE FUNCTION note_peak();
"""


class Cluster:
    def __init__(self, home, outside, database, broker, dice):
        self.outside, self.database, self.broker, self.dice = outside, database, broker, dice
        environment = {"DATABASE_URL": database.url, "REDIS_URL": broker.url, "FLEETDASH_WORKER_THREADS": "3"}
        self.product = Product(home, outside.url, **environment)
        self.faults = [
            self.kill_worker,
            self.freeze_worker,
            self.stop_worker,
            self.kill_scheduler,
            self.freeze_redis,
            self.flush_redis,
            self.restart_redis,
            self.restart_postgres,
        ]

    def start(self):
        assert self.product.command("migrate").returncode == 0
        # Only now, since PostgreSQL ends a transaction that idles for a lease, and a migration may.
        self.product.environment["FLEETDASH_LEASE_SECONDS"] = str(LEASE_SECONDS)
        self.query(WATCH_SLOTS)
        self.workers = [self.product.spawn("worker") for _ in range(3)]
        self.schedulers = [self.product.spawn("scheduler") for _ in range(2)]
        self.product.serve("web")
        self.wait_for_workers()

    def query(self, sql):
        with psycopg.connect(self.database.url, row_factory=dict_row) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def count(self, rows):
        return self.query(f"SELECT count(*) FROM {rows}")[0]["count"]

    def wait_for_workers(self):
        def reported():
            pids = {int(row["name"].split(":")[1]) for row in self.query("SELECT name FROM engine_process")}
            return all(worker.pid in pids for worker in self.workers)

        eventually(reported, "the workers to report", 120)

    def busy_worker(self):
        """The index of a worker that holds a run, if any does."""
        busy = {row["worker"] for row in self.query("SELECT worker FROM runs_run WHERE status = 'running'")}
        holding = [n for n, worker in enumerate(self.workers) if any(f":{worker.pid}:" in name for name in busy)]
        return self.dice.choice(holding or range(len(self.workers)))

    def replace_worker(self, number):
        n = self.busy_worker()
        self.workers[n].send_signal(number)
        code = self.workers[n].wait(60)
        self.workers[n] = self.product.spawn("worker")
        self.wait_for_workers()
        return code

    def kill_worker(self):
        self.replace_worker(signal.SIGKILL)

    def stop_worker(self):
        assert self.replace_worker(signal.SIGTERM) == 0

    def freeze_worker(self):
        worker = self.workers[self.busy_worker()]
        worker.send_signal(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + 2)
        worker.send_signal(signal.SIGCONT)

    def kill_scheduler(self):
        self.schedulers.pop(0).kill()
        self.schedulers.append(self.product.spawn("scheduler"))

    def freeze_redis(self):
        """For longer than its clients' timeouts. A request that waited for it would outlast the client's own."""
        limits = {"max_parallel_runs": 20, "max_parallel_runs_per_role": 20, "queue_timeout": "1h"}
        self.product.apply("bystander", {"caller": self.outside.role("caller")}, limits=limits)
        with self.broker.frozen(), ThreadPoolExecutor(20) as callers:
            accepted = list(callers.map(lambda _: self.product.start("bystander", "caller"), range(20)))
            assert self.product.http.get("/healthz").is_success
            time.sleep(6)
        assert {self.product.finished(run)["status"] for run in accepted} == {"succeeded"}

    def flush_redis(self):
        with redis.Redis.from_url(self.broker.url) as client:
            client.flushall()

    def restart_redis(self):
        self.broker.stop()
        time.sleep(1)
        self.broker.start()

    def restart_postgres(self):
        self.database.stop()
        assert self.product.http.get("/api/v1/fleets").status_code == 503
        self.database.start()
