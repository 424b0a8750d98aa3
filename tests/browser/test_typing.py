from playwright.sync_api import expect

from apps.approvals.models import Approval
from tests.support.crew import Crew
from tests.support.outside import calls, says, tool


def test_no_note_is_lost_on_the_way_through_the_approvals(page, outside):
    crew, refund = Crew(), calls(tool("refund", amount=900))
    crew.apply(
        {"clerk": outside.role("clerk", refund, says("Done."), tools=["refund"])},
        tools={"refund": outside.http_tool("refund", {"amount": "number"})},
        hooks=[{"name": "all", "event": "pre_tool_use", "decision": "ask"}],
    )
    crew.run("clerk")
    crew.run("clerk")
    page.goto("/fleets/crew/approvals/")
    page.get_by_label("Private note").last.fill("Rang them.")
    page.get_by_role("button", name="Reject").first.press("Enter")
    expect(page.get_by_text("You rejected")).to_be_visible()
    expect(page.get_by_label("Private note").last).to_have_value("Rang them.")

    page.get_by_role("button", name="Correct").last.press("Enter")
    page.get_by_label("amount").fill("600")
    with page.expect_event("dialog") as leaving:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("link", name="Cancel").press("Enter", no_wait_after=True)
    assert leaving.value.type == "beforeunload"

    page.get_by_role("button", name="Approve as corrected").press("Enter")
    expect(page.get_by_text("You corrected and approved")).to_be_visible()
    assert Approval.objects.get(status="approved").private_note == "Rang them."
