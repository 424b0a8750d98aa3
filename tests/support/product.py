"""The real `fleetdash` command in processes of its own, and a client for its API."""

import json
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import httpx2

from tests.support.services import free_port

MANAGE = Path(__file__).parents[2] / "manage.py"
FINISHED = {"succeeded", "failed", "timed_out", "over_budget", "turned_away", "cancelled"}

_AT_ANOTHER_TIME = """
import datetime, socket
from apps.core import clock
from fleetdash.cli import main
socket.gethostname = lambda: "example"
with clock.travel(datetime.timedelta(seconds={seconds})):
    main()
"""


def eventually(probe, what="it", seconds=60):
    """The probe's first true result."""
    deadline = time.monotonic() + seconds
    while True:
        asked = time.monotonic()
        if result := probe():
            return result
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(min(0.05 + 8 * (time.monotonic() - asked), 1))  # a costly probe would slow down what it waits for


class Product:
    program = (sys.executable, MANAGE)

    def __init__(self, home, model_url="", **environment):
        self.home, self.port, self.processes = Path(home), free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = os.environ | {
            "DJANGO_SETTINGS_MODULE": "fleetdash.settings",
            "FLEETDASH_HOME": str(home),
            "DATABASE_URL": "",
            "REDIS_URL": "",
            **({"ANTHROPIC_API_KEY": "scripted", "ANTHROPIC_BASE_URL": model_url} if model_url else {}),
            **environment,
        }
        self.http = httpx2.Client(base_url=self.url, timeout=30, trust_env=False)

    @property
    def log(self):
        return (self.home / "log.txt").read_text()

    def set_clock(self, moment):
        """For the processes that start from now on."""
        seconds = (moment - datetime.now(UTC)).total_seconds()
        self.program = (sys.executable, "-c", _AT_ANOTHER_TIME.format(seconds=seconds))

    def command(self, *arguments, **options):
        command = [*self.program, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=120, **options)

    def spawn(self, *arguments):
        with (self.home / "log.txt").open("ab") as log:
            command = [*self.program, *map(str, arguments)]
            self.processes.append(subprocess.Popen(command, env=self.environment, stdout=log, stderr=log))
        return self.processes[-1]

    def serve(self, command="up", *arguments):
        """Starts a command that listens, waits until it does, and signs the client in."""
        process = self.spawn(command, "--port", self.port, *arguments)

        def healthy():
            assert process.poll() is None, self.log
            try:
                return self.http.get("/healthz").is_success
            except httpx2.TransportError:
                return False

        eventually(healthy, f"fleetdash {command}", seconds=180)
        if command != "demo" and "Authorization" not in self.http.headers:
            self.use_token(self.create_token())
        return process

    def create_token(self):
        return self.command("token", "create", "test").stdout.split()[-1]

    def use_token(self, token):
        self.http.headers["Authorization"] = f"Bearer {token}"

    def api(self, method, path, body=None):
        response = self.http.request(method, f"/api/v1{path}", content=None if body is None else json.dumps(body))
        assert response.is_success, f"{method} {path}: {response.text}"
        return response.json()

    def apply(self, fleet, roles, **keys):
        return self.api("PUT", f"/fleets/{fleet}", {"fleet": fleet, "roles": roles, **keys})

    def start(self, fleet, role, text="Go.", **keys):
        return self.api("POST", f"/fleets/{fleet}/roles/{role}/runs", {"input": text, **keys})

    def fresh(self, run):
        return self.api("GET", f"/runs/{run['id']}")

    def finished(self, run):
        return eventually(lambda: (now := self.fresh(run))["status"] in FINISHED and now, f"run {run['id']} to end")

    def close(self):
        self.http.close()
        for process in self.processes:
            if process.poll() is None:
                process.send_signal(signal.SIGKILL)
            process.wait()
