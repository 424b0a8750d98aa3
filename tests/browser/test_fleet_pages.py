from playwright.sync_api import expect

from apps.approvals.models import Approval
from tests.support.crew import drain


def test_each_page_is_accessible_and_fits_a_phone(page, office, assert_accessible):
    office.work(1)
    office.apply(findings=[{"kind": "news"}])
    rejected = office.crew.run("scan").handoffs.first()
    office.crew.start("scan")
    for path in [*office.pages().values(), f"/fleets/crew/handoffs/{rejected.id}/"]:
        page.set_viewport_size({"width": 1440, "height": 900})
        assert page.goto(path).ok
        page.evaluate("for (const fold of document.querySelectorAll('details.fold')) fold.open = true")
        assert_accessible(page)
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path


def test_a_chat_is_answered_live_and_forked(page, office):
    office.crew.run("scan")
    page.goto("/fleets/crew/roles/writer/chat/")
    page.get_by_label("Message").fill("What changed?")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Answering…")).to_be_visible()
    page.get_by_label("Message").fill("And why?")
    drain()
    expect(page.get_by_role("log")).to_contain_text("Briefing")
    expect(page.get_by_label("Message")).to_have_value("And why?")
    page.locator("summary", has_text="watch/acme").click()
    expect(page.get_by_text("-49 +59")).to_be_visible()

    page.get_by_role("button", name="Send").click()
    expect(page.locator(".turn")).to_have_count(2)
    page.get_by_role("button", name="Fork from here").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("What changed? (2)")
    expect(page.locator(".turn")).to_have_count(1)


def test_a_typed_note_survives_a_new_request(page, office):
    first = office.crew.run("billing").approvals.get()
    page.goto("/fleets/crew/approvals/")
    page.get_by_label("Note to the agent").fill("Checked the order.")
    office.crew.run("billing")
    expect(page.get_by_label("Note to the agent")).to_have_count(2, timeout=10_000)
    expect(page.get_by_label("Note to the agent").first).to_be_focused()
    page.get_by_role("button", name="Approve").first.click()
    expect(page.get_by_text("You approved refund")).to_be_visible()
    assert Approval.objects.get(pk=first.pk).note == "Checked the order."
