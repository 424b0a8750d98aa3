"""Records point to the account, so taking a colleague's name does not put a deed in theirs."""

from apps.accounts.models import AuditEntry
from tests.support.crew import drain
from tests.support.forms import Form
from tests.support.outside import calls, says, tool

SIGNED = "Dana Colleague (owner@example.com)"


def test_a_renamed_profile_still_signs_with_its_own_account(owner, crew, outside):
    asks = calls(tool("escalate", customer="Acme", cause="A dispute.", recommendation="Pay."))
    fleet = crew.apply({"clerk": outside.role("clerk", asks, says("No."), tools=["escalate"])}, owner=owner.user.email)
    role = fleet.roles.get()
    owner.post("/profile/", {"name": "Dana Colleague"})

    form = Form(owner, f"/admin/fleets/role/{role.pk}/change/", "#editor")
    form.send(prompt=form["prompt"] + " Be brief.")
    owner.post("/fleets/crew/roles/clerk/run/")
    drain()
    owner.post(f"/alerts/{fleet.incidents.get().pk}/acknowledge/")
    owner.post(f"/fleets/crew/approvals/{fleet.approvals.get().pk}/decide/", {"decision": "reject"})
    drain()

    assert list(role.versions.order_by("number").values_list("author", "author_account")) == [
        ("a test", None),
        (SIGNED, owner.user.pk),
    ]
    records = [(fleet.runs, "requested_by"), (fleet.approvals, "decided_by"), (fleet.incidents, "acknowledged_by")]
    for rows, column in records:
        assert rows.values_list(column, f"{column}_account").get() == (SIGNED, owner.user.pk)
    for url in (f"/admin/fleets/role/{role.pk}/history/", "/admin/accounts/auditentry/", "/fleets/crew/approvals/"):
        assert SIGNED in owner.get(url).text
    told = str(outside.requests["clerk"][-1].messages)
    assert "Rejected by Dana Colleague" in told
    assert "owner@example.com" not in told


def test_an_older_audit_entry_keeps_its_text_beside_the_address(owner, fleet):
    AuditEntry.objects.create(actor="Dana Colleague", user=owner.user, action="fleet.pause", fleet="crew")
    assert SIGNED in owner.get("/admin/accounts/auditentry/?q=owner@example.com").text
