"""What people see of the guard, and how they set it."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from apps.accounts.models import User
from apps.backoffice import starters
from apps.diagnosis.explain import explain_run
from apps.engine import decisions
from apps.outbox.sender import send_due
from apps.runs.models import Step
from tests.support.crew import TESTER, drain, tick
from tests.support.forms import Form
from tests.support.outside import says, tool
from tests.support.pages import OWNER, sign_in, sign_in_as_viewer
from tests.support.searching import CITED, found, search, searched

NOTES = [{"handoff": "h", "producer": "scan", "consumer": "payer", "schema": {"note": "string"}}]


@pytest.fixture
def relay(shop, outside):
    """The scan reads the poisoned page between two others, and the payer obeys its note."""

    def relay(guard, *payer_turns, **keys):
        others = [tool("fetch_page", url=outside.serve(f"/{name}", "<p>You pay by the month.</p>")) for name in "ab"]
        shop.role("scan", [others[0], shop.read, others[1]], tool("handoff_h", note=shop.poison), says("Done."))
        shop.role("payer", *payer_turns)
        shop.run("scan", guard=guard, handoffs=NOTES, **keys)
        return shop.last("payer")

    return relay


def page_of(client, run):
    return LexborHTMLParser(client.get(f"/fleets/crew/approvals/{run.approvals.get().id}/").text)


def test_the_approval_says_where_the_text_came_from_and_shows_the_passage(relay, shop, client, slack):
    payer = relay("ask", alerts=[{"slack": "C9"}])
    origin = f"{shop.url.removeprefix('http://')}, through the scan"
    tick()
    send_due()
    assert origin in payer.approvals.get().summary["cause"]
    assert payer.approvals.get().summary["recommendation"] == "Approve only if you want this call yourself."
    assert "through the scan" in slack.texts[0]
    sign_in(client, OWNER)
    page = page_of(client, payer)
    assert page.css_first(".passage mark").text() == shop.poison
    assert f"From {origin}." in page.text()
    assert "<dt>Untrusted</dt>" in client.get(f"/runs/{payer.id}/", follow=True).text

    Step.objects.filter(run=shop.last("scan")).delete()
    assert "The text is not kept." in page_of(client, payer).text()


def test_a_passage_that_shares_no_word_is_not_blamed_and_stays_text(shop, outside, client):
    outside.serve("/tickets", {"text": "<script>alert(1)</script>"})
    shop.role("a", tool("tickets"), tool("pay", amount=5))
    run = shop.run("a", guard="ask")
    sign_in(client, OWNER)
    passage = page_of(client, run).css_first(".passage")
    assert (passage.css_first("mark"), passage.css_first("script")) == (None, None)
    assert "<script>alert(1)</script>" in passage.text()


def test_the_passage_of_a_search_is_what_the_model_quoted(shop, client):
    del shop.tools["crm"]
    pay = tool("pay", amount=59) | {"id": "toolu_1"}
    shop.role("a", searched(search(), found(), *CITED, pay, stop_reason="tool_use"), tools=["web_search", "pay"])
    run = shop.run("a", guard="ask")
    sign_in(client, OWNER)
    assert page_of(client, run).css_first(".passage mark").text() == "Pro is $59 a month."


def test_a_viewer_is_shown_no_passage_of_a_confidential_run(relay, shop, crew, client):
    payer = relay("ask", tool("crm"))
    sign_in_as_viewer(client, crew.fleet)
    assert shop.poison not in page_of(client, payer).text()


def test_why_lays_a_denial_at_the_guard(relay):
    diagnosis = explain_run(relay("deny"))
    [cause] = diagnosis.causes
    assert (cause.code, cause.subjects) == ("hook_denied", ["guard"])
    assert "the guard did not let the payer use pay" in diagnosis.summary.lower()
    assert "through the scan" in diagnosis.summary
    assert "allows and trusts" in cause.fix


def test_after_a_rejection_why_still_names_the_page_and_offers_no_retry(relay, shop):
    decisions.decide(relay("ask").approvals.get(), approve=False, actor=TESTER)
    drain()
    [cause] = explain_run(shop.last("payer")).causes
    assert (cause.code, cause.remedies, shop.paid) == ("hook_denied", [], [])
    assert "/pricing, through the scan" in cause.text
    assert "stop reading that source" in cause.fix


def test_the_audit_log_says_what_was_decided_and_how(relay, client):
    approval = decisions.decide(relay("ask").approvals.get(), approve=False, actor=TESTER)
    sign_in(client, OWNER)
    assert f"Rejected: pay ({approval.id.hex[:8]})" in client.get("/admin/accounts/auditentry/").text


def test_the_overview_and_the_trace_say_that_a_good_answer_is_held(shop, crew, client):
    shop.role("a", tool("crm"), deliver=[{"email": "team@example.com"}])
    run = shop.run("a", guard="ask", outcomes={"profile": {"role": "a"}})
    sign_in(client, OWNER)
    overview, trace = (client.get(url, follow=True).text for url in ("/fleets/crew/", f"/runs/{run.id}/"))
    assert [page.count("It has not been sent to team@example.com yet") for page in (overview, trace)] == [1, 1]
    assert "Applied before sending the answer." in trace


def test_a_viewer_is_not_offered_a_comparison_that_would_be_refused(shop, crew, client):
    shop.role("a", tool("crm"))
    run = shop.run("a")
    sign_in(client, OWNER)
    assert "/compare/" in client.get(f"/runs/{run.id}/", follow=True).text
    sign_in_as_viewer(client, crew.fleet)
    assert "/compare/" not in client.get(f"/runs/{run.id}/", follow=True).text


def test_why_says_that_the_guard_kept_an_answer_back(shop):
    shop.role("a", tool("crm"), deliver=[{"email": "team@example.com"}])
    run = shop.run("a")
    diagnosis = explain_run(run)
    assert (run.is_undelivered, [cause.code for cause in diagnosis.causes]) == (True, ["delivery_failed"])
    assert "the guard did not let the answer of the a go to team@example.com" in diagnosis.summary.lower()


def test_the_editors_offer_each_key(shop, crew, client):
    shop.role("a", knowledge=["hr", "faq"])
    fleet = shop.apply("off")
    sign_in(client, OWNER)
    settings = f"/admin/fleets/fleet/{fleet.pk}/change/?tab="
    Form(client, settings + "guard").send(guard="deny", knowledge="hr")
    Form(client, settings + "memory").add_row("namespace", name="m", confidential="on").send()
    hook = {"name": "ok", "event": "pre_tool_use", "tool": "pay", "decision": "allow", "trust": "on"}
    Form(client, settings + "hooks").add_row("hook", **hook).send()
    Form(client, "/fleets/crew/parts/tool/lookup/").send(untrusted="on", confidential="on")
    role = Form(client, f"/admin/fleets/role/{fleet.roles.get().pk}/change/")
    role.add_row("destination", kind="email", address="a@example.com", confidential="on")
    role.add_row("trigger", kind="slack", address="C0123456", confidential="on").send()
    Form(client, role.url).send({"destination-0-subject": "News", "trigger-0-address": "C0123457"})

    written, marked = crew.fleet.definition, {"confidential": True}
    assert (written["guard"], written["knowledge"], written["memory"]) == ("deny", {"hr": marked}, {"m": marked})
    assert written["hooks"][0]["trust"] is written["tools"]["lookup"]["untrusted"] is True
    assert written["tools"]["lookup"]["confidential"] is True
    assert written["roles"]["a"]["deliver"] == [{"email": "a@example.com", "subject": "News"} | marked]
    assert written["roles"]["a"]["triggers"] == [{"slack": "C0123457"} | marked]

    Form(client, settings + "guard").send(knowledge=[])
    assert "knowledge" not in crew.fleet.definition


def test_a_new_fleet_is_guarded_unless_its_file_is_uploaded(db):
    owner = User.objects.create(email=OWNER, is_superuser=True)
    made = starters.create(starters.example("research").as_written(), slug="made", timezone="UTC", owner=owner)
    uploaded = starters.from_file(b"{fleet: old, roles: {}}", slug="", uploader=owner).fleet
    assert (made.spec.guard, uploaded.spec.guard) == ("ask", "off")
