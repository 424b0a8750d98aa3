import json

import pytest

from apps.approvals.models import Approval
from apps.core.errors import Invalid
from apps.engine import decisions
from apps.fleets import tokens
from apps.handoffs.models import Handoff
from apps.retention import chains
from apps.runs.locking import locked_fleet
from tests.approvals.conftest import PAYLOAD
from tests.support.crew import TESTER, drain
from tests.support.forms import Form
from tests.support.pages import OWNER, sign_in


def pending():
    return Approval.objects.get(status="pending")


def approve(input=None):
    approval = decisions.decide(pending(), approve=True, actor=TESTER, input=input)
    drain()
    return approval


def refund(amount):
    return {"customer": "c-17", "amount": amount}


def test_the_corrected_call_runs_once_the_model_is_told_and_both_versions_are_kept(shop, crew, refunds):
    shop()
    run = crew.run("a")
    approval = approve(refund(600))

    assert refunds() == [refund(600)]
    assert f"replaced yours: {json.dumps(refund(600))}" in shop.heard[0]
    assert (approval.input, approval.corrected_input) == (refund(900), refund(600))
    assert approval.verdict == "Corrected and approved by a test."
    assert approval.summary["amount"] == 600

    with locked_fleet(crew.fleet) as fleet:
        chains.expire_payloads(fleet, [run.trace_id])
    assert Approval.objects.values_list("input", "correction", "corrected_input").get() == (None, None, None)


def test_bad_input_or_a_denial_leaves_it_pending_and_leaves_no_trace(shop, crew, refunds):
    shop({"name": "limit", "when": "input.amount > 1000", "decision": "deny", "reason": "Never."})
    run = crew.run("a")
    spans = crew.spans(run)
    refused = {"amount": refund("much"), "x": refund(600) | {"x": 1}, "JSON object": [], "Never.": refund(2000)}
    for words, input in refused.items():
        with pytest.raises(Invalid, match=words):
            approve(input)
    assert (pending().correction, refunds(), crew.spans(run)) == (None, [], spans)


def test_the_api_takes_a_correction_and_gives_both_versions(shop, crew, client):
    shop()
    crew.run("a")
    bearer = {"Authorization": f"Bearer {tokens.create_token('app', access='own', fleet=crew.fleet, actor=TESTER)[1]}"}
    path, bodies = f"/api/v1/approvals/{pending().id}", [refund("much"), refund(600), refund("much")]
    answers = [
        client.post(path, {"decision": "approve", "input": it}, "application/json", headers=bearer) for it in bodies
    ]

    assert [answer.status_code for answer in answers] == [400, 200, 409]
    assert [answers[1].json()[name] for name in ("input", "corrected_input")] == [refund(900), refund(600)]


def test_a_correction_cannot_go_with_a_rejection_and_an_unchanged_input_is_none(shop, crew):
    shop()
    crew.run("a")
    with pytest.raises(Invalid, match="goes with approve"):
        decisions.decide(pending(), approve=False, actor=TESTER, input=refund(1))
    assert approve(refund(900)).correction is None
    assert "corrected" not in shop.heard[0]


def test_another_rule_asks_about_the_correction_and_the_first_again_only_if_it_changes_again(shop, crew, refunds):
    shop({"name": "odd", "when": "input.amount < 700", "decision": "ask"})
    crew.run("a")
    approve(refund(600))
    assert (pending().hooks, pending().input, refunds()) == (["odd"], refund(600), [])
    approve(refund(650))
    assert (pending().hooks, pending().input, refunds()) == (["cap"], refund(650), [])
    approve()
    assert refunds() == [refund(650)]


def test_hooks_rewrite_a_correction_once_and_what_was_left_alone_not_twice(shop, crew, refunds):
    shop({"name": "cents", "set": {"amount": "input.amount * 100", "currency": '"CHF"'}})
    for change in ({"customer": "c-18"}, {"amount": 600}):
        crew.run("a")
        approve(pending().input | change)
    assert [list(body.values()) for body in refunds()] == [["c-18", 90000, "CHF"], ["c-17", 60000, "CHF"]]


def test_a_held_payload_is_corrected_against_its_contract_and_its_hooks(shop, crew):
    one = PAYLOAD | {"leads": PAYLOAD["leads"][:1]}
    shop(
        {"name": "some", "tool": "handoff_leads", "when": "size(input.leads) == 0", "decision": "deny"},
        {"name": "urgent", "tool": "handoff_leads", "when": "input.urgent", "decision": "ask"},
    )
    crew.run("intake")
    for input, words in [({"leads": 1}, "breaks the contract"), (PAYLOAD | {"leads": []}, "denied")]:
        with pytest.raises(Invalid, match=words):
            approve(input)

    first = approve(one | {"urgent": True})
    assert (pending().hooks, crew.runs("writer")) == (["urgent"], [])
    approve()

    assert [json.loads(run.input) for run in crew.runs("writer")] == [one | {"urgent": True}]
    assert (first.input, Handoff.objects.get().item_count) == (PAYLOAD, 1)


def test_a_payload_passed_by_a_rule_can_be_corrected_too(shop, crew):
    shop({"name": "all", "tool": "handoff_leads", "decision": "ask"}, handoff={"approval": False})
    crew.run("intake")
    with pytest.raises(Invalid, match="breaks the contract"):
        approve({"leads": []})
    approve(PAYLOAD | {"note": "Seen."})
    assert json.loads(crew.runs("writer")[0].input)["note"] == "Seen."
    assert Handoff.objects.count() == 1


def test_the_form_changes_what_was_typed_and_nothing_else(shop, crew, client):
    shop()
    crew.run("intake")
    sign_in(client, OWNER)
    assert "<th>company</th>" in client.get("/fleets/crew/approvals/").text
    form = Form(client, f"/fleets/crew/approvals/{pending().id}/correct/")

    assert form.send(value4="many").errors == {"value4": "Write a number, such as 1299.5."}
    wrong = form.send(remove0="on", value4="1.5")
    assert (list(wrong.errors), wrong["value4"]) == (["value4"], "1.5")

    done = form.send(value0="true", value2="6", remove1="on", value5="12")
    drain()
    assert "You corrected and approved" in done.response.text
    leads = [{"company": "Alder\r\n", "size": 6}]
    assert json.loads(crew.runs("writer")[0].input) == {"urgent": True, "leads": leads, "note": "12"}
    assert "has already been decided" in form.send(value2="7").response.text


def test_the_json_form_keeps_what_was_typed_when_a_rule_denies_it(shop, crew, client, refunds):
    shop({"name": "limit", "when": "input.amount > 1000", "decision": "deny", "reason": "Never."})
    crew.run("a")
    sign_in(client, OWNER)
    form = Form(client, f"/fleets/crew/approvals/{pending().id}/correct/?json")
    assert list(form.send(json="{").errors) == ["json"]
    denied = form.send(json=json.dumps(refund(2000)))
    assert "Nothing was approved. The call was denied. Rule limit: Never." in denied.text
    denied.send(json=denied["json"].replace("2000", "200"))
    drain()
    assert refunds() == [refund(200)]


def test_notes_and_corrections_go_along_from_the_approval_through_both_forms(shop, crew, client, refunds):
    shop()
    crew.run("a")
    sign_in(client, OWNER)

    def press(form, button, **typed):
        pressed = form.page.css_first(f"{form.selector} button[name={button}]")
        url = pressed.attributes.get("formaction") or form.page.css_first(form.selector).attributes["action"]
        return Form(client, url, response=client.post(url, form.values | typed | {button: ""}))

    fields = press(Form(client, "/fleets/crew/approvals/"), "open", note="Less.", private_note="Rang them.")
    assert list(press(fields, "switch", value1="much").errors) == ["value1"]
    as_json = press(fields, "switch", value1="600")
    assert json.loads(as_json["json"]) == refund(600)
    assert "Go on with it as JSON" in press(as_json, "switch", json=json.dumps([1] * 500)).text
    fields = press(as_json, "switch", json=as_json["json"].replace("c-17", "c-18"))
    assert (pending().correction, fields["value0"], fields["value1"]) == (None, "c-18", "600")

    client.post(fields.page.css_first(fields.selector).attributes["action"], fields.values)
    drain()
    assert refunds() == [{"customer": "c-18", "amount": 600}]
    assert Approval.objects.values_list("note", "private_note").get() == ("Less.", "Rang them.")
