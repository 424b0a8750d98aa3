"""Starts what a measure needs, on loopback, and stops it afterwards."""

import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path

import httpx2

from tests.support import prepared
from tests.support.outside import Outside
from tests.support.product import Product, eventually
from tests.support.services import Postgres, Redis, free_port

SQLITE, POSTGRES = "SQLite", "PostgreSQL"
NO_TELEMETRY = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "true",
}


class DurablePostgres(Postgres):
    def _command(self) -> list[str]:
        return [part for part in super()._command() if part != "--fsync=off"]


class Bench(ExitStack):
    def __init__(self, peers: Path) -> None:
        super().__init__()
        self.peers = peers

    def folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="fleetdash-bench-")))

    @cached_property
    def outside(self) -> Outside:
        server = Outside(strict=False)
        self.callback(server.close)
        return server

    @cached_property
    def postgres(self) -> Postgres:
        return self.enter_context(DurablePostgres())

    @cached_property
    def _migrated_database(self) -> str:
        url = self.postgres.create_database("migrated")
        with closing(Product(self.folder(), DATABASE_URL=url)) as product:
            assert product.spawn("migrate").wait() == 0, product.log
        return "migrated"

    def fleetdash(self, database: str = SQLITE, **environment: str) -> Product:
        """Not started yet. Its database is a copy of an empty one, since migrating takes longer than most measures."""
        home = self.folder()
        if database == POSTGRES:
            broker = self.enter_context(Redis())
            url = self.postgres.create_database(template=self._migrated_database)
            environment |= {"DATABASE_URL": url, "REDIS_URL": broker.url}
        else:
            prepared.copy_database(home / "db.sqlite3")
        environment["ANTHROPIC_API_KEY"] = "scripted-" * 12  # as long as a real one, so that spans are masked for it
        product = Product(home, self.outside.url, **environment)
        self.callback(product.close)
        return product

    def mlflow(self, folder: Path, store: str = "") -> tuple[subprocess.Popen[bytes], str]:
        """Returns once its first page is served."""
        port, store = free_port(), store or f"sqlite:///{folder}/mlflow.db"
        command = [self.peers / "bin/mlflow", "server", "-h", "127.0.0.1", "-p", str(port), "-w", "1"]
        with (folder / "log.txt").open("ab") as log:
            process = subprocess.Popen(
                [*command, "--backend-store-uri", store],
                cwd=folder,
                env=os.environ | NO_TELEMETRY,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.callback(stop_group, process)
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: serves(url), "MLflow", 300)
        return process, url


def serves(url: str) -> bool:
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False, verify=False, follow_redirects=True).is_success
    return False


def stop_group(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def report(label: str, text: str) -> None:
    print(f"  {label:<28}{text}", flush=True)
