"""The map shows where labelled data can flow, by the fleet file alone."""

import pytest

from apps.dashboard.overview.flows import Flows
from apps.fleets.spec import FleetSpec
from tests.support.pages import MARKUP, shows_as_text, sign_in_as_viewer

TOOLS = {
    "pay": {"http": {"url": "https://bank.example/pay"}},
    "rates": {"http": {"method": "GET", "url": "https://bank.example/rates"}},
    "crm": {"confidential": True, "http": {"method": "GET", "url": "https://crm.example/"}},
    "inbox": {"untrusted": True, "read_only": True, "mcp": {"url": "https://mail.example/mcp"}},
}


def flows(roles, **keys):
    roles = {name: {"prompt": "Work."} | role for name, role in roles.items()}
    return Flows(FleetSpec.model_validate({"fleet": "crew", "roles": roles, "tools": TOOLS} | keys))


def reached(found, label="untrusted"):
    return {name for name, exposure in found.roles if getattr(exposure, label)}


def relay(schema):
    return [{"handoff": "note", "producer": "scan", "consumer": "payer", "schema": schema}]


def test_a_contract_lets_untrusted_text_through_only_in_free_text_and_confidential_data_always():
    roles = {"scan": {"tools": ["fetch_page", "crm"]}, "payer": {"tools": ["pay"]}}
    free = flows(roles, handoffs=relay({"items": [{"why": "string", "amount": "number"}]}))
    assert (reached(free), free.contracts) == ({"scan", "payer"}, [("note", ["items[].why"])])
    assert "a call of pay" in free.of("role payer").guarded
    typed = flows(roles, handoffs=relay({"kind": "enum[refund, other]", "amount": "number"}))
    assert (reached(typed), reached(typed, "confidential")) == ({"scan"}, {"scan", "payer"})
    assert (typed.contracts, typed.of("role payer").guarded) == ([("note", [])], [])


def test_it_follows_memory_delegation_inherited_tools_and_the_errors_that_a_join_is_told():
    roles = {
        "hooked": {"triggers": [{"webhook": "in"}], "memory": {"write": ["notes/web"]}},
        "above": {"memory": {"read": ["notes"]}},
        "beside": {"memory": {"read": ["notes/own"]}},
        "caller": {"delegates": ["reader"], "tools": ["pay"]},
        "reader": {"tools": ["inbox__read"], "delegates": ["heir"]},
        "heir": {"tools": "inherit"},
        "scan": {"tools": ["web_search"]},
        "payer": {"join": "available"},
    }
    found = flows(roles, handoffs=relay({"amount": "number"}), memory={"notes/own": {"confidential": True}})
    assert reached(found) == set(roles) - {"beside"}
    assert reached(found, "confidential") == {"above", "beside"}
    assert "the tool inbox__read" in found.of("role heir").untrusted
    assert found.of("role payer").untrusted == ["the error of a failed run of the scan"]


@pytest.mark.parametrize(
    ("role", "hook", "expected"),
    [
        ({"tools": ["fetch_page", "rates"]}, None, []),
        ({"tools": ["pay"]}, None, []),
        ({"tools": ["fetch_page", "pay"]}, {}, []),
        ({"tools": ["fetch_page", "pay"]}, {"when": "input.amount < 9"}, ["a call of pay, unless small allows it"]),
        (
            {"tools": ["web_search", "crm", "rates"]},
            None,
            ["any call of rates that could send confidential data out", "a web search"],
        ),
        (
            {"tools": ["crm"], "deliver": [{"slack": "C1"}, {"slack": "C2", "confidential": True}]},
            None,
            ["an answer to C1"],
        ),
    ],
)
def test_where_the_guard_steps_in(role, hook, expected):
    trusting = {"name": "small", "event": "pre_tool_use", "tool": "pay", "decision": "allow", "trust": True}
    hooks = [] if hook is None else [trusting | hook]
    assert flows({"one": role}, hooks=hooks).of("role one").guarded == expected


def test_the_overview_says_it_in_words_and_keeps_a_webhooks_path_to_itself(crew, client):
    payer = {"prompt": "Pay.", "tools": ["pay", "crm"], "deliver": [{"webhook": "https://hooks.example/password"}]}
    roles = {"scan": {"prompt": "Scan.", "tools": ["fetch_page"]}, "payer": payer}
    schema = {"type": "object", "properties": {MARKUP: {"type": "string"}}, "additionalProperties": False}
    contract = {"handoff": "note", "producer": "scan", "consumer": "payer", "json_schema": schema}
    sign_in_as_viewer(client, crew.apply(roles, tools=TOOLS, handoffs=[contract]))
    page = client.get("/fleets/crew/").text
    assert "The guard is off. It would step in at" in page
    assert page.count("<title>Untrusted text can get here</title>") == 6  # two roles and a contract, in two drawings
    assert shows_as_text(page)
    assert "hooks.example/password" not in page

    crew.apply(roles, tools=TOOLS, handoffs=[contract], guard="ask")
    assert "The guard asks before</b> an answer to hooks.example." in client.get("/fleets/crew/").text
    crew.apply({"payer": {"prompt": "Pay."}})
    assert "Where data can flow" not in client.get("/fleets/crew/").text
