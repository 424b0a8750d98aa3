"""Starts what a measure needs, on loopback, and stops it afterwards."""

import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import httpx2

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
    def __init__(self, peers: Path, keep: Path | None) -> None:
        super().__init__()
        self.peers, self.keep = peers, keep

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

    def fleetdash(self, database: str = SQLITE, home: Path | None = None, **environment: str) -> Product:
        """Not started yet."""
        if database == POSTGRES:
            broker = self.enter_context(Redis())
            environment |= {"DATABASE_URL": self.postgres.create_database(), "REDIS_URL": broker.url}
        environment["ANTHROPIC_API_KEY"] = "scripted-" * 12  # as long as a real one, so that spans are masked for it
        product = Product(home or self.folder(), self.outside.url, **environment)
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
