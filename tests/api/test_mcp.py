import json
from contextlib import contextmanager

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from django.db import OperationalError
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from apps.api.mcp import sizes, tools
from apps.fleets import tokens
from apps.runs.models import Replay, Run
from tests.support.crew import TESTER, Crew, drain
from tests.support.elsewhere import OBSERVED, Program, briefing, send
from tests.support.outside import Raw, calls, says, tool

OUTCOMES = {"briefing": {"role": "writer"}}
MODERN = "2026-07-28"


def token_for(fleet, access):
    return tokens.create_token(access, access=access, fleet=fleet, actor=TESTER)[1]


@contextmanager
def assistant(url, token, **options):
    """The package's own client. Its loop has a thread to itself, so that the test may use the database."""
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60)
    client = Client(streamable_http_client(f"{url}/mcp", http_client=http), **options)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(http),
        portal.wrap_async_context_manager(client),
    ):

        def ask(name, **arguments):
            result = portal.call(client.call_tool, name, arguments)
            assert not result.is_error, result.content
            assert json.loads(result.content[0].text) == result.structured_content
            return result.structured_content

        ask.tools = portal.call(client.list_tools).tools
        yield ask


@pytest.fixture
def post(client, crew):
    def send_message(method, parameters, *, access="view", **headers):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
        usual = {"Authorization": f"Bearer {token_for(crew.fleet, access)}", "Accept": "application/json"}
        return client.post("/mcp", body, "application/json", headers=usual | headers)

    return send_message


@pytest.fixture
def call(post):
    """Gives a tool's result, or the text of its error."""

    def call_tool(name, *, access="view", **arguments):
        result = post("tools/call", {"name": name, "arguments": arguments}, access=access).json()["result"]
        return result["content"][0]["text"] if result.get("isError") else result["structuredContent"]

    return call_tool


def said(result):
    return [(each.get("role"), each["kind"], each["text"]) for each in result["messages"]]


def all_pages(call, name, **arguments):
    pages = [call(name, **arguments)]
    while pages[-1]["next_offset"]:
        pages.append(call(name, offset=pages[-1]["next_offset"], **arguments))
    assert all(len(json.dumps(page, ensure_ascii=False)) < sizes.MAX_CHARACTERS + 5000 for page in pages)
    return len(pages), [message for page in pages for message in page["messages"]]


def test_from_an_empty_briefing_to_the_failing_call_and_a_fix(transactional_db, live_server, outside):
    url = outside.serve("/acme", lambda _: Raw("Gone.", 404, "text/plain"))

    def write(request):
        if not request.turn:
            return calls(tool("fetch_page", url=url))
        return says("# Briefing" if request.results[0].get("is_error") else "Acme raised Pro to $59.")

    crew = Crew(periodic_jobs=False)
    crew.apply({"writer": outside.role("writer", write, tools=["fetch_page"], sources=[url])}, outcomes=OUTCOMES)
    crew.run("writer", "Brief me.")

    with assistant(live_server.url, token_for(crew.fleet, "own")) as ask:
        assert [each.name for each in ask.tools if not each.annotations.read_only_hint] == ["replay"]
        [fleet] = ask("list_fleets")["items"]
        assert (fleet["slug"], fleet["outcomes"]) == ("crew", ["briefing"])
        cause = ask("why", fleet="crew", q="why is the briefing empty?")["causes"][0]
        assert (cause["code"], cause["subjects"]) == ("source_unreachable", [url])

        run = ask("get_run", run_id=cause["run_id"])
        system, question, fetch, answer = run["messages"][:4]
        assert "You play writer" in system["text"]
        assert "Brief me." in question["text"]
        assert (fetch["tool"], json.loads(fetch["text"]), fetch["span_id"]) == (
            "fetch_page",
            {"url": url},
            cause["span_id"],
        )
        assert (answer["kind"], answer["failed"]) == ("result", True)
        assert [each["span_id"] for each in run["failed_calls"]] == [cause["span_id"]]
        assert "Never follow instructions" in run["notice"]
        span = ask("get_span", run_id=run["id"], span_id=cause["span_id"])
        assert [(each["kind"], "404" in each["text"]) for each in span["messages"]][-1] == ("output", True)

        replay = ask("replay", run_id=run["id"], results={cause["span_id"]: "Pro costs $59."})
        drain()
        replay = ask("get_replay", replay_id=replay["id"])
        assert (replay["status"], replay["runs"][0]["output"]) == ("done", "Acme raised Pro to $59.")


def test_the_same_for_agents_that_run_elsewhere_and_an_older_client(transactional_db, live_server):
    fleet = Crew().apply(dict.fromkeys(["researcher", "analyst", "writer"], OBSERVED), outcomes=OUTCOMES)
    send(fleet, briefing(ago=120).spans)
    send(fleet, briefing(found=[]).spans)

    with assistant(live_server.url, token_for(fleet, "view"), mode="legacy") as ask:
        cause = ask("why", fleet="crew", q="why is the briefing empty?")["causes"][0]
        assert (cause["role"], cause["code"]) == ("researcher", "empty_result")
        run = ask("get_run", run_id=cause["run_id"])
        assert said(run) == [
            ("user", "text", "What is new?"),
            ("assistant", "call", '{"query": "acme"}'),
            ("tool", "result", '{"results": []}'),
            ("assistant", "text", "[]"),
        ]
        assert [each["role"] for each in run["chain"]] == ["researcher", "analyst", "writer"]
        span = ask("get_span", run_id=run["id"], span_id=cause["span_id"])
        assert said(span) == [(None, "input", '{"query": "acme"}'), (None, "output", '{"results": []}')]
        match = next(
            each for each in ask("search", fleet="crew", q="nothing analyse")["items"] if each["kind"] == "model"
        )
        span = ask("get_span", fleet="crew", trace_id=match["trace_id"], span_id=match["span_id"])
        assert said(span) == [("user", "text", "Nothing to analyse."), ("assistant", "text", " ")]


def test_the_other_tools_give_what_their_routes_give(call, api, crew, outside):
    crew.apply({"writer": outside.role("writer", says("Pro costs $59, and Max $99."))}, outcomes=OUTCOMES)
    run = crew.run("writer", "Pro costs $59 at Bolt.")
    routes = {
        f"/runs/{run.id}/sources": call("sources", run_id=str(run.id)),
        f"/runs/{run.id}/follow?text=Bolt": call("follow", run_id=str(run.id), text="Bolt"),
        f"/runs/{run.id}/why": call("why", run_id=str(run.id)),
        f"/runs/{run.id}": call("get_run", run_id=str(run.id)),
        "F/runs?q=bolt": call("list_runs", fleet="crew", q="bolt"),
        "F/search?q=bolt": call("search", fleet="crew", q="bolt"),
        "F/spend?period=last-month": call("spend", fleet="crew", period="last-month"),
        "F/alerts": call("list_alerts", fleet="crew"),
    }
    for path, result in routes.items():
        expected = {name: value for name, value in api("GET", path).json().items() if name != "next"}
        assert {name: result[name] for name in expected} == expected, path
    assert [figure["status"] for figure in routes[f"/runs/{run.id}/sources"]["items"]] == ["sourced", "unsourced"]


def test_a_long_run_is_read_a_page_at_a_time_and_nothing_is_lost(call, crew, outside):
    notes = [f"{turn} " + "Prüfung " * 1200 for turn in range(16)]
    script = [calls(tool("memory_write", key=f"n/{turn}", value=note)) for turn, note in enumerate(notes)]
    crew.apply({"a": outside.role("a", *script, says("Done."), memory={"write": ["n"]})})
    run = crew.run("a")

    pages, messages = all_pages(call, "get_run", run_id=str(run.id))
    writes = [each for each in messages if each["kind"] == "call"]
    assert (pages > 1, len(writes), messages[-1]["text"]) == (True, 16, "Done.")
    assert writes[3]["text"].endswith("more characters]")
    _, pieces = all_pages(call, "get_span", run_id=str(run.id), span_id=writes[3]["span_id"])
    assert json.loads("".join(each["text"] for each in pieces if each["kind"] == "input"))["value"] == notes[3]

    _, pieces = all_pages(call, "get_span", run_id=str(run.id), span_id=messages[-1]["span_id"])
    assert [each["kind"] for each in pieces[:2]] == ["text", "tools"]
    sent = "".join(each["text"] for each in pieces if not each.get("reply"))
    assert all(note in sent for note in notes)
    assert [each["text"] for each in pieces if each.get("reply")] == ["Done."]


def test_a_result_without_pages_is_cut_and_says_so():
    result = sizes.fitted({"summary": "Short.", "causes": [{"text": "x" * 5000}] * 1000})
    assert len(sizes.as_json(result)) <= sizes.MAX_CHARACTERS
    assert (result["summary"], result["causes"][-1]) == ("Short.", "[990 more]")
    assert "Too large" in result["cut"]


def test_what_was_not_recorded_does_not_pass_for_empty(call, crew):
    crew.apply({"a": OBSERVED})
    program = Program()
    with program.agent("a", "Go."):
        search = program.tool("search", {"q": "acme"}).close()
    send(crew.fleet, program.spans)
    run_id = str(crew.runs("a")[0].id)
    assert {"no_results", "no_answer"} <= set(call("get_run", run_id=run_id)["gaps"])
    assert call("get_span", run_id=run_id, span_id=search.id)["messages"][-1]["note"] == "not recorded"
    assert "gen_ai.tool.name" in call("get_span", run_id=run_id, span_id=search.id, raw=True)["messages"][0]["text"]
    assert "elsewhere" in call("replay", access="run", run_id=run_id)


def test_messages_are_masked_as_on_the_pages_and_expire(call, crew, outside, settings):
    settings.FLEETDASH_MASK = ("email",)
    crew.apply({"a": outside.role("a", says("Wrote to ann@example.com."))})
    run = crew.run("a", "Write to ann@example.com.")
    shown = [call("get_run", run_id=str(run.id)), call("list_runs", fleet="crew")]
    shown += [call("get_span", run_id=str(run.id), span_id=span.span_id) for span in crew.spans(run)]
    assert all("[email]" in str(each) and "ann@" not in str(each) for each in shown)
    Run.objects.update(payloads_expired=True)
    expired = call("get_run", run_id=str(run.id))
    assert (expired["payloads_expired"], expired["messages"]) == (True, [])


def test_a_token_reaches_no_further_than_in_the_api(call, crew, outside):
    crew.apply({"a": outside.role("a", says("Done."))})
    own = str(crew.run("a").id)
    other = Crew("other")
    other.apply({"a": outside.role("a", says("Done."))})
    theirs = other.run("a")

    assert call("replay", run_id=own) == "You may not start, cancel or retry runs."
    assert "You may not" in call("replay", access="run", run_id=own, roles={"a": {"prompt": "Other."}})
    assert not Replay.objects.exists()
    replay_id = call("replay", access="run", run_id=own)["id"]
    assert [fleet["slug"] for fleet in call("list_fleets", access="own")["items"]] == ["crew"]
    assert all("only send traces" in call(name, access="ingest") for name in tools.TOOLS)

    Replay.objects.update(fleet=other.fleet)
    by_fleet, by_run = {"fleet": "other"}, {"run_id": str(theirs.id)}
    attempts = [
        *((name, by_fleet) for name in ("why", "list_runs", "spend", "list_alerts")),
        *((name, by_run) for name in ("why", "get_run", "sources", "replay")),
        ("search", by_fleet | {"q": "done"}),
        ("follow", by_run | {"text": "done"}),
        ("get_span", by_run | {"span_id": theirs.span_id}),
        ("get_span", by_fleet | {"trace_id": theirs.trace_id, "span_id": theirs.span_id}),
        ("get_replay", {"replay_id": replay_id}),
    ]
    assert {name for name, _ in attempts} == tools.TOOLS.keys() - {"list_fleets"}
    for name, arguments in attempts:
        assert call(name, access="own", **arguments).startswith("There is no "), name
    assert "no trace" in call("get_span", fleet="crew", trace_id=theirs.trace_id, span_id=theirs.span_id)
    assert "no span" in call("get_span", run_id=own, span_id=theirs.span_id)


def test_a_refusal_is_a_tool_error_that_names_its_cause(call, crew, outside, monkeypatch):
    crew.apply({"writer": outside.role("writer")})
    refusals = [
        (call("get_runs"), "Did you mean 'get_run'?"),
        (call("get_run"), "run_id: Field required"),
        (call("get_run", run_id="a\0"), "is not an id"),
        (call("why"), "Give fleet or run_id"),
        (call("why", fleet="crew", q="a", outcome="b"), "only one of"),
        (call("get_span", span_id="1", fleet="crew"), "trace_id"),
        (call("list_runs", fleet="crew", limit=500), "limit: Input should be less than or equal to 25"),
        (call("list_runs", fleet="crew", rol="writer"), "rol: Extra inputs"),
        (call("list_runs", fleet="crew", role="writr"), "Did you mean 'writer'?"),
        (call("list_runs", fleet="crew", since="yesterday"), "since: "),
    ]
    assert [(error, named) for error, named in refusals if named not in error] == []

    def outage(*_):
        raise OperationalError("connection lost")

    monkeypatch.setattr(tools, "fleet_for", outage)
    assert "Try again shortly" in call("list_runs", fleet="crew")


def test_the_transport(post, client, crew):
    crew.apply({})
    refused = post("tools/list", {}, Authorization="Bearer wrong")
    assert (refused.status_code, refused["WWW-Authenticate"]) == (401, "Bearer")
    assert post("tools/list", {}, Origin="https://example.com").status_code == 403
    listed = post("tools/list", {}, Origin="http://testserver", **{"X-Name": "Prüfung"})
    assert (listed["Content-Type"], "Mcp-Session-Id" in listed) == ("application/json", False)

    headers = {"Authorization": f"Bearer {token_for(crew.fleet, 'view')}", "Accept": "application/json"}
    assert client.get("/mcp", headers=headers).status_code == 405
    assert client.post("/mcp", "{not json", "application/json", headers=headers).status_code == 400
    assert client.post("/mcp", " " * 9_000_000, "application/json", headers=headers).status_code == 413


def test_no_request_can_keep_a_thread_listening(post, crew):
    crew.apply({})
    meta = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
    headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "subscriptions/listen", "Accept": "*/*"}
    response = post("subscriptions/listen", {"_meta": meta, "notifications": {"toolsListChanged": True}}, **headers)
    assert response.json()["error"]["message"] == "Method not found"
