import re

import pytest
from playwright.sync_api import expect

from apps.core import clock
from apps.traces.writer import write_spans
from tests.support.crew import drain
from tests.support.watchlist import run_watchlist
from tests.traces.spans import TRACE, record, sid

INGESTED = f"/fleets/crew/traces/{TRACE}/"


@pytest.fixture
def fleet(page, crew, outside):
    return crew.apply({"a": outside.role("a")})


def expect_selected(page, number):
    row = page.locator(f"#span-{sid(number)}")
    expect(row).to_have_attribute("aria-selected", "true")
    expect(row).to_be_in_viewport()
    expect(page.locator("#pane h2")).to_have_text(f"span {number}")
    expect(page).to_have_url(re.compile(f"/spans/{sid(number)}/"))


def test_from_a_link_to_the_failing_span(page, crew, outside, assert_accessible):
    run_watchlist(crew, outside)
    scan, writer = run_watchlist(crew, outside, site_down=True)
    page.goto(f"/runs/{writer.id}/")
    assert_accessible(page)
    page.get_by_role("link", name="Show where").click()
    expect(page.locator("#pane .notice.bad")).to_contain_text("404")
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("globex")
    page.get_by_text("Ids and raw attributes").click()
    expect(page.locator("#pane")).to_contain_text("source_unreachable")
    assert_accessible(page)
    page.reload()
    expect(page.locator("#pane .notice.bad")).to_contain_text("404")
    for url in ("/fleets/crew/runs/", f"/runs/{scan.id}/compare/"):
        page.goto(url)
        assert_accessible(page)


def test_the_keyboard_moves_folds_and_searches_a_trace_longer_than_its_window(page, fleet):
    spans = [record(1), record(2, 1), record(3, 2), *(record(n, 1) for n in range(4, 1001))]
    spans[699].status, spans[449].attributes = "error", {"note": "a needle"}
    write_spans(fleet.pk, spans)
    page.goto(f"{INGESTED}spans/{sid(1)}/")
    for key, number in [("j", 2), ("ArrowRight", 3), ("ArrowLeft", 2), ("ArrowLeft", 2)]:
        page.keyboard.press(key)
        expect_selected(page, number)
    expect(page.locator(f"#span-{sid(3)}")).to_have_count(0)
    for key, number in [("ArrowDown", 4), ("e", 700), ("j", 701), ("End", 1000), ("k", 999), ("Home", 1)]:
        page.keyboard.press(key)
        expect_selected(page, number)

    page.locator("#tree").evaluate("tree => tree.scrollTop = tree.scrollHeight / 2")
    expect(page.locator(f"#span-{sid(505)}")).to_be_in_viewport()
    page.keyboard.type("/needle")
    expect(page.get_by_role("treeitem")).to_have_count(2)
    page.keyboard.press("Enter")
    expect_selected(page, 450)
    page.get_by_role("searchbox", name="Search this trace").fill("")
    expect(page.locator(f"#span-{sid(451)}")).to_be_in_viewport()
    page.get_by_label("Errors only").check()
    expect(page.get_by_role("treeitem")).to_have_count(2)
    page.get_by_role("button", name="Zoom the waterfall").click()
    expect(page.get_by_role("button", name="Zoomed to span 450")).to_be_visible()


def test_the_waterfall_grows_and_keeps_selection_scroll_and_open_folds(page, fleet):
    write_spans(fleet.pk, [record(n, 1, ended_at=clock.now()) for n in range(2, 60)])
    page.goto(INGESTED)
    page.locator(f"#span-{sid(45)}").click()
    expect_selected(page, 45)
    page.get_by_text("Ids and raw attributes").click()
    scrolled = page.locator("#tree").evaluate("tree => tree.scrollTop")
    write_spans(fleet.pk, [record(n, 1) for n in range(60, 70)])
    expect(page.get_by_role("treeitem")).to_have_count(68)
    expect(page.locator("#summary")).to_contain_text("68 spans")
    expect_selected(page, 45)
    expect(page.get_by_text("parent span id")).to_be_visible()
    assert page.locator("#tree").evaluate("tree => tree.scrollTop") == scrolled > 0


def test_a_run_is_watched_to_its_end_and_then_the_page_rests(page, crew, fleet):
    run = crew.start("a")
    page.goto(f"/runs/{run.id}/")
    expect(page.locator("#summary")).to_contain_text("No worker has picked up the a")
    drain()
    expect(page.locator("#summary")).to_contain_text("no fault was found")
    expect(page.locator("#pane")).to_contain_text("Done.")
    expect(page.locator("[data-live]")).to_have_count(0)
    page.locator(".span.kind-model").click()
    expect(page.locator("#pane")).to_contain_text("Sent to the model")
