import json
from pathlib import Path

import pytest
import yaml
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from selectolax.lexbor import LexborHTMLParser

from apps.accounts.models import AuditEntry
from apps.fleets import definitions, secret_values
from apps.fleets.models import Fleet
from apps.fleets.validation import parse_file
from tests.backoffice.conftest import REST, ROLES
from tests.support.crew import TESTER, Crew
from tests.support.forms import Form
from tests.support.mcp_server import serving
from tests.support.pages import MARKUP, shows_as_text

PARTS = "/fleets/crew/parts/"
OAUTH = {"token_url": "https://crm.example/token", "client_id": "f", "client_secret": "${CRM}"}
SHOP = (Path(__file__).parents[1] / "agents" / "shop.yaml").read_text()


def saved(slug="crew"):
    return Fleet.objects.get(slug=slug).definition


def editing(client, path):
    return Form(client, PARTS + path, "#editor")


def submit(form, values=None, **more):
    """For a form that leads to a page without one."""
    response = form.client.post(form.url, form.values | (values or {}) | more)
    assert response.status_code == 302, Form(form.client, form.url, form.selector, response).text


def press(form, *buttons, **values):
    """A button that replaces a panel of the form, whose fields then belong to the form. Gives the panel."""
    html = form.client.post(form.url, form.values | values | dict.fromkeys(buttons, "")).text
    panel = LexborHTMLParser(html)
    form.values |= values | {each.attributes["name"]: each.attributes["value"] for each in panel.css("[type=hidden]")}
    return html


def test_a_hand_off_is_added_with_records_within_records(owner, fleet):
    form = editing(owner, "new-handoff/")
    form.values |= {
        "handoff": "leads",
        "producer": "scan",
        "consumer": "writer",
        "join": "all",
        "when": "size(item.tags) > 0",
    }
    assert "at least one field" in form.send().text
    form.values |= {"field-0-name": "leads", "field-0-type": "records", "field-0-each": "on"}
    assert "each record has" in form.send().errors["field-0-type"]
    form.add_row("field", name="week", type="date", optional="on")
    form.add_row("field", name="address", type="record", parent=0)
    form.add_row("field", name="tags", type="enum", choices="hot, cold", is_list="on", parent=0)
    form.add_row("field", name="city", type="short", limit=40, parent=2)
    form.add_row("field", name="hidden with its former record", type="short", parent=1)
    form.add_row("field", name="", type="string", parent=0)
    assert "already" in form.send(handoff="findings").errors["handoff"]
    assert "to itself" in form.send(consumer="scan").errors["consumer"]
    assert "not a name" in form.send(handoff="a b").errors["handoff"]
    submit(form)

    schema = {"leads": [{"address": {"city": "string (max 40 chars)"}, "tags": ["enum[hot, cold]"]}], "week?": "date"}
    assert (saved()["handoffs"][1]["schema"], saved()["handoffs"][1]["each"]) == (schema, "leads")
    assert saved()["roles"]["writer"]["join"] == "all"

    again = Form(owner, f"/admin/fleets/contract/{fleet.contracts.get(name='leads').pk}/change/", "#editor")
    assert "Nothing had changed" in again.send().response.text
    again.send({"field-0-name": "companies", "field-1-DELETE": "on"}).send()
    changed = saved()["handoffs"][1]
    assert (changed["schema"], changed["each"]) == (
        {"companies": [{"tags": ["enum[hot, cold]"]}], "week?": "date"},
        "companies",
    )


def test_a_tool_is_added_with_oauth_and_the_fields_of_its_path(owner, fleet):
    form = editing(owner, "new-tool/http/")
    form.values |= {"name": "contacts", "url": "https://crm.example/companies/{company}/contacts", "roles": "scan"}
    form.values |= {f"oauth__{key}": value for key, value in OAUTH.items()}
    form.add_row("field", name="page", type="integer", optional="on").add_row("header", name="X-Team", text="sales")
    for name, value, complaint in [
        ("name", "fetch_page", "built-in"),
        ("url", "crm.example", "not a URL"),
        ("url", "https://crm.example/?q={company}", "not filled in"),
        ("oauth__client_secret", "hunter2", "${NAME}"),
        ("oauth__client_id", "", "needs this too"),
        ("oauth__token_url", "token", "not a URL"),
        ("header-0-name", "Authorization", "beside oauth"),
    ]:
        assert complaint in form.send({name: value}).errors[name]
    submit(form)
    http = {"method": "GET", "url": form.values["url"], "headers": {"X-Team": "sales"}, "oauth": OAUTH}
    assert saved()["tools"] == {"contacts": {"input": {"company": "string", "page?": "integer"}, "http": http}}
    assert saved()["roles"]["scan"]["tools"] == ["watch_page", "fetch_page", "contacts"]

    cleared = {f"oauth__{key}": "" for key in OAUTH}
    editing(owner, "tool/contacts/").send(cleared, roles="writer", read_only="false")
    assert ("oauth" in saved()["tools"]["contacts"]["http"], saved()["tools"]["contacts"]["read_only"]) == (
        False,
        False,
    )
    assert [role["tools"] for role in saved()["roles"].values()] == [["watch_page", "fetch_page"], ["contacts"]]


def test_saving_a_tool_changes_only_what_was_changed(owner, fleet):
    tools = {
        "plain": {
            "input": {"a": "string (max 5 characters)", "b?": [{"c": "enum['x, y', z]"}]},
            "http": {"url": "${U}"},
        },
        "grid": {"input": {"rows": [["number"]]}, "http": {"url": "${U}", "headers": {"A": ""}}, "idempotent": False},
        "typed": {"json_schema": {"properties": {"n": {"maximum": 5}}}, "http": {"url": "${U}/{n}"}, "timeout": "5s"},
        "crm": {"mcp": {"url": "${U}", "oauth": OAUTH | {"client_secret": "as typed"}}},
        "shop": {"openapi": {"url": "${U}", "operations": ["a", "b"]}},
        "whole": {"openapi": {"url": "${U}"}},
        "own": {"python": "own"},
    }
    Crew().apply(ROLES | {"helper": {"prompt": "Help.", "tools": ["crm__find", "shop__a"]}}, **REST, tools=tools)
    before = saved()
    for name in tools:
        assert not editing(owner, f"tool/{name}/").send(description="New.").errors
    assert saved() == before | {
        "tools": {name: tool | {"description": "New."} for name, tool in before["tools"].items()}
    }


def test_an_older_page_does_not_undo_an_edit_of_the_tool(owner, fleet):
    Crew().apply(ROLES, **REST, tools={"t": {"http": {"url": "https://a.example/"}}})
    first, second = editing(owner, "tool/t/"), editing(owner, "tool/t/")
    first.add_row("field", name="q", type="string").send(url="https://b.example/", roles="scan")
    merged = second.send(description="Mine.")
    assert merged.response.status_code == 409
    merged.send()
    assert saved()["tools"]["t"] == {
        "description": "Mine.",
        "input": {"q": "string"},
        "http": {"url": "https://b.example/"},
    }
    assert "t" in saved()["roles"]["scan"]["tools"]


def test_a_call_that_is_not_read_only_is_sent_only_as_it_was_warned_of(owner, fleet, outside):
    secret_values.put(fleet, "KEY", "open-sesame", actor=TESTER)  # short, so masked for this fleet alone
    url = outside.serve("/orders/7/refund", {"said": f"open-sesame {MARKUP}"}).replace("/7/", "/{id}/")
    form = editing(owner, "new-tool/http/").add_row("field", name="amount", type="number")
    assert "Address: This field is required" in press(form, "try")
    assert "not read-only" not in press(form, "try", url=url, method="GET")

    typed = {"try-0": "7", "try-1": "9.5"}
    panel = press(form, "try", "send", method="POST", **typed)
    assert ("not read-only" in panel, "Nothing was sent" in panel, list(outside.visits)) == (True, True, [])
    values = form.values | {"try": "", "send": ""}
    panel, twice = (owner.post(form.url, values).text for _ in range(2))
    assert [visit.json for visit in outside.visits["/orders/7/refund"]] == [{"amount": 9.5}]
    assert (panel == twice, shows_as_text(panel), "open-sesame" in panel, "for real" in panel) == (
        True,
        True,
        False,
        False,
    )
    assert ("tools" in saved(), AuditEntry.objects.filter(action="tool.try").count()) == (False, 1)


def test_operations_are_picked_from_the_document_and_tried(owner, fleet, outside):
    outside.serve("/api/v2/orders", {"id": "1"})
    form = editing(owner, "new-tool/openapi/")
    assert "HTTP 404" in press(form, "list", name="shop", url=outside.url + "/nothing")
    assert "tick at least one" in form.send().errors["operations"]
    boxes = LexborHTMLParser(press(form, "list", url=outside.serve("/shop.yaml", SHOP))).css("[type=checkbox]")
    assert [box.attributes["value"] for box in boxes if "disabled" in box.attributes] == ["flawed", "upload"]

    panel = press(form, "try", operations=["getOrder", "createOrder"], **{"try-tool": "shop__createOrder"})
    assert "item › name" in panel
    assert "The service answered" in press(form, "try", "send", **{"try-0": "Desk"})
    assert outside.visits["/api/v2/orders"][0].json == {"item": {"name": "Desk"}}
    submit(form)
    submit(Form(owner, "/admin/fleets/role/add/?fleet=crew"), name="reader", prompt="Read.", tools="shop__getOrder")
    assert saved()["roles"]["reader"]["tools"] == ["shop__getOrder"]
    assert saved()["tools"]["shop"] == {
        "openapi": {"url": form.values["url"], "operations": ["getOrder", "createOrder"]}
    }


def test_a_tool_of_an_mcp_server_is_tried_with_typed_fields(owner, fleet):
    server = MCPServer("crm", log_level="WARNING")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def find(ids: list[int], active: bool, region: str | None = None) -> str:
        return f"{sum(ids)} {active} {region}"

    form = editing(owner, "new-tool/mcp/")
    with serving(server) as url:
        assert "not read-only" not in press(form, "try", name="crm", url=url)
        assert "whole number" in press(form, "try", "send", **{"try-0": "1, x", "try-1": "false"})
        assert "3 False None" in press(form, "try", "send", **{"try-0": "1, 2"})
    assert "could not connect" in press(form, "try")


def removing(client, kind, name):
    return Form(client, f"{PARTS}{kind}/{name}/remove/")


def test_removing_a_role_names_and_takes_what_depends_on_it(owner, fleet):
    roles = ROLES | {
        "boss": {"prompt": "Ask scan.", "delegates": ["scan"]},
        "writer": ROLES["writer"] | {"join": "all"},
    }
    hook = {"name": "check", "event": "pre_tool_use", "tool": "handoff_findings", "decision": "ask"}
    Crew().apply(roles, **REST | {"hooks": [*REST["hooks"], hook]})
    form = removing(owner, "role", "scan")
    for said in (
        "hand-off findings",
        "boss can no longer",
        "budget",
        "Nothing starts writer",
        "hook check",
        "prompt of boss",
    ):
        assert said in form.text
    submit(form)
    after = saved()
    assert (list(after["roles"]), "handoffs" in after, len(after["budgets"])) == (["writer", "boss"], False, 1)
    assert [hook["name"] for hook in after["hooks"]] == ["pin"]


def test_nothing_is_removed_that_the_page_did_not_name(owner, fleet):
    form = removing(owner, "role", "scan")
    Crew().apply(ROLES, **REST | {"outcomes": {"scanned": {"role": "scan"}}})
    form = form.send()
    assert (form.response.status_code, "scan" in saved()["roles"]) == (409, True)
    assert "outcome scanned is removed too" in form.text


@pytest.mark.parametrize(
    "example", sorted((settings.RESOURCES / "examples").glob("*.yaml")), ids=lambda path: path.stem
)
def test_an_example_is_uploaded_as_the_same_fleet_and_can_be_taken_apart(owner, fleet, example):
    upload = {"file": SimpleUploadedFile("fleet.yaml", example.read_bytes()), "name": "copy"}
    assert owner.post("/new-fleet/upload/", upload).url == "/fleets/copy/"
    exported = parse_file(definitions.export(Fleet.objects.get(slug="copy"))).as_written()
    assert exported == parse_file(example.read_bytes()).as_written() | {"fleet": "copy", "owner": owner.user.email}

    while links := LexborHTMLParser(owner.get("/fleets/copy/parts/").text).css("a[href$='/remove/']"):
        submit(Form(owner, links[len(links) // 2].attributes["href"]))
    assert (saved("copy")["roles"], saved("copy").keys() & {"handoffs", "tools", "outcomes"}) == ({}, set())


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("fleet: x\nroles:\n  a: {promt: Hi.}", "line 3, roles.a.promt"),
        (json.dumps({"fleet": "crew", "roles": {}}), "already"),
        (yaml.safe_dump({"fleet": "x", "team": "sales", "roles": {}}), "only an administrator"),
        ("#" * 2_000_000, "at most 1 MB"),
        ("", "empty"),
    ],
    ids=["fault", "taken", "team", "large", "empty"],
)
def test_a_file_that_cannot_be_a_new_fleet_says_why(owner, fleet, content, complaint):
    assert complaint in owner.post("/new-fleet/upload/", {"file": SimpleUploadedFile("f", content.encode())}).text
    assert list(Fleet.objects.values_list("definition", flat=True)) == [fleet.definition]


def test_how_a_webhook_is_verified_survives_an_edit_of_its_row(owner, fleet):
    url = f"/admin/fleets/role/{fleet.roles.get(name='scan').pk}/change/"
    Form(owner, url, "#editor").send({"trigger-0-verify": "github"}).send({"trigger-0-address": "push"})
    assert {"webhook": "push", "verify": "github"} in saved()["roles"]["scan"]["triggers"]
