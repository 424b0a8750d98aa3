import pytest
from playwright.sync_api import expect

from tests.diagnosis.watchlist import Watchlist
from tests.support.crew import Crew, drain


@pytest.fixture
def bad_week(transactional_db, outside):
    watchlist = Watchlist(Crew(periodic_jobs=False), outside)
    watchlist.week()
    watchlist.week([], down=(1, 3))
    return watchlist


def test_an_owner_goes_from_the_empty_briefing_to_the_fix_and_sees_it_work(bad_week, page, assert_accessible):
    page.goto("/fleets/crew/outcomes/briefing/")
    assert_accessible(page)
    page.get_by_role("link", name="See why").click()
    expect(page.get_by_role("heading", name="the scan could not reach 2 of 4 sites")).to_be_visible()
    assert_accessible(page)

    bad_week.build()
    page.get_by_role("button", name="Run scan again").click()
    expect(page.get_by_role("heading", name="The briefing is not ready yet")).to_be_visible()
    drain()

    expect(page.get_by_role("heading", name="no fault was found on the way")).to_be_visible(timeout=10_000)

    page.evaluate("scrollTo(0, 9999)")
    before = page.locator(".answer").bounding_box()
    bad_week.week([], down=(1,))
    page.evaluate("htmx.trigger('#change-notice', 'refresh')")  # instead of waiting for its next poll
    notice = page.get_by_role("status").get_by_text("the scan could not reach 1 of 4 sites")
    expect(notice).to_be_in_viewport()
    assert page.locator(".answer").bounding_box() == before
    expect(page.get_by_role("heading", name="no fault was found on the way")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("link", name="Show how it stands now").click()
    expect(page.get_by_role("heading", name="the scan could not reach 1 of 4 sites")).to_be_visible()


def test_both_pages_fit_a_phone(bad_week, open_page, administrator):
    page = open_page(administrator, width=390)
    for path in ("why/", "outcomes/briefing/"):
        page.goto(f"/fleets/crew/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
