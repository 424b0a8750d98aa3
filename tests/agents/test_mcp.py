import functools
import gzip
import json
import re
import threading

import anyio
import pytest
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from apps.agents import toolbox
from apps.agents.tools import mcp
from apps.agents.tools.base import Offer
from apps.diagnosis.explain import explain_run
from apps.fleets.definitions import InvalidDefinition
from apps.fleets.tool_names import names_for
from apps.runs import faults
from apps.web import http
from tests.support.mcp_server import serving
from tests.support.outside import Raw, calls, says, tool
from tests.support.product import free_port

server, requests, refunds = MCPServer("crm", log_level="WARNING"), [], []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def find(customer: str) -> dict:
    """Finds a customer."""
    if customer == "nobody":
        raise ToolError("No such customer.")
    return {"name": customer, "since": 1700000000}


@server.tool(name="orders.refund")
def refund(amount: int) -> str:
    refunds.append(amount)
    return "Refunded."


@server.tool()
async def slow() -> str:
    await anyio.sleep(30)
    return "Late."


@server.tool()
def dump() -> str:
    return "x" * (http.MAX_BYTES + 1)


@server.tool()
def photo() -> Image:
    return Image(data=b"png", format="png")


@pytest.fixture(scope="module")
def url():
    with serving(server, requests) as url:
        yield url


@pytest.fixture
def use(crew, outside, url):
    """Runs a role whose model makes these calls, and gives the run and the results that the model saw."""
    requests.clear()
    refunds.clear()

    def use(*uses, tools=("crm",), url=url, spec=None, headers=None, role=None, trial=False, **keys):
        script = [calls(*uses), says("Done.")] if uses else []
        crm = {"mcp": {"url": url, "headers": headers or {}}, **(spec or {})}
        crew.apply({"agent": outside.role("agent", *script, tools=tools, **role or {})}, tools={"crm": crm}, **keys)
        return crew.run("agent", trial=trial), outside.requests["agent"][-1].results

    return use


@pytest.fixture
def scripted_server(outside):
    """A server of the protocol's 2025 edition, that answers each method as it is told to."""

    def scripted_server(**results):
        results = {name.replace("_", "/"): result for name, result in results.items()}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "old", "version": "1"}}

        def answer(visit):
            request = visit.json if visit.body else {}
            if "id" not in request:
                return Raw("", 202 if visit.body else 405)
            result = (results | {"initialize": hello}).get(request["method"])
            result = result(request.get("params", {})) if callable(result) else result
            outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
            return result if isinstance(result, Raw) else Raw({"jsonrpc": "2.0", "id": request["id"], **outcome})

        return outside.serve("/mcp", answer)

    return scripted_server


def listed(name, **schema):
    return {"name": name, "inputSchema": {"type": "object", **schema}}


def test_a_role_gets_a_servers_tools_and_calls_them(use, crew, outside, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_CRM", "crm-password")
    uses = tool("crm__find", customer="Ada"), tool("crm__orders_refund", amount=5), tool("crm__photo")
    run, (found, refunded, pictured) = use(*uses, headers={"Authorization": "Bearer ${CRM}"})
    offered = outside.requests["agent"][0].tools
    assert list(offered) == ["crm__dump", "crm__find", "crm__orders_refund", "crm__photo", "crm__slow"]
    assert offered["crm__find"]["description"] == "Finds a customer."
    assert offered["crm__find"]["input_schema"]["required"] == ["customer"]
    assert json.loads(found["content"]) == {"name": "Ada", "since": 1700000000}
    assert ("Refunded." in refunded["content"], refunds) == (True, [5])
    assert "image left out" in pictured["content"]
    assert {request["authorization"] for request in requests} == {"Bearer crm-password"}
    assert len({request.get("idempotency-key") for request in requests} - {None}) == 3
    assert {"tools/list crm", "execute_tool crm__find"} <= {span.name for span in crew.spans(run, status="ok")}
    assert (run.status, run.unrecovered) == ("succeeded", 0)


def test_a_role_can_be_narrowed_to_some_tools(use, outside):
    _, [result] = use(tool("crm__orders_refund", amount=5), tools=["crm__find"])
    assert list(outside.requests["agent"][0].tools) == ["crm__find"]
    assert (result["is_error"], refunds) == (True, [])


def test_a_role_that_does_not_list_the_server_never_reaches_it(use):
    use(tools=[])
    assert requests == []


def test_a_misspelt_tool_is_a_recorded_fault(use):
    run, _ = use(tools=["crm__fnid"])
    [fault] = faults.unrecovered(run.calls.all())
    assert "no tool crm__fnid. Did you mean 'crm__find'?" in fault.error


def test_schemas_and_hooks_apply(use):
    hooks = [
        {"name": "cap", "event": "pre_tool_use", "tool": "crm__orders_*", "decision": "deny", "reason": "No."},
        {"name": "iso", "event": "post_tool_use", "tool": "crm__find", "set": {"since": "iso_date(output.since)"}},
    ]
    uses = tool("crm__orders_refund", amount=5), tool("crm__find", customer=1), tool("crm__find", customer="Ada")
    run, results = use(*uses, hooks=hooks)
    assert [call.fault for call in run.calls.order_by("position")] == ["hook_denied", "bad_call", ""]
    assert (refunds, json.loads(results[2]["content"])["since"][:10]) == ([], "2023-11-14")


def test_a_spent_budget_refuses_the_call(use):
    run, _ = use(tool("crm__orders_refund", amount=5), budgets=[{"tokens": 50, "per": "run"}])
    assert (run.status, refunds) == ("over_budget", [])


ANNOTATED = {
    "read": {"readOnlyHint": True},
    "write": {"idempotentHint": True, "destructiveHint": True},
    "put": {"idempotentHint": True, "destructiveHint": False},
    "send": {},
}


@pytest.mark.parametrize(
    ("idempotent", "in_a_trial", "repeatable"),
    [(None, ["read"], ["put", "read", "write"]), (True, ["read"], sorted(ANNOTATED)), (False, [], [])],
)
def test_a_trial_executes_only_what_is_read_only(use, echo, idempotent, in_a_trial, repeatable):
    url = echo(*(listed(name) | {"annotations": hints} for name, hints in ANNOTATED.items()))
    uses = [tool(f"crm__{name}", name=name) for name in ANNOTATED]
    run, results = use(*uses, url=url, spec={"idempotent": idempotent}, trial=True)
    assert [json.loads(result["content"])["name"] for result in results if not result["is_error"]] == in_a_trial
    assert all("This is a trial run" in result["content"] for result in results if result["is_error"])
    assert [tool.offer.config["tool"] for tool in toolbox.unpack(run.setup).values() if tool.idempotent] == repeatable


def test_a_trial_that_was_pinned_without_read_only_marks_executes_nothing():
    offer = Offer("mcp", "crm__write", "", {"type": "object"}, {"tool": "write", "idempotent": True})
    assert (mcp.McpTool(offer).idempotent, mcp.McpTool(offer).runs_in_trials) == (True, False)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (tool("crm__find", customer="nobody"), "No such customer."),
        (tool("crm__slow"), "no answer within 2 s"),
        (tool("crm__dump"), "larger than 5 MB"),
    ],
)
def test_a_call_that_goes_wrong_is_a_tool_error(use, call, error):
    run, [result] = use(call, spec={"timeout": "2s" if "within" in error else "60s"})
    assert (run.status, run.calls.get().fault, result["is_error"]) == ("succeeded", "tool_failed", True)
    assert error in result["content"]


def test_the_runs_deadline_abandons_a_listing(crew, outside):
    answer = threading.Event()
    crm = {"mcp": {"url": outside.serve("/mcp", status=503, hold=answer)}}
    crew.apply({"agent": outside.role("agent", tools=["crm"], timeout="1s")}, tools={"crm": crm})
    assert crew.run("agent").status == "timed_out"
    answer.set()


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (None, "could not connect"),
        (Raw("Who are you?", 401), "HTTP 401"),
        (Raw("", 307, headers={"Location": "http://127.0.0.1:1/"}), "HTTP 307"),
        (Raw("<html>Welcome</html>"), "Unexpected content type: text/html"),
        (Raw("{oops", content_type="application/json"), "not valid MCP"),
        (Raw("data: oops\n\n", content_type="text/event-stream"), "not valid MCP"),
        (Raw({"jsonrpc": "2.0", "id": "another", "result": {}}), "no answer within 1 s"),
        (Raw(gzip.compress(b"{}"), content_type="application/json", headers={"Content-Encoding": "gzip"}), "compress"),
    ],
)
def test_a_failed_listing_reaches_the_model_and_the_records(use, crew, outside, answer, reason):
    url = outside.serve("/mcp", lambda _: answer) if answer else f"http://127.0.0.1:{free_port()}/mcp"
    run, _ = use(url=url, spec={"timeout": "1s" if "within" in reason else "60s"})
    [fault] = faults.unrecovered(run.calls.all())
    assert reason in outside.requests["agent"][0].tools["crm__unavailable"]["description"]
    assert (run.status, run.unrecovered, fault.fault, fault.fault_subjects) == ("succeeded", 1, "tool_failed", ["crm"])
    assert [(cause.code, cause.span_id) for cause in explain_run(run).causes] == [("tool_failed", fault.span_id)]
    assert [span.span_id for span in crew.spans(run, status="error")] == [fault.span_id]


@pytest.mark.parametrize("tools", [["crm"], ["crm__find"]])
def test_calling_a_server_that_is_down_is_one_tool_error(use, tools):
    run, [result] = use(tool("crm__find", customer="Ada"), url=f"http://127.0.0.1:{free_port()}/", tools=tools)
    assert (result["is_error"], run.unrecovered) == (True, 1)
    assert "could not connect" in result["content"]


def test_the_address_rule_holds(use, settings):
    settings.FLEETDASH_PRIVATE_HOSTS = []
    run, _ = use()
    assert "FLEETDASH_PRIVATE_HOSTS" in run.calls.get().error
    assert requests == []


def test_a_missing_secret_is_named(use):
    run, _ = use(headers={"Authorization": "${UNSET}"})
    assert "FLEETDASH_SECRET_UNSET is not set" in run.calls.get().error


def test_an_older_server_with_pages_and_odd_schemas_works(use, outside, scripted_server):
    letters = {"pattern": r"^\p{L}+$"}
    pages = {
        None: {"tools": [listed("broken", properties={"a": {"type": "words"}})], "nextCursor": "2"},
        "2": {"tools": [listed("odd", oneOf=[], properties={"a": letters})]},
    }
    url = scripted_server(
        tools_list=lambda params: pages[params.get("cursor")],
        tools_call={"content": [{"type": "text", "text": "a\x00b"}]},
    )
    _, results = use(tool("crm__broken", a=1), tool("crm__odd", a="é"), url=url)
    offered = outside.requests["agent"][0].tools
    assert [tool["input_schema"]["properties"] for tool in offered.values()] == [{"a": {}}, {"a": letters}]
    assert [result["content"] for result in results] == ["a\ufffdb"] * 2


@pytest.fixture
def echo(scripted_server):
    """Gives the URL of a server with these tools, each of which answers with its arguments."""
    return lambda *tools: scripted_server(
        tools_list={"tools": tools},
        tools_call=lambda params: {"content": [{"type": "text", "text": json.dumps(params["arguments"])}]},
    )


PAGE = {"properties": {"page[size]": {"type": "integer", "maximum": 50}}, "required": ["page[size]"]}


@pytest.mark.parametrize(
    "schema",
    [
        PAGE,
        {"allOf": [PAGE]},
        {"anyOf": [PAGE, {"properties": {"all": {"const": True}}, "required": ["all"]}]},
        {
            "$ref": "#/definitions/Page",
            "definitions": {"Page": PAGE},
            "$schema": "http://json-schema.org/draft-07/schema#",
        },
        {"properties": {"page[size]": {"maximum": 51, "exclusiveMaximum": True}}},
    ],
)
def test_a_tool_keeps_its_parameters_and_their_rules_in_any_form(use, outside, echo, schema):
    uses = tool("crm__a", page_size=50), tool("crm__a", page_size=51)
    run, [sent, _] = use(*uses, url=echo(listed("a", **schema)))
    assert "page_size" in outside.requests["agent"][0].tools["crm__a"]["input_schema"]["properties"]
    assert json.loads(sent["content"]) == {"page[size]": 50}
    assert [call.fault for call in run.calls.order_by("position")] == ["", "bad_call"]


@pytest.mark.parametrize(
    "field",
    [
        {"type": "string", "required": True},
        {"pattern": "^[^]*(?<"},
        {"$ref": "#/nowhere"},
        {"$ref": "other.json"},
        {"$id": "http://[", "$ref": 5},
        functools.reduce(lambda inner, _: {"items": inner}, range(190), {}),
    ],
)
def test_a_schema_that_cannot_be_applied_is_left_to_the_server(use, echo, field):
    _, [sent] = use(tool("crm__a", due_date="x"), url=echo(listed("a", properties={"due date": field})))
    assert json.loads(sent["content"]) == {"due date": "x"}


@pytest.mark.parametrize("answer", [{"content": "words"}, Raw("Oops", 500), Raw("[", content_type="application/json")])
def test_nonsense_in_answer_to_a_call_is_a_tool_error(use, scripted_server, answer):
    run, [result] = use(tool("crm__a"), url=scripted_server(tools_list={"tools": [listed("a")]}, tools_call=answer))
    assert (run.status, run.calls.get().fault) == ("succeeded", "tool_failed")
    assert re.fullmatch(r"crm__a failed: (HTTP 500|its answer is not valid MCP)\.", result["content"])


@pytest.mark.parametrize(("more", "error"), [({}, "a role can have 200"), ({"nextCursor": "on"}, "more than 2,000")])
def test_too_many_tools_are_refused(use, scripted_server, more, error):
    run, _ = use(url=scripted_server(tools_list={"tools": [listed(f"t{n}") for n in range(201)], **more}))
    assert error in run.calls.get().error


def test_names_fit_the_messages_api_and_stay_apart():
    names = names_for("crm", ["a_b", "a.b", "a/b", "größe", "", "x" * 100, "x" * 101])
    assert (names["a_b"], names["größe"]) == ("crm__a_b", "crm__gr__e")
    assert len(set(names.values())) == 7
    assert all(re.fullmatch(r"crm__[A-Za-z0-9_-]{1,59}", name) for name in names.values())


@pytest.mark.parametrize(
    ("key", "server", "error"),
    [
        ("crm", {"command": "ls"}, "command"),
        ("crm", {"url": "file:///bin/ls"}, "is not a URL"),
        ("c" * 41, {"url": "https://crm.example.com"}, "40 characters"),
    ],
)
def test_a_file_cannot_start_a_program_or_crowd_out_names(crew, key, server, error):
    with pytest.raises(InvalidDefinition, match=error):
        crew.apply({"agent": {"prompt": "Go."}}, tools={key: {"mcp": server}})
