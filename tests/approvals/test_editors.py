"""The keys for approvals, through the browser's editors."""

from tests.support.forms import Form
from tests.support.pages import OWNER, sign_in

LEGAL = "legal@example.com"


def test_a_role_s_destinations_and_evals_take_their_keys_and_keep_them(shop, crew, client):
    role = shop().roles.get(name="writer")
    sign_in(client, OWNER)
    form = Form(client, f"/admin/fleets/role/{role.pk}/change/")
    form.add_row("destination", kind="email", address="a@example.com", subject="{week}", approval="on", approvers="x")
    form.add_row("eval", name="long", kind="check", percent="100", rule="size(output) < 9", required="on")
    assert list(form.send().errors) == ["destination-0-approvers"]

    form.send({"destination-0-approvers": LEGAL})
    Form(client, form.url).send({"destination-0-address": "b@example.com", "eval-0-name": "too long"})

    written = crew.fleet.definition["roles"]["writer"]
    assert written["deliver"] == [
        {"email": "b@example.com", "subject": "{week}", "approval": True, "approvers": [LEGAL]}
    ]
    assert written["evals"] == [{"name": "too long", "check": "size(output) < 9", "required": True}]


def test_an_edited_hook_or_outcome_keeps_its_keys(shop, crew, client):
    fleet = shop(cap={"approvers": LEGAL}, outcomes={"digest": {"role": "writer", "hold": True, "sourced": True}})
    sign_in(client, OWNER)
    for tab, typed in [("hooks", {"hook-0-reason": "Too much."}), ("outcomes", {"outcome-0-name": "report"})]:
        Form(client, f"/admin/fleets/fleet/{fleet.pk}/change/?tab={tab}").send(typed)

    [hook], outcomes = crew.fleet.spec.hooks, crew.fleet.definition["outcomes"]
    assert (hook.reason, hook.approvers) == ("Too much.", [LEGAL])
    assert outcomes == {"report": {"role": "writer", "hold": True, "sourced": True}}
