import base64

import pytest
from django.db import OperationalError

from apps.fleets import tokens
from tests.support.crew import Crew, drain
from tests.support.outside import calls, says, tool

BEFORE_YEAR_ONE = base64.urlsafe_b64encode(b'["0001-01-01T00:00+23:00", "%s"]' % (b"0" * 32)).decode()
FILE = "fleet: crew\nroles:\n  a:\n    prompt: You play a.\n"


@pytest.fixture
def simple(crew, outside):
    script = [calls(tool("memory_write", key="n/a b/ü", value={"n": 1})), says("Done.")]
    crew.apply({"a": outside.role("a", *script, memory={"write": ["n"]})})


def test_a_fleet_is_applied_exported_and_refused_with_its_line(api):
    assert api("PUT", "/fleets/crew", FILE).json()["changed"]
    assert not api("PUT", "/fleets/crew", api("GET", "/fleets/crew").content).json()["changed"]
    bad = api("PUT", "/fleets/crew", FILE + "    modle: x\n")
    assert bad.status_code == 400
    assert all(part in bad.json()["detail"] for part in ("5", "modle", "model"))
    assert api("PUT", "/fleets/crew", FILE + "#" * 9_000_000).status_code == 413
    assert api("PUT", "/fleets/other", FILE.replace("crew", "other"), access="own").status_code == 404


def test_a_run_from_start_to_its_spans_and_memory(api, simple):
    started = api("POST", "F/roles/a/runs")
    assert (started.status_code, started.json()["status"], started.json()["trigger"]) == (202, "queued", "api")
    assert api("GET", "F/queue").json()["queued"][0]["position"] == 1
    drain()
    run = api("GET", f"/runs/{started.json()['id']}").json()
    assert run["usage"] == {"input_tokens": 200, "output_tokens": 20, "cost_usd": 0.0006}
    spans = api("GET", f"/runs/{run['id']}/spans").json()["items"]
    assert [span["kind"] for span in spans] == ["agent", "model", "tool", "memory", "model"]
    trace = api("GET", f"F/traces/{run['trace_id']}").json()
    assert (trace["name"], trace["span_count"], trace["usage"]) == ("invoke_agent a", 5, run["usage"])
    assert api("GET", "F/memory/entries/n/a%20b/%C3%BC").json()["value"] == {"n": 1}
    assert api("DELETE", "F/memory/entries/n/a%20b/%C3%BC").status_code == 204
    assert [event["op"] for event in api("GET", "F/memory/events").json()["items"]] == ["evict", "write"]
    assert api("POST", f"/runs/{run['id']}/cancel").status_code == 409
    assert api("POST", f"/runs/{run['id']}/retry").json()["retry_of"] == run["id"]


def test_pages_follow_each_other_without_gaps_while_rows_arrive(api, simple, crew):
    expected = [str(crew.start("a").id) for _ in range(5)][::-1]
    seen, cursor = [], ""
    while cursor is not None:
        page = api("GET", f"F/runs?limit=2&cursor={cursor}").json()
        seen, cursor = seen + [run["id"] for run in page["items"]], page["next"]
        crew.start("a")
    assert seen == expected


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "named"),
    [
        ("GET", "F/runs?limit=1001", None, 400, "limit"),
        ("GET", "F/runs?status=lost", None, 400, "status"),
        ("GET", "F/runs?cursor=nonsense", None, 400, "cursor"),
        pytest.param("GET", "F/runs?cursor=" + "W1tb" * 1000, None, 400, "cursor", id="nested-cursor"),
        ("DELETE", "F/runs", None, 405, "GET"),
        ("GET", "F/runs?cursor=WyJ4IiwieSJd", None, 400, "cursor"),
        ("GET", "F/runs?cursor=W251bGwsW11d", None, 400, "cursor"),
        (
            "GET",
            f"F/runs?cursor={BEFORE_YEAR_ONE}",
            None,
            400,
            "cursor",
        ),
        ("GET", "/runs/17", None, 404, "17"),
        ("GET", "/fleets/a%00b/runs", None, 404, "fleet"),
        ("GET", "F/memory/entries/a%00", None, 404, "entry"),
        ("GET", "/nothing", None, 404, "route"),
        ("POST", "F/roles/b/runs", {}, 404, "'b'"),
        ("POST", "F/roles/a/runs", "{not json", 400, "body"),
        ("POST", "F/roles/a/runs", {"inptu": "x"}, 400, "inptu"),
        ("POST", "F/roles/a/runs", {"idempotency_key": "k" * 256}, 400, "255"),
        ("POST", "F/tokens", {"name": "t", "access": "root"}, 400, "access"),
        ("POST", "F/conversations/absent/fork", {"name": "x"}, 404, "absent"),
    ],
)
def test_a_bad_request_is_told_what_is_wrong(api, simple, method, path, body, status, named):
    response = api(method, path, body)
    assert response.status_code == status
    assert named in response.json()["detail"]


def test_awkward_text_is_accepted(api, simple):
    body = {"input": "a\x00\ud83e", "conversation": "c\x00", "idempotency_key": "\ud83e"}
    assert api("POST", "F/roles/a/runs", body).json()["input"] == "a\ufffd\ufffd"


def test_a_fleets_token_finds_nothing_of_another_fleet(api, simple, outside):
    other = Crew("other")
    other.apply({"a": outside.role("a")})
    run = other.start("a")
    for method, path in [
        ("GET", f"/runs/{run.id}"),
        ("POST", f"/runs/{run.id}/cancel"),
        ("GET", f"F/traces/{run.trace_id}"),
    ]:
        assert api(method, path, access="own").status_code == 404
    assert [fleet["slug"] for fleet in api("GET", "/fleets", access="view").json()["items"]] == ["crew"]


def test_openapi_describes_the_routes_to_a_token(api, client):
    assert "/api/v1/fleets/{fleet}/roles/{role}/runs" in api("GET", "/openapi.json").json()["paths"]
    assert client.get("/api/v1/openapi.json").status_code == 401


def test_a_database_outage_is_503(api, simple, monkeypatch):
    def down(_):
        raise OperationalError("Connection refused")

    monkeypatch.setattr(tokens, "authenticate", down)
    response = api("GET", "F/runs")
    assert (response.status_code, response.headers["Retry-After"]) == (503, "2")
