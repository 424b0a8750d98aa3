from playwright.sync_api import expect

from tests.support.crew import Crew
from tests.support.outside import api_error


def test_the_owner_sees_an_alert_acknowledges_it_and_sees_it_close(page, administrator, outside, assert_accessible):
    crew = Crew()
    broken = outside.role("writer", api_error(401, "authentication_error"))
    crew.apply({"writer": broken}, owner=administrator.email, outcomes={"briefing": {"role": "writer"}})
    crew.run("writer")

    page.goto("/")
    link = page.get_by_role("navigation", name="Main").get_by_role("link", name="Alerts")
    expect(link).to_have_text("Alerts1")
    link.click()
    expect(page.get_by_role("heading", level=2, name="The briefing is missing")).to_be_visible()
    assert_accessible(page)

    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_text(f"Acknowledged by {administrator}")).to_be_visible()
    expect(link).to_have_text("Alerts")

    outside.role("writer")
    crew.run("writer")
    expect(page.get_by_text("Nothing needs attention")).to_be_visible(timeout=15_000)
    page.get_by_role("link", name="Closed").click()
    page.get_by_role("link", name="See why").click()
    expect(page.get_by_role("main")).to_contain_text("401")
