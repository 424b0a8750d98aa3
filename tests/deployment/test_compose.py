"""The Compose file's own commands, variables and health checks, as processes. Only hosts, ports and paths differ."""

import json
import re
import secrets
import shutil
import signal
import ssl
import subprocess
import tomllib
from pathlib import Path

import httpx2
import pytest
import yaml

from apps.core import durations
from apps.worker.components import REQUEST_GRACE_SECONDS, SENDING_GRACE_SECONDS, TOOL_GRACE_SECONDS
from tests.support.outside import says
from tests.support.product import eventually
from tests.support.services import Nginx, PgBouncer, Redis

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PARTS = ("web", "worker", "scheduler")
MANUAL = (ROOT / "docs/operating.md").read_text()
SHOW_IDLE_TIMEOUT = "from apps.core import rows; print(*rows.first('SHOW idle_in_transaction_session_timeout'))"

needs_servers = pytest.mark.skipif(
    not all(server.available() for server in (Redis, Nginx, PgBouncer)), reason="needs Redis, nginx and PgBouncer"
)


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


def test_what_is_in_the_env_file_is_honoured():
    environment = SERVICES["web"]["environment"]
    fixed = [name for name, text in environment.items() if f"${{{name}:" not in text]
    assert fixed == ["PGPASSWORD", "FLEETDASH_HOME"]
    assert interpolated(environment["DATABASE_URL"], {"DATABASE_URL": "postgres://own/db"}) == "postgres://own/db"
    assert interpolated(environment["DATABASE_URL"], {}) == "postgres://fleetdash@postgres/fleetdash"


def test_the_image_has_the_other_hosts_of_claude_and_can_have_the_browser():
    extras = SERVICES["web"]["build"]["args"]["EXTRAS"]
    assert interpolated(extras, {}) == "[bedrock,vertex]"
    [advised] = re.findall(r"`FLEETDASH_EXTRAS=(.+?)`", MANUAL)
    offered = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(interpolated(extras, {"FLEETDASH_EXTRAS": advised}).strip("[]").split(",")) == offered.keys() - {"dev"}


@needs_servers
def test_the_services_come_up_behind_nginx_and_pgbouncer_and_finish_a_run(installation, postgres, outside):
    product = installation()
    [server_block] = re.findall(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)
    with Redis() as redis, PgBouncer(postgres, "session") as pooler, Nginx(server_block, product.port) as nginx:
        url = f"https://127.0.0.1:{nginx.port}"
        dotenv = {
            "DJANGO_SECRET_KEY": secrets.token_hex(32),
            "POSTGRES_PASSWORD": "a/b@c",
            "DATABASE_URL": pooler.create_database(),
            "REDIS_URL": redis.url,
            "FLEETDASH_URL": url,
            "FLEETDASH_PROXIES": "1",
        }
        environment = {name: interpolated(text, dotenv) for name, text in SERVICES["web"]["environment"].items()}
        product.environment |= dotenv | environment | {"FLEETDASH_HOME": str(product.home)}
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
        assert product.command("shell", "-v0", "-c", SHOW_IDLE_TIMEOUT).stdout.split() == ["30s"]

        trusting = ssl.create_default_context(cafile=nginx.certificate.path)
        with product.http as direct:
            product.http = httpx2.Client(base_url=url, verify=trusting, timeout=30, trust_env=False)
            assert direct.get("/sign-in/").headers["Location"] == f"{url}/sign-in/"
            check_a_form_can_be_sent(product.http, url)
            product.use_token(product.create_token())
            product.apply("crew", {"a": outside.role("a", says("Hello."))})
            check_a_collector_gets_through(product, direct)
        run = product.finished(product.start("crew", "a"))
        assert run["output"] == "Hello."

        for process in parts:
            process.send_signal(signal.SIGTERM)
        assert [process.wait(40) for process in parts] == [0, 0, 0]
        lines = [json.loads(line) for line in product.log.splitlines() if line.startswith("{")]
        assert {line["trace_id"] for line in lines if line.get("run_id") == run["id"]} == {run["trace_id"]}


def check_a_form_can_be_sent(browser, origin):
    page = browser.get("/sign-in/")
    assert "Secure" in page.headers["Set-Cookie"]
    assert "max-age=31536000" in page.headers["Strict-Transport-Security"]
    form = {"csrfmiddlewaretoken": page.cookies["csrftoken"], "username": "nobody@example.com", "password": "wrong"}
    assert browser.post("/sign-in/", data=form, headers={"Origin": origin}).status_code == 200


def check_a_collector_gets_through(product, direct):
    token = product.api("POST", "/fleets/crew/tokens", {"name": "collector", "access": "ingest"})["token"]
    batch = "{}".ljust(2_000_000)

    def send(client, **headers):
        headers |= {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        return client.post("/v1/traces", content=batch, headers=headers).status_code

    assert [send(product.http), send(product.http, Host="other")] == [200, 400]
    assert [send(direct, Host="web:8000"), send(direct)] == [200, 301]
    assert direct.get("/sign-in/", headers={"Host": "web:8000"}).status_code == 301


@needs_servers
def test_pgbouncer_in_transaction_mode(installation, postgres, outside):
    with PgBouncer(postgres, "transaction") as pooler:
        product = installation(DATABASE_URL=pooler.create_database(), FLEETDASH_DB_POOL_MODE="transaction")
        assert [process.wait(120) for process in [product.spawn("migrate") for _ in range(2)]] == [0, 0], product.log
        product.serve()
        product.apply("crew", {"a": outside.role("a", says("Hello."))})
        runs = [product.start("crew", "a") for _ in range(8)]
        assert {product.finished(run)["output"] for run in runs} == {"Hello."}
        assert not re.search("WARNING|ERROR", product.log), product.log


def test_two_migrations_at_once_on_sqlite(installation):
    product = installation()
    assert [process.wait(120) for process in [product.spawn("migrate") for _ in range(2)]] == [0, 0], product.log


def test_doctor_names_a_database_that_is_away(installation, postgres):
    result = installation(DATABASE_URL=postgres.url + "_absent").command("doctor")
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "does not exist" in result.stdout
    assert "correct DATABASE_URL" in result.stdout
