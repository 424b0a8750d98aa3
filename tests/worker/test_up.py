"""`fleetdash up` as a user runs it: real web server, Celery worker and scheduler, on the database under test."""

import json
import os
import signal
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from apps.accounts.throttle import TRIES_FROM_A_CLIENT
from apps.worker.web_server import MAX_REQUEST_BYTES
from tests.support.judges import GROUNDED, rules
from tests.support.outside import api_error, calls, in_order, says, tool
from tests.support.prepared import install
from tests.support.product import Product, eventually
from tests.support.services import Postgres, Redis, free_port


@pytest.fixture(scope="module")
def services():
    if not os.environ.get("TEST_DATABASE_URL"):
        yield {}
        return
    with Postgres() as database, Redis() as broker:
        yield {"DATABASE_URL": database.url, "REDIS_URL": broker.url}


@pytest.fixture(scope="module")
def port():
    """The mail server's."""
    return free_port()


@pytest.fixture(scope="module")
def product(tmp_path_factory, _outside_server, services, port):
    options = {"EMAIL_URL": f"smtp://127.0.0.1:{port}", "FLEETDASH_LEASE_SECONDS": "8", "FLEETDASH_PROXIES": "1"}
    product = Product(tmp_path_factory.mktemp("home"), _outside_server.url, **services, **options)
    if not services:
        install(product)
    try:
        product.serve()
        yield product
    finally:
        product.close()


def test_a_chain_runs_from_the_command_line(product, outside):
    product.apply(
        "chain",
        {"a": outside.role("a", calls(tool("handoff_h", text="Hi")), says("Grüezi.")), "b": outside.role("b")},
        handoffs=[{"handoff": "h", "producer": "a", "consumer": "b", "schema": {"text": "string"}}],
    )
    done = product.command("run", "chain/a", "--wait", "--json")
    assert (done.returncode, json.loads(done.stdout)["output"]) == (0, "Grüezi.")
    assert "execute_tool handoff_h" in done.stderr
    [consumer] = product.api("GET", "/fleets/chain/runs?role=b")["items"]
    assert product.finished(consumer)["status"] == "succeeded"


def test_commands_fail_with_a_cause_and_the_promised_code(product, outside):
    product.apply("sad", {"a": outside.role("a", says("No.", "refusal"))})
    for arguments, code, cause in [
        (("run", "sad/a", "--wait"), 1, "refused"),
        (("run", "sda/a"), 2, "Did you mean 'sad'"),
        (("up", "--port", product.port), 1, "--port"),
        (("rnu",), 2, "Did you mean 'run'"),
    ]:
        done = product.command(*arguments)
        assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (code, True, False), done.stderr


def test_the_stock_exporter_delivers(product, outside):
    product.apply("seen", {"a": outside.role("a")})
    token = product.api("POST", "/fleets/seen/tokens", {"name": "exporter", "access": "ingest"})["token"]
    headers = {"Authorization": f"Bearer {token}"}
    exporter = OTLPSpanExporter(f"{product.url}/v1/traces", headers=headers, compression=Compression.Gzip)
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(exporter))
    tracer, usage = provider.get_tracer("test"), {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 25}
    with tracer.start_as_current_span("the root") as root:
        tracer.start_span("chat", attributes=usage).end()
    provider.shutdown()
    trace = product.api("GET", f"/fleets/seen/traces/{root.get_span_context().trace_id:032x}")
    assert (trace["name"], trace["span_count"], trace["usage"]["input_tokens"]) == ("the root", 2, 25)


def test_runs_that_fail_together_make_one_mail(product, outside, mailbox):
    roles = {"writer": outside.role("writer", api_error(401, "authentication_error"))}
    product.apply("crew", roles, owner="owner@example.com", outcomes={"briefing": {"role": "writer"}})
    for run in [product.start("crew", "writer") for _ in range(6)]:
        product.finished(run)
    product.apply("later", roles, owner="later@example.com")  # its mail marks the end of the wait
    product.start("later", "writer")
    eventually(lambda: len({to[0] for to, _ in mailbox.received}) == 2, "both mails")
    [mail] = [mail for to, mail in mailbox.received if to == ["owner@example.com"]]
    assert mail["Subject"].startswith("crew: The briefing is missing")
    assert f"{product.url}/fleets/crew/why/" in mail.get_body("plain").get_content()
    assert "Traceback" not in product.log


def test_sigterm_finishes_the_step_and_a_restart_goes_on_from_it(product, outside):
    hold = threading.Event()
    role = outside.role("a", calls(tool("pay"), hold=hold), says("Paid."), tools=["pay"])
    product.apply("stop", {"a": role}, tools={"pay": outside.http_tool("pay", {})})
    run, process = product.start("stop", "a"), product.processes[-1]
    eventually(lambda: outside.requests["a"])
    process.send_signal(signal.SIGTERM)
    threading.Timer(1, hold.set).start()
    assert process.wait(60) == 0
    product.serve()
    assert product.finished(run)["output"] == "Paid."
    assert ([request.turn for request in outside.requests["a"]], len(outside.visits["/pay"])) == ([0, 1], 1)
    assert "Traceback" not in product.log


def test_a_judge_outlives_a_killed_worker(product, outside):
    hold = threading.Event()
    outside.scripts["judge"] = in_order(rules("fail", hold=hold), rules("pass"))
    product.apply("judged", {"writer": outside.role("writer", evals=[GROUNDED])})
    run, process = product.start("judged", "writer"), product.processes[-1]
    eventually(lambda: outside.requests["judge"], "the judge's call")
    process.kill()
    process.wait()
    hold.set()
    product.serve()

    def judges():
        [item] = product.api("GET", "/fleets/judged/evals")["items"]
        return item["model_judged"]

    eventually(lambda: judges()["graded"], "the verdict")
    assert (judges()["passed"], judges()["graded"], len(outside.requests["judge"])) == (1, 1, 2)
    spans = product.api("GET", f"/runs/{run['id']}/spans")["items"]
    assert [span["status"] for span in spans if span["name"] == "judge grounded"] == ["ok"]


def test_a_body_past_the_limit_is_refused_before_it_is_sent(product):
    with closing(HTTPConnection("127.0.0.1", product.port, timeout=30)) as web:
        web.request("POST", "/v1/traces", headers={"Content-Length": str(MAX_REQUEST_BYTES + 1)})
        assert web.getresponse().status == 413


def test_the_server_passes_on_which_client_a_proxy_saw(product):
    def ask(number, client):
        form = {"email": f"nobody{number}@example.com", "csrfmiddlewaretoken": product.http.cookies["csrftoken"]}
        return product.http.post("/forgotten-password/", data=form, headers={"X-Forwarded-For": client}).status_code

    product.http.get("/forgotten-password/")  # it is throttled as signing in is, and hashes no password
    assert [ask(number, "192.0.2.1") for number in range(TRIES_FROM_A_CLIENT + 1)][-2:] == [200, 429]
    assert ask(0, "192.0.2.2") == 200
