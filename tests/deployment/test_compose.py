"""The Compose file's own commands, variables and health checks, as processes. Only hosts, ports and paths differ."""

import json
import re
import secrets
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from apps.core import durations
from apps.worker.components import REQUEST_GRACE_SECONDS, SENDING_GRACE_SECONDS, TOOL_GRACE_SECONDS
from tests.support.outside import says
from tests.support.product import eventually
from tests.support.services import Redis

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PARTS = ("web", "worker", "scheduler")
URL = "https://fleetdash.example.com"


def interpolated(text, variables):
    while match := re.search(r"\$\{(\w+):([-?])([^${}]*)\}", text):
        name, kind, default = match.groups()
        text = text.replace(match[0], variables[name] if kind == "?" else variables.get(name, default))
    return text


def test_no_secret_has_a_default_and_nothing_runs_as_root():
    environment = SERVICES["migrate"]["environment"]
    assert [SERVICES[part]["environment"] for part in PARTS] == [environment] * 3
    assert environment["PGPASSWORD"] == SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD"]
    for name in ("DJANGO_SECRET_KEY", "PGPASSWORD"):
        with pytest.raises(KeyError):
            interpolated(environment[name], {})
    for part, needs in {"worker": TOOL_GRACE_SECONDS + SENDING_GRACE_SECONDS, "web": REQUEST_GRACE_SECONDS}.items():
        assert durations.parse(SERVICES[part]["stop_grace_period"]).seconds > needs + 5
    assert re.findall("^USER (.+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]


def test_the_services_come_up_healthy_in_production_mode_and_finish_a_run(installation, postgres, outside):
    if not Redis.available():
        pytest.skip("Redis is not installed.")
    dotenv = {"DJANGO_SECRET_KEY": secrets.token_hex(32), "POSTGRES_PASSWORD": "a/b@c", "FLEETDASH_URL": URL}
    with Redis() as redis:
        product = installation()
        environment = {name: interpolated(text, dotenv) for name, text in SERVICES["web"]["environment"].items()}
        product.environment |= environment | {
            "DATABASE_URL": postgres.create_database(),
            "REDIS_URL": redis.url,
            "FLEETDASH_HOME": str(product.home),
        }
        here = {"8000": product.port, "5432": postgres.port, "6379": redis.port, "0.0.0.0": "127.0.0.1"}

        def local(words):
            return [str(here.get(word, word)) for word in words]

        def healthy(service):
            _, program, *arguments = local(SERVICES[service]["healthcheck"]["test"])
            if program == "fleetdash":
                return product.command(*arguments).returncode == 0
            return subprocess.run([shutil.which(program), *arguments], capture_output=True).returncode == 0

        assert [healthy(service) for service in ("postgres", "redis", "web")] == [True, True, False]
        twice = [product.spawn(*SERVICES["migrate"]["command"][1:]) for _ in range(2)]
        assert [process.wait(120) for process in twice] == [0, 0], product.log
        assert product.log.count("No migrations to apply") == 1
        assert not healthy("worker")

        parts = [product.spawn(*local(SERVICES[part]["command"][1:])) for part in PARTS]
        eventually(lambda: all(map(healthy, PARTS)), "every health check")
        assert product.command("check", "--deploy", "--fail-level", "WARNING").stdout.endswith("(0 silenced).\n")
        assert product.command("doctor").returncode == 0

        assert product.http.get("/sign-in/").headers["Location"] == f"{URL}/sign-in/"
        product.http.headers.update({"X-Forwarded-Proto": "https", "Host": "fleetdash.example.com"})
        page = product.http.get("/sign-in/")
        assert "Secure" in page.headers["Set-Cookie"]
        assert "max-age=31536000" in page.headers["Strict-Transport-Security"]

        product.http.headers["Authorization"] = f"Bearer {product.command('token', 'create', 'ci').stdout.split()[-1]}"
        product.apply("crew", {"a": outside.role("a", says("Hello."))})
        run = product.finished(product.start("crew", "a"))
        assert run["output"] == "Hello."

        for process in parts:
            process.send_signal(signal.SIGTERM)
        assert [process.wait(40) for process in parts] == [0, 0, 0]
        lines = [json.loads(line) for line in product.log.splitlines() if line.startswith("{")]
        assert {line["trace_id"] for line in lines if line.get("run_id") == run["id"]} == {run["trace_id"]}


def test_two_migrations_at_once_on_sqlite(installation):
    product = installation()
    assert [process.wait(120) for process in [product.spawn("migrate") for _ in range(2)]] == [0, 0], product.log


def test_doctor_names_a_database_that_is_away(installation, postgres):
    result = installation(DATABASE_URL=postgres.url + "_absent").command("doctor")
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "does not exist" in result.stdout
    assert "correct DATABASE_URL" in result.stdout
