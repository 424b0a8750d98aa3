"""Schemas that the Messages API would refuse, through whole runs."""

import json

import pytest
from pydantic import BaseModel, Field

from apps.engine import decisions
from apps.fleets import extensions
from apps.runs.models import Setup
from apps.traces import content, reading
from fleetdash import extend
from tests.support.crew import TESTER, drain
from tests.support.outside import calls, says, tool
from tests.support.pages import OWNER, sign_in

ORDER = {"due date": "date", "lines": [{"größe": "integer"}]}
AS_SENT = {"due_date": "2026-12-24", "lines": [{"grosse": 3}]}
AS_WRITTEN = {"due date": "2026-12-24", "lines": [{"größe": 3}]}


@pytest.fixture
def order(crew, outside):
    """Runs a role that calls an HTTP tool with this input, and gives the run and the result that the model saw."""

    def order(input, hooks=(), **service):
        role = outside.role("a", calls(tool("order", **input)), says("Done."), tools=["order"])
        crew.apply({"a": role}, tools={"order": outside.http_tool("order", ORDER, **service)}, hooks=hooks)
        return crew.run("a"), next(iter(outside.requests["a"][-1].results), None)

    return order


@pytest.mark.parametrize("input", [AS_SENT, AS_WRITTEN, AS_SENT | AS_WRITTEN, AS_WRITTEN | {"lines": [{"grosse": 3}]}])
def test_the_service_and_the_span_get_the_original_names_whichever_the_model_uses(order, crew, outside, input):
    run, _ = order(input)
    [span] = crew.spans(run, kind="tool")
    assert list(outside.requests["a"][0].tools["order"]["input_schema"]["properties"]) == ["due_date", "lines"]
    assert [visit.json for visit in outside.visits["/order"]] == [AS_WRITTEN]
    assert content.tool_use(reading.span_detail(run.fleet_id, span.trace_id, span.span_id)).arguments == AS_WRITTEN


def test_a_field_with_two_values_is_refused(order, outside):
    _, result = order(AS_SENT | {"due date": "2027-01-01"})
    assert result["content"].startswith("due_date and 'due date' are the same field. Give it once.")
    assert outside.visits["/order"] == []


def test_the_model_reads_errors_in_its_names_and_people_in_theirs(order):
    run, result = order({"due_dat": "2026-12-24", "lines": [{"grosse": "due date"}]})
    assert "due_date: is required, but missing" in result["content"]
    assert "due_dat: is not a known field. Did you mean 'due_date'?" in result["content"]
    assert "lines[0].grosse: 'due date' is not a whole number" in result["content"]
    assert "größe" not in result["content"]
    assert "lines[0].größe: " in run.calls.get().error


def test_a_services_complaint_about_a_field_is_explained(order):
    _, result = order(AS_SENT, body="größe is sold out", status=409)
    assert result["content"].endswith("größe is sold out\nThe field 'größe' is grosse in your input.")


def test_hooks_and_approvals_see_the_original_names(order, outside):
    hooks = [
        {"name": "later", "event": "pre_tool_use", "set": {"due date": "'2027-01-01'"}},
        {"name": "large", "event": "pre_tool_use", "when": "input.lines[0]['größe'] > 2", "decision": "ask"},
    ]
    run, _ = order(AS_SENT, hooks)
    approval, later = run.approvals.get(), AS_WRITTEN | {"due date": "2027-01-01"}
    assert approval.input == later
    decisions.decide(approval, approve=True, actor=TESTER)
    drain()
    assert [visit.json for visit in outside.visits["/order"]] == [later]


def test_a_hand_off_is_judged_and_delivered_with_the_original_names(crew, outside):
    script = calls(tool("handoff_h", lines=[])), calls(tool("handoff_h", **AS_SENT)), says("Done.")
    handoff = {"handoff": "h", "producer": "a", "consumer": "b", "schema": ORDER}
    crew.apply({"a": outside.role("a", *script), "b": outside.role("b")}, handoffs=[handoff])
    run = crew.run("a")
    assert outside.requests["a"][1].results[0]["content"].endswith("call again. due_date: is required, but missing")
    assert run.handoffs.get(status="rejected").problems == "due date: is required, but missing"
    assert json.loads(crew.runs("b")[0].input) == AS_WRITTEN


def test_the_trace_and_the_chat_show_a_call_with_the_original_names(crew, outside, client):
    handoff = {"handoff": "h", "producer": "a", "consumer": "b", "schema": ORDER}
    roles = {"a": outside.role("a", calls(tool("handoff_h", **AS_SENT)), says("Done.")), "b": outside.role("b")}
    crew.apply(roles, handoffs=[handoff], owner=OWNER)
    run = crew.run("a")
    call = run.calls.get()
    sign_in(client, OWNER)
    pane = f"/fleets/crew/traces/{run.trace_id}/spans/{call.span_id}/pane/"
    for url in (pane, f"/runs/{run.id}/calls/{call.pk}/"):
        assert "due date" in client.get(url).text


def test_a_union_at_the_top_is_shown_as_one_object_and_still_enforced(crew, outside):
    branches = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("e mail", "phone")]
    handoff = {"handoff": "h", "producer": "a", "consumer": "b", "json_schema": {"oneOf": branches}}
    script = calls(tool("handoff_h", e_mail="a", phone="1")), calls(tool("handoff_h", e_mail="a")), says("Done.")
    crew.apply({"a": outside.role("a", *script), "b": outside.role("b")}, handoffs=[handoff])
    run = crew.run("a")
    sent = outside.requests["a"][0].tools["handoff_h"]["input_schema"]
    assert (list(sent["properties"]), '{"oneOf":' in sent["description"]) == (["e_mail", "phone"], True)
    assert [call.fault for call in run.calls.order_by("turn")] == ["contract_violated", ""]
    assert json.loads(crew.runs("b")[0].input) == {"e mail": "a"}


def test_a_python_tool_gets_its_own_parameter_names(crew, outside, monkeypatch):
    monkeypatch.setattr(extensions, "_tools", {})

    class Page(BaseModel):
        size: int = Field(alias="page[size]")

    @extend.tool
    def measure(größe: int, page: Page) -> int:
        return größe * page.size

    role = outside.role("a", calls(tool("measure", grosse=3, page={"page_size": 5})), says("Done."), tools=["measure"])
    crew.apply({"a": role}, tools={"measure": {"python": "measure"}})
    crew.run("a")
    assert outside.requests["a"][-1].results[0]["content"] == "15"


def test_a_run_goes_on_with_a_setup_that_has_no_original_schemas(crew, outside):
    script = calls(tool("order", n="many"), tool("order", n=1)), says("Done.")
    ask = {"name": "ask", "event": "pre_tool_use", "decision": "ask"}
    tools = {"order": outside.http_tool("order", {"n": "integer"})}
    crew.apply({"a": outside.role("a", *script, tools=["order"])}, tools=tools, hooks=[ask])
    run = crew.run("a")
    released = ("kind", "name", "description", "input_schema", "config")
    Setup.objects.update(tools=[{key: offer[key] for key in released} for offer in run.setup.tools])
    decisions.decide(run.approvals.get(), approve=True, actor=TESTER)
    drain()
    assert [result["is_error"] for result in outside.requests["a"][-1].results] == [True, False]
    assert [visit.json for visit in outside.visits["/order"]] == [{"n": 1}]
