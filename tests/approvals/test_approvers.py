from datetime import timedelta

import pytest

from apps.accounts.models import User
from apps.approvals import duplicates
from apps.approvals.models import Approval
from apps.core import clock
from apps.engine import decisions
from apps.fleets import permissions
from apps.fleets.problems import InvalidDefinition
from apps.fleets.spec import RoleSpec
from apps.outbox.models import Message
from tests.support.crew import TESTER, drain, tick
from tests.support.pages import OWNER, post, sign_in

FINANCE, LEGAL = "finance@example.com", "legal@example.com"


def page_of(approval):
    return f"/fleets/crew/approvals/{approval.id}/"


def pending():
    return Approval.objects.get(status="pending")


def test_an_approver_is_told_and_reaches_that_approval_and_nothing_else(shop, crew, client, settings, refunds):
    settings.EMAIL_URL = "smtp://127.0.0.1:1"
    shop(cap={"approvers": [FINANCE.upper()]})
    run, _ = crew.run("a"), crew.run("intake")
    theirs, other = Approval.objects.order_by("created_at")
    assert Message.objects.get(address=FINANCE).link.endswith(page_of(theirs))
    sign_in(client, FINANCE)

    home, page = client.get("/").text, client.get(page_of(theirs)).text
    assert page_of(theirs) in home
    assert str(other.id) not in home
    assert "c-17" in page
    assert page.count("/fleets/crew/") == page.count(page_of(theirs))
    assert str(run.id) not in page
    assert [client.get(page_of(theirs) + part).status_code for part in ("correct/", "download/")] == [200, 200]
    closed = [
        page_of(other),
        page_of(other) + "download/",
        "/fleets/crew/",
        "/fleets/crew/approvals/",
        f"/runs/{run.id}/",
    ]
    assert {client.get(path).status_code for path in closed} == {404}
    assert client.post(page_of(other) + "decide/", {"decision": "approve"}).status_code == 404

    assert f"Approved by {FINANCE}" in post(client, page_of(theirs) + "decide/", page_of(theirs), decision="approve")
    drain()
    assert len(refunds()) == 1


def test_an_edit_gives_and_takes_the_right_while_it_waits(shop, crew, client):
    shop(handoff={"approvers": [FINANCE]})
    crew.run("intake")
    sign_in(client, FINANCE)
    assert client.get(page_of(pending())).status_code == 200

    shop(handoff={"approvers": [LEGAL]})
    assert client.post(page_of(pending()) + "decide/", {"decision": "approve"}).status_code == 404
    tick()
    assert page_of(pending()) not in client.get("/").text
    assert User.objects.get(email=LEGAL).notices.get().capacity == "approver"


def test_an_account_whose_address_another_fleets_owner_vouched_for_is_no_approver(shop, crew, client):
    shop(cap={"approvers": [FINANCE]})
    User.objects.filter(email=FINANCE).update(vouched_for_by="someone@example.com", vouched_in=["other"])
    crew.run("a")
    sign_in(client, FINANCE)
    assert client.get(page_of(pending())).status_code == 404
    assert str(pending().id) not in client.get("/").text


def test_nobody_decides_for_a_rule_that_does_not_name_them(shop, crew, client, refunds):
    shop({"name": "law", "decision": "ask", "approvers": [LEGAL]}, cap={"approvers": [FINANCE]})
    crew.run("a")
    for approver, other in [(FINANCE, LEGAL), (LEGAL, FINANCE)]:
        assert refunds() == []
        for person, status in [(other, 404), (approver, 302)]:
            sign_in(client, person)
            assert client.post(page_of(pending()) + "decide/", {"decision": "approve"}).status_code == status
        drain()
    assert len(refunds()) == 1


def test_the_people_page_invites_an_approver_and_removes_them(shop, crew, client):
    shop(cap={"approvers": [FINANCE, LEGAL]})
    person = User.objects.get(email=FINANCE)
    sign_in(client, OWNER)
    page = client.post("/fleets/crew/people/", {"do": "link", "person": person.pk}, follow=True)
    link = page.context["invitation"]["link"]
    assert type(client)().get(link.partition(":8000")[2], follow=True).status_code == 200

    client.post(f"/fleets/crew/people/{person.pk}/", {"do": "remove"})
    assert crew.fleet.spec.approvers == {LEGAL}


def test_approvers_are_refused_where_nothing_asks_and_from_a_role_owner(shop):
    for keys in (
        {"cap": {"decision": "deny", "approvers": LEGAL}},
        {"handoff": {"approval": None, "approvers": LEGAL}},
    ):
        with pytest.raises(InvalidDefinition, match="has an effect only beside"):
            shop(**keys)
    before, after = (RoleSpec(prompt="Go.", deliver=[{"slack": "C1", "approvers": them}]) for them in ([], [LEGAL]))
    assert [problem.path for problem in permissions.beyond_role_owner(before, after)] == [("deliver", 0, "approvers")]


def test_identical_requests_warn_while_both_wait_and_for_a_day_after_one_was_approved(shop, crew, client):
    shop()
    crew.run("a")
    assert duplicates.of(pending()) is None
    first = pending()
    crew.run("a")
    sign_in(client, OWNER)
    assert client.get("/fleets/crew/approvals/").text.count(">1 identical request is waiting too") == 2

    decisions.decide(first, approve=True, actor=TESTER)
    assert "An identical request was approved" in client.get(page_of(pending())).text
    with clock.travel(timedelta(hours=25)):
        assert duplicates.of(pending()) is None
