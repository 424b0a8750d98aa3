import json
from pathlib import Path

import pytest

from apps.agents.openapi import document, loading
from apps.agents.openapi.operations import DocumentFailure
from apps.diagnosis.explain import explain_run
from apps.fleets import tokens
from apps.fleets.problems import InvalidDefinition
from tests.support.crew import TESTER, Crew
from tests.support.outside import calls, says, tool

SHOP = (Path(__file__).parent / "shop.yaml").read_text()


@pytest.fixture
def use(crew, outside, monkeypatch):
    """Runs a role whose model makes these calls, and gives the run and the results as (text, failed)."""
    monkeypatch.setenv("FLEETDASH_SECRET_KEY", "open-sesame")
    outside.serve("/shop.yaml", SHOP)

    def use(*uses, script=None, tools=("shop",), trial=False, **openapi):
        openapi = {"url": outside.url + "/shop.yaml", "headers": {"X-Key": "${KEY}"}} | openapi
        role = outside.role("a", *script or [calls(*uses), says("Done.")], tools=tools)
        crew.apply({"a": role}, tools={"shop": {"openapi": openapi}})
        run = crew.run("a", trial=trial)
        return run, [(each["content"], each["is_error"]) for each in outside.requests["a"][-1].results]

    return use


def test_each_field_goes_where_the_document_says(use, outside):
    for path in ("", "/a%2Fb", "/7", "/7/refund"):
        outside.serve(f"/api/v2/orders{path}", {"ok": True})
    search = {"status": ["new", "paid"], "ids": [1, 2], "filter": {"to": "x"}, "country": "NO", "X-Region": "eu"}
    order = {"item": {"name": "Desk", "parts": [{"name": "Leg"}]}, "note": None}
    _, told = use(
        tool("shop__listOrders", **search, **{"page[size]": 5}),
        tool("shop__createOrder", **order),
        tool("shop__getOrder", id="a/b"),
        tool("shop__put_orders_id", id="7", body=["gift"]),
        tool("shop__refundOrder", id="7", amount=9.5, meta={"by": "a b"}),
    )
    assert told == [('{"ok": true}', False)] * 5

    listed, created = sorted(outside.visits["/api/v2/orders"], key=lambda visit: visit.method)
    query = {"status": ["new", "paid"], "ids": ["1,2"], "filter[to]": ["x"], "country": ["NO"], "page[size]": ["5"]}
    assert (listed.query, listed.headers["X-Region"], listed.headers["X-Key"]) == (query, "eu", "open-sesame")
    assert (created.json, created.headers["Content-Type"]) == (order, "application/json")
    assert outside.visits["/api/v2/orders/7"][0].json == ["gift"]
    assert outside.visits["/api/v2/orders/7/refund"][0].body == b"amount=9.5&meta%5Bby%5D=a+b"
    assert "X-Key" not in outside.visits["/shop.yaml"][0].headers

    offered = outside.requests["a"][-1].tools
    assert offered["shop__getOrder"]["description"] == "Reads one order.\n\nGET /orders/{id}"
    assert list(offered["shop__createOrder"]["input_schema"]["properties"]) == ["item", "note"]
    assert not {"shop__upload", "shop__flawed"} & set(offered)


def test_an_input_is_checked_against_the_document(use, outside):
    _, told = use(
        tool("shop__createOrder", item={"name": "Desk", "parts": [{}]}),
        tool("shop__listOrders", **{"page[size]": 0}),
        tool("shop__getOrder", id=".."),
        tool("shop__refundOrder", id="7"),
    )
    assert [failed for _, failed in told] == [True] * 4
    assert list(outside.visits) == ["/shop.yaml"]


def test_a_document_cannot_name_a_secret(use, outside):
    use(tool("shop__prying", KEY="x"))
    assert len(outside.visits) == 2
    assert "open-sesame" not in "".join(outside.visits)


def test_a_trial_executes_only_what_reads(use, outside):
    outside.serve("/api/v2/orders/7", {})
    _, told = use(tool("shop__getOrder", id="7"), tool("shop__refundOrder", id="7", amount=1), trial=True)
    assert [failed for _, failed in told] == [False, True]


def test_only_the_picked_are_offered_and_those_that_cannot_be_say_why(use, outside):
    picked = ["getOrder", "upload", "flawed", "getOrdr"]
    run, told = use(*[tool(f"shop__{name}") for name in picked[1:]], operations=picked)
    assert set(outside.requests["a"][-1].tools) == {f"shop__{name}" for name in picked}
    for (text, _), reason in zip(told, ["multipart/form-data", "other.yaml#/Name", "'getOrder'"], strict=True):
        assert reason in text
    assert explain_run(run).causes[0].code == "tool_failed"
    with pytest.raises(InvalidDefinition, match="not among the operations of shop"):
        use(operations=["getOrder"], tools=["shop__refundOrder"])


def test_a_run_keeps_its_operations_and_a_later_one_sees_the_change(use, outside):
    outside.serve("/api/v2/orders/7", {"version": 2})
    outside.serve("/api/v3/orders/7", {"version": 3})

    def change_meanwhile(request):
        outside.serve("/shop.yaml", SHOP.replace("default: 2", "default: 3"))
        return says("Done.") if request.results else calls(tool("shop__getOrder", id="7"))

    assert use(script=[change_meanwhile])[1] == [('{"version": 2}', False)]
    assert use(tool("shop__getOrder", id="7"))[1] == [('{"version": 3}', False)]
    outside.serve("/shop.yaml", "Down.", status=503)
    assert use(tool("shop__getOrder", id="7"))[1] == [('{"version": 3}', False)]


def test_credentials_go_only_to_the_named_server(use, outside):
    url = outside.serve("/private.yaml", "Who are you?", status=401)
    _, [(told, _)] = use(tool("shop__getOrder"), url=url, server="https://shop.example.com")
    assert told == "The tools of the OpenAPI document shop could not be listed: HTTP 401."
    assert [visit.headers["X-Key"] for visit in outside.visits["/private.yaml"]] == [None]


def test_a_small_document_cannot_take_much_memory(use, outside, monkeypatch):
    monkeypatch.setattr(loading, "MAX_MEMORY_BYTES", 100 * 1024 * 1024)
    levels = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 9)}]" for level in range(1, 12)]
    url = outside.serve("/bomb.yaml", "\n".join(["openapi: 3.1.0", f"l0: &l0 {'x' * 1000}", *levels]))
    assert "too much memory" in use(tool("shop__x"), url=url)[1][0][0]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"swagger": "2.0"}', "Swagger 2"),
        ("<!DOCTYPE html><p>Docs", "a web page"),
        ("a: b\n\tc: d", "line 2 is not valid YAML .line 2 is indented with a tab"),
        ("a: b\nc:\xa0d\ne: f", "line 2 has a no-break space"),
        ('{"openapi": "3.0.3",\n}', r"line \d is not valid JSON \(\w"),
        ('// Ours\n{"openapi": "3.0.3"}', "a comment"),
        ("```yaml\nopenapi: 3.0.3\n```", "code fence"),
        ("\r\n", "it is empty"),
        ("{}", "not an OpenAPI 3"),
    ],
)
def test_what_is_no_document_is_named(text, reason):
    with pytest.raises(DocumentFailure, match=reason):
        document.read(text, None, [])


def test_stray_characters_in_a_description_cost_nothing(use, outside):
    as_json = '{"openapi": "3.1.0", "paths": {"/a": {"get": {"summary": "Reads\tone.\nOr two."}}}}'
    assert document.read(as_json, None, [])[0].summary == "Reads\tone.\nOr two."

    outside.serve("/api/v2/orders/7", {"ok": True})
    outside.serve("/shop.yaml", SHOP.replace("Reads one order.", '"Reads\x92one\x1border.\\0"'))
    assert use(tool("shop__getOrder", id="7"))[1] == [('{"ok": true}', False)]


def test_a_server_variable_without_a_default_is_not_guessed(use, outside):
    outside.serve("/shop.yaml", SHOP.replace("default: 2", "default: null"))
    [(told, failed)] = use(tool("shop__getOrder", id="7"))[1]
    assert (failed, "{version}" in told) == (True, True)


def test_a_role_works_fleetdash_s_own_api_from_its_document(
    transactional_db, live_server, outside, settings, monkeypatch
):
    settings.FLEETDASH_PRIVATE_HOSTS = [*settings.FLEETDASH_PRIVATE_HOSTS, "localhost"]
    other = Crew("other")
    fleet = other.apply({"b": outside.role("b", paused=False)})
    monkeypatch.setenv("FLEETDASH_SECRET_OWN", tokens.create_token("t", access="own", fleet=fleet, actor=TESTER)[1])

    def work(request):
        named = {tool["description"].splitlines()[-1]: name for name, tool in request.tools.items()}
        steps = [
            calls(tool(named["POST /api/v1/fleets/{fleet}/roles/{role}/runs"], fleet="other", role="b", input="Hi.")),
            calls(tool(named["GET /api/v1/fleets/{fleet}/runs"], fleet="other", limit=1)),
        ]
        return steps[request.turn] if request.turn < 2 else says(request.results[0]["content"])

    crew = Crew(periodic_jobs=False)
    api = {"url": f"{live_server.url}/api/v1/openapi.json", "headers": {"Authorization": "Bearer ${OWN}"}}
    crew.apply({"a": outside.role("a", work, tools=["api"])}, tools={"api": {"openapi": api}})
    run = crew.run("a")

    [started] = other.runs("b")
    assert started.input == "Hi."
    assert [each["id"] for each in json.loads(run.output)["items"]] == [str(started.id)]
