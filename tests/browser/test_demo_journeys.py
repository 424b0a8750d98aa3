"""What people come to do, walked on one real `fleetdash demo` process."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from apps.demo.faults import IN_EUROS, STORM_QUESTIONS
from apps.demo.samples import SCAN
from apps.demo.world.competitors import QUIET_WEEK
from tests.demo.process import WATCHLIST, with_history
from tests.support.product import eventually

A_CHAIN = 60_000  # milliseconds, on a busy machine


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    with closing(with_history(tmp_path_factory)) as demo:
        demo.start_up()
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(demo.link)
            demo.first_page, demo.cookies = page.url, context.cookies()
        yield demo
        assert "Traceback" not in demo.log


@pytest.fixture
def open_tab(demo, open_page):
    def open_tab(path, **options):
        page = open_page(base_url=demo.url, **options)
        page.context.add_cookies(demo.cookies)
        page.goto(path)
        return page

    demo.settle()
    return open_tab


def test_the_link_opens_on_the_watchlist_whose_briefing_can_be_read(demo, open_tab, assert_accessible):
    assert demo.first_page == f"{demo.url}{WATCHLIST}/"
    page = open_tab(demo.first_page)
    expect(page.get_by_text(re.compile("simulated model", re.IGNORECASE)).first).to_be_visible()
    page.locator("#outcome-briefing").get_by_role("link", name="Read it").click()
    expect(page.get_by_role("heading", name="Bolt: pricing")).to_be_visible()
    assert_accessible(page)


def test_the_owner_sees_why_the_briefing_is_empty_with_no_click_and_the_evidence_in_two(open_tab, assert_accessible):
    overview, breaker = open_tab(f"{WATCHLIST}/"), open_tab(f"{WATCHLIST}/")
    breaker.get_by_role("button", name="Take three sites down").click()
    breaker.wait_for_url("**/why/?outcome=briefing", timeout=A_CHAIN)

    banner = overview.locator("#outcome-briefing")
    expect(banner).to_contain_text(re.compile("is empty.*could not reach 3 of 8 sites"), timeout=A_CHAIN)
    assert_accessible(overview)
    banner.get_by_role("link", name="See why").click()
    expect(overview.get_by_text("bolt.example: consent wall").first).to_be_visible()
    assert_accessible(overview)
    overview.locator(".evidence").get_by_role("link", name="bolt.example").click()
    expect(overview.get_by_label("Selected span")).to_contain_text("Could not read https://bolt.example/pricing")

    breaker.go_back()
    breaker.get_by_role("button", name="Fix it").click()
    expect(breaker.locator("#outcome-briefing")).to_have_class(re.compile("good"), timeout=A_CHAIN)


def test_a_misquoted_price_is_found_fixed_proved_and_kept(open_tab, assert_accessible):
    def press(name, role="button"):
        page.get_by_role("main").get_by_role(role, name=name).first.click()

    def expect_heading(name):
        expect(page.get_by_role("heading", name=name)).to_be_visible(timeout=A_CHAIN)

    page = open_tab(f"{WATCHLIST}/")
    press("Misquote a price")
    page.wait_for_url("**/why/?outcome=briefing", timeout=A_CHAIN)
    press("Open the briefing", "link")
    press(re.compile(r"€\d+"))
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(rf"{SCAN}.*\$\d+"))
    page.keyboard.press("Escape")

    press("See why", "link")
    expect_heading(re.compile(rf"the {SCAN} wrote €\d+.* where its source says \$\d+"))
    press("Test this cause")
    expect_heading("The briefing recovered")

    page.go_back()
    press("What if…", "link")
    prompt = page.get_by_label("Prompt")
    prompt.fill(prompt.input_value().replace(IN_EUROS, "Keep each price in its own currency."))
    page.get_by_role("button", name="Replay", exact=True).click()
    expect_heading("The briefing recovered")
    expect(page.get_by_role("group", name="Original answer of competitive")).to_contain_text("€")
    expect(page.get_by_role("group", name="Replay answer of competitive")).not_to_contain_text("€")
    assert_accessible(page)
    press("Publish this change")
    expect(page.get_by_text("The fleet has this change")).to_be_visible()

    press("Keep as a test", "link")
    expect(page.get_by_label("Every figure has a source")).to_be_checked()
    press("Keep as a test")
    press("Run all")
    expect_heading("1 passed, 0 failed")


def test_an_engineer_goes_from_a_link_to_the_failing_span(demo, open_tab, assert_accessible):
    bad_week = demo.runs("competitive-briefing-writer")[QUIET_WEEK]
    page = open_tab(f"/runs/{bad_week['id']}/")
    page.get_by_role("button", name="3 errors: go to next").click()
    failure = re.compile(r"Could not read https://\w+\.example/\w+: (consent wall|HTTP \d+)")
    pane = page.get_by_label("Selected span")
    expect(pane).to_contain_text(failure)
    assert_accessible(page)

    colleague = open_tab(page.url)
    expect(colleague.get_by_label("Selected span")).to_contain_text(failure.search(pane.inner_text())[0])
    expect(colleague.get_by_role("treeitem", selected=True)).to_have_class(re.compile("failed"))


def test_a_storm_fills_and_drains_the_queue_while_the_reader_keeps_their_place(open_tab, assert_accessible):
    page, breaker = open_tab(f"{WATCHLIST}/queue/", height=500), open_tab(f"{WATCHLIST}/")
    expect(page.get_by_text("Nothing is queued")).to_be_visible()
    page.evaluate("window.neverReloaded = true")
    breaker.get_by_role("button", name="Send a storm of questions").click()

    rows = page.locator("#queued details")
    eventually(lambda: rows.count() > STORM_QUESTIONS // 2, "the queue to fill")
    row = page.locator(f"#queued-{breaker.url.partition('broke=')[2]}")  # the last question
    summary = row.locator("summary")
    summary.click()
    place, position = summary.bounding_box()["y"], row.locator(".position").inner_text()
    assert page.evaluate("scrollY") > 0
    expect(row.locator(".position")).not_to_have_text(position, timeout=A_CHAIN)
    expect(row).to_have_attribute("open", "")
    expect(summary).to_be_focused()
    assert summary.bounding_box()["y"] == pytest.approx(place, abs=2)

    expect(page.get_by_text("Nothing is queued")).to_be_visible(timeout=A_CHAIN)
    assert page.evaluate("window.neverReloaded")
    assert_accessible(page)
    breaker.wait_for_url("**/why/", timeout=A_CHAIN)
    expect(breaker.get_by_text("Root cause")).to_be_visible()


def test_the_refund_of_900_is_approved_in_the_inbox_and_paid_exactly_once(demo, open_tab, assert_accessible):
    def paid():
        return [payment["amount"] for payment in demo.world["payments"].values() if payment["order"] == "A-1042"]

    page = open_tab("/fleets/support/approvals/")
    request = page.locator("#pending article")
    expect(request).to_contain_text(re.compile(r"accounts@larkspur\.example.*900", re.DOTALL))
    assert_accessible(page)
    assert paid() == []

    request.get_by_role("button", name="Approve").click()
    expect(request).to_contain_text("Approved by")
    case = demo.finished(demo.runs("support-router", "/fleets/support")[-1])
    assert "refunded €900" in case["output"]
    assert paid() == [900]
