"""The pages and the API with roles that run elsewhere, and the way from New fleet to them."""

import re

import pytest
from selectolax.lexbor import LexborHTMLParser

from apps.accounts.models import User
from apps.fleets import tokens
from apps.fleets.models import ApiToken, Fleet
from apps.handoffs.models import Handoff
from tests.observed.conftest import ROLES
from tests.support.crew import TESTER
from tests.support.elsewhere import Program, briefing, send, work_off
from tests.support.forms import Form

F = "/fleets/crew"


@pytest.fixture
def owner(client, db):
    client.force_login(User.objects.create_superuser("owner@example.com"))
    return client


@pytest.fixture
def watched(crew, declare):
    """A good chain, and then one that broke off."""
    contract = {"handoff": "findings", "producer": "researcher", "consumer": "analyst", "schema": {"items": ["string"]}}
    send(declare(handoffs=[contract]), [*briefing(ago=600).spans, *briefing(search_error="Down").spans])
    return crew.fleet


def text_of(response):
    assert response.status_code == 200
    return " ".join(LexborHTMLParser(response.text).css_first("main").text(separator=" ").split())


def test_no_page_offers_what_cannot_be_done(owner, crew, watched):
    good, failed = crew.runs("researcher")
    paths = [f"{F}/{page}" for page in ("", "why/", "runs/", "roles/writer/", "outcomes/briefing/", "conversations/")]
    paths += [f"{F}/handoffs/{Handoff.objects.get().pk}/", f"{F}/contracts/findings/", f"{F}/queue/"]
    paths += [f"/runs/{run.pk}/{page}" for run in (good, failed) for page in ("", "why/", "compare/")]
    for path in paths:
        response = owner.get(path)
        assert response.status_code == 200, path
        offered = re.findall(r'"(\S*/(?:run|retry|cancel|chat|deliver-again|roles/\w+/pause)/)"', response.text)
        assert offered == [], path
    assert owner.get(f"{F}/roles/writer/chat/").status_code == 409


def test_the_api_lists_them_as_any_run_and_refuses_to_steer_them(client, crew, watched):
    _, token = tokens.create_token("test", access="own", fleet=watched, actor=TESTER)
    headers, (good, failed) = {"Authorization": f"Bearer {token}"}, crew.runs("researcher")
    refused = [
        f"{F}/roles/writer/runs",
        f"{F}/roles/writer/pause",
        f"/runs/{failed.pk}/retry",
        f"/runs/{good.pk}/cancel",
    ]
    for path in refused:
        assert client.post(f"/api/v1{path}", {}, "application/json", headers=headers).status_code == 409, path

    runs = client.get(f"/api/v1{F}/runs?trigger=observed", headers=headers).json()["items"]
    spans = client.get(f"/api/v1/runs/{good.pk}/spans", headers=headers).json()["items"]
    assert len(runs) == 4
    assert [span["kind"] for span in spans] == ["agent", "model", "tool", "model"]


def test_a_call_is_spent_once_and_under_its_roles_name(owner, declare):
    send(declare({"writer": {"observed": {"agent": "researcher"}}}), briefing().spans)
    rows = [row.split(",") for row in b"".join(owner.get(f"{F}/spend.csv")).decode().splitlines()[1:]]

    assert sorted(row[1].strip('"') for row in rows) == ["analyst", "writer", "writer"]
    assert "$0.0012" in text_of(owner.get(f"{F}/spend/"))


def test_a_run_is_found_by_its_tools_result_and_shown_at_its_span(owner, crew, watched):
    good, _ = crew.runs("researcher")
    assert f"/runs/{good.pk}/" in owner.get(f"{F}/runs/?q=results&role=researcher").text
    assert "Came after analyst" in text_of(owner.get(f"/runs/{crew.runs('writer')[0].pk}/"))


def test_the_map_has_each_role_once_and_the_order_that_was_seen(owner, watched):
    desk = LexborHTMLParser(owner.get(f"{F}/").text).css_first("#map").html
    assert "analyst ran before writer" in desk
    assert "On request" not in desk
    assert "runs elsewhere ·" not in desk


def test_a_figure_is_traced_to_the_tool_and_to_the_system_prompt(client, crew, declare):
    program = briefing()
    writer_call = program.named("chat")[-1]
    writer_call["attributes"].append(
        {"key": "gen_ai.system_instructions", "value": {"stringValue": "We charge 49 EUR."}}
    )
    for attribute in program.named("writer")[0]["attributes"]:
        if attribute["key"] == "output.value":
            attribute["value"] = {"stringValue": "Acme raises Pro to 59 EUR. We charge 49 EUR."}
    send(fleet := declare(), program.spans)
    _, token = tokens.create_token("test", access="view", fleet=fleet, actor=TESTER)

    found = client.get(
        f"/api/v1/runs/{crew.runs('writer')[0].pk}/sources", headers={"Authorization": f"Bearer {token}"}
    )
    sources = [(each["role"], each["subject"]) for each in found.json()["items"]]
    assert sources == [("researcher", "search"), ("writer", "prompt")]


def test_the_editor_has_no_prompt_and_keeps_the_role_observed(owner, crew, declare):
    role = declare().roles.get(name="writer")
    form = Form(owner, f"/admin/fleets/role/{role.pk}/change/")
    assert "prompt" not in form.values
    assert "Try before publishing" not in form.text

    form.send(observed="Chief Writer").send(observed="", description="Writes.")
    assert crew.fleet.definition["roles"]["writer"] == ROLES["writer"] | {"description": "Writes."}


def test_from_new_fleet_to_a_watched_outcome(owner):
    assert "/new-fleet/watch/" in owner.get("/new-fleet/").text
    page = text_of(owner.post("/new-fleet/watch/", {"name": "Crew", "timezone": "UTC", "framework": "langgraph"}))
    token = tokens.authenticate(re.search(r"Bearer%20(fd_[\w-]+)", page)[1])
    assert (token.fleet.slug, token.access) == ("crew", "ingest")
    assert page.index("LangGraph") < page.index("Pydantic AI")
    assert "OTEL_EXPORTER_OTLP_ENDPOINT=http://testserver " in page
    assert "Waiting for the first trace" in page

    send(token.fleet, briefing().spans)
    again = text_of(owner.get(f"{F}/watch/"))
    assert ("Choose the roles" in again, "fd_" in again, ApiToken.objects.count()) == (True, False, 1)
    form = Form(owner, f"{F}/watch/roles/")
    assert (form.values["agents"], form["result"]) == (["researcher", "analyst", "writer"], "writer")
    assert "Tick writer" in form.send(agents=["researcher"]).errors["result"]
    owner.post(form.url, form.values | {"outcome": "Weekly briefing", "due_day": "MON", "due_time": "09:30"})
    work_off()

    spec = Fleet.objects.get().spec
    assert [each.handoff for each in spec.handoffs] == ["researcher-to-analyst", "analyst-to-writer"]
    assert spec.outcomes["weekly-briefing"].due == "30 9 * * MON"
    assert "The weekly-briefing is there" in text_of(owner.get(f"{F}/why/"))


def test_agents_with_a_trace_each_are_joined_by_what_they_were_given(owner, crew):
    first, second = Program(ago=90), Program()
    first.answers("News Researcher", "Look.", "Acme raises Pro to 59 EUR.")
    second.answers("writer", "Write up: Acme raises Pro to 59 EUR.", "A long enough briefing.")
    send(crew.apply({"writer": {"prompt": "One of our own."}}), [*first.spans, *second.spans])
    form = Form(owner, f"{F}/watch/roles/")
    owner.post(form.url, form.values)
    work_off()

    assert crew.fleet.spec.observed_agents == {"News Researcher": "News-Researcher", "writer": "writer-2"}
    assert crew.runs("writer-2")[0].producers == crew.runs("News-Researcher")


def test_agents_that_go_back_and_forth_are_offered_no_cycle_and_a_branch_is_optional(owner, crew):
    long, short = Program(ago=90), Program()
    for program, names in ((long, ["triage", "billing", "triage"]), (short, ["triage"])):
        with program.span("main"):
            for name in names:
                program.answers(name, "Help.", "Done.")
    send(crew.apply({}), [*long.spans, *short.spans])
    form = Form(owner, f"{F}/watch/roles/")
    owner.post(form.url, form.values)

    assert [(each.handoff, each.optional) for each in crew.fleet.spec.handoffs] == [("triage-to-billing", True)]


def test_the_nodes_of_a_graph_are_proposed_and_those_inside_them_are_not(owner, crew):
    def node(name, place):
        metadata = {"langgraph_node": name, "langgraph_checkpoint_ns": place}
        return program.span(name, {"openinference.span.kind": "CHAIN", "metadata": metadata})

    program = Program()
    with program.span("LangGraph"):
        node("__start__", "__start__:1").close()
        with node("researcher", "researcher:2"), node("model", "researcher:2|model:3"):
            program.model("Look.", "Found.")
        node("writer", "writer:4").close()
    send(crew.apply({}), program.spans)

    assert Form(owner, f"{F}/watch/roles/").values["agents"] == ["researcher", "writer"]


def test_a_handoff_without_a_schema_survives_its_editor(owner, crew, declare):
    contract = {"handoff": "findings", "producer": "researcher", "consumer": ["analyst"]}
    send(fleet := declare(handoffs=[contract]), briefing().spans)
    review = Form(owner, f"/admin/fleets/contract/{fleet.contracts.get().pk}/change/").send(optional="on")
    assert "would reject none of the last 1" in review.text
    review.send()
    assert crew.fleet.definition["handoffs"] == [contract | {"optional": True}]
