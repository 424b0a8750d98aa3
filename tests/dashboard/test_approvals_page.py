import pytest

from apps.approvals.models import Approval
from apps.engine import decisions
from apps.runs.models import Step
from tests.support.crew import TESTER, drain
from tests.support.outside import calls, says, tool
from tests.support.pages import MARKUP, OWNER, post, shows_as_text, sign_in, sign_in_as_viewer

PAGE = "/fleets/crew/approvals/"


@pytest.fixture
def approval(crew, outside, client):
    refund = calls({"type": "text", "text": f"Pay it. {MARKUP}"}, tool("refund", customer="c-17", amount=900))
    crew.apply(
        {"billing": outside.role("billing", refund, says("Done."), tools=["refund"])},
        tools={"refund": outside.http_tool("refund", {"customer": "string", "amount": "number"})},
        hooks=[{"name": "cap", "event": "pre_tool_use", "decision": "ask", "reason": "Over the cap."}],
        owner=OWNER,
    )
    sign_in(client, OWNER)
    return crew.run("billing").approvals.get()


def decide(client, approval, **fields):
    return post(client, f"{PAGE}{approval.id}/decide/", PAGE, **fields)


def test_the_page_is_enough_to_decide(approval, client):
    html = client.get(PAGE).text
    assert all(text in html for text in ("c-17", "900", "Over the cap.", "Pay it.", "Expires", "&quot;amount&quot;"))
    assert shows_as_text(html)


@pytest.mark.parametrize(("decision", "word", "payments"), [("approve", "Approved", 1), ("reject", "Rejected", 0)])
def test_a_decision_reaches_the_run_and_the_history(approval, client, outside, decision, word, payments):
    assert f"{word} by {OWNER}: Checked." in decide(client, approval, decision=decision, note="Checked.")
    drain()
    assert len(outside.visits["/refund"]) == payments


def test_a_decision_made_meanwhile_stands_and_is_told(approval, client):
    decisions.decide(approval, approve=False, actor=TESTER)
    html = decide(client, approval, decision="approve", note="My long note")
    assert "already been decided. Rejected by a test. Your note was not saved: My long note" in html


def test_nothing_is_decided_without_a_choice_or_by_a_viewer(approval, client):
    assert "Choose Approve or Reject." in decide(client, approval)
    sign_in_as_viewer(client, approval.fleet)
    assert 'value="approve"' not in client.get(PAGE).text
    assert client.post(f"{PAGE}{approval.id}/decide/", {"decision": "approve"}).status_code == 403
    assert Approval.objects.get().status == "pending"


def test_a_huge_input_is_cut_and_can_be_downloaded(approval, client):
    Approval.objects.update(input={"text": "x" * 5_000_000}, summary={"cause": "y" * 5_000_000})
    html = client.get(PAGE).text
    assert len(html) < 100_000
    assert f"{PAGE}{approval.id}/download/" in html
    assert len(client.get(f"{PAGE}{approval.id}/download/").json()["input"]["text"]) == 5_000_000


@pytest.mark.parametrize(("decision", "word"), [("approve", "approved"), ("reject", "rejected")])
def test_the_message_names_the_customer_and_the_amount(approval, client, decision, word):
    assert f"You {word} refund for c-17, amount 900." in decide(client, approval, decision=decision)
    assert "refund for c-17, amount 900 has already been decided." in decide(client, approval, decision=decision)


def test_a_decided_request_keeps_its_place_until_the_page_is_opened_anew(approval, client, crew):
    later = crew.run("billing").approvals.get()
    here = client.get(PAGE).context["here"]
    decisions.decide(approval, approve=True, actor=TESTER)

    page = client.get(here)
    assert (list(page.context["requests"]), list(page.context["history"])) == ([approval, later], [])
    assert ("Approved by a test." in page.text, page.text.count(" inert>")) == (True, 1)
    for address in (PAGE, f"{PAGE}?opened=yesterday", f"{PAGE}?opened=2020-01-01"):
        context = client.get(address).context
        assert (list(context["requests"]), list(context["history"])) == ([later], [approval])


def test_the_form_says_what_the_model_reads_and_a_private_note_stays_on_the_page(approval, client):
    assert "the model reads this note and your name" in client.get(PAGE).text
    html = decide(client, approval, decision="reject", note="Not this time.", private_note=f"A fraud? {MARKUP}")
    assert "A fraud?" in html
    assert shows_as_text(html)
    drain()
    journal = str(list(Step.objects.values_list("content", "value")))
    assert f"Rejected by {OWNER}: Not this time." in journal
    assert (
        "A fraud?"
        not in journal + client.get(f"/fleets/crew/traces/{approval.run.trace_id}/otlp.json").getvalue().decode()
    )


def test_signing_in_after_a_decision_leads_back_to_the_page(approval, client):
    client.logout()
    response = client.post(f"{PAGE}{approval.id}/decide/", headers={"Referer": f"http://testserver{PAGE}"})
    assert response.url == f"/sign-in/?next={PAGE}"
