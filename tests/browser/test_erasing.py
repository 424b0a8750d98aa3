from playwright.sync_api import expect

from apps.erasure import backlog, erasures


def test_an_owner_follows_a_long_search_and_erases(page, crew, outside, assert_accessible, monkeypatch):
    crew.apply({"clerk": outside.role("clerk")})
    run = crew.run("clerk", "I am Kim Heron, and I want my money back.")
    monkeypatch.setattr(erasures, "SECONDS_IN_A_REQUEST", 0)
    page.goto("/fleets/crew/erasing/")
    page.get_by_label("Text", exact=True).fill("kim heron")
    assert "heron" not in page.evaluate("JSON.stringify(sessionStorage)")
    page.get_by_role("button", name="Search", exact=True).click()
    expect(page.get_by_text("Searching…")).to_be_visible()

    backlog.work_off()
    expect(page.locator("#runs mark")).to_have_text("Kim Heron", timeout=15_000)
    assert_accessible(page)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Erase", exact=True).click()
    expect(page.get_by_text("Erasing…")).to_be_visible()

    backlog.work_off()
    expect(page.get_by_text("Erased from")).to_be_visible(timeout=15_000)
    run.refresh_from_db()
    assert run.input.startswith("I am ‹erased-")
