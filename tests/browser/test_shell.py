from playwright.sync_api import expect

from apps.accounts.audit import SYSTEM
from apps.fleets import definitions
from tests.support.crew import Crew


def test_the_shell_leads_to_a_fleet_on_a_desk_and_on_a_phone(page, assert_accessible):
    definitions.apply_file("{fleet: news, roles: {scout: {prompt: Look.}}}", actor=SYSTEM)
    page.goto("/")
    assert_accessible(page)

    page.set_viewport_size({"width": 390, "height": 800})
    navigation = page.get_by_role("navigation", name="Main")
    expect(navigation).to_be_hidden()
    page.get_by_role("button", name="Menu").click()
    navigation.get_by_role("link", name="news").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("news")


def test_ctrl_k_jumps_by_keyboard_alone(newsroom, open_page, assert_accessible):
    run, page = newsroom.good_week(), open_page(newsroom.owner)
    page.goto(newsroom.url)
    page.keyboard.press("Control+k")
    expect(page.get_by_role("option", selected=True)).to_contain_text("crew")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("option", selected=True)).to_contain_text("briefing")
    assert_accessible(page)
    page.keyboard.type(run.short_id)
    expect(page.get_by_role("option", selected=True)).to_contain_text("scout · Succeeded")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()

    page.keyboard.press("Control+k")
    page.keyboard.type("spend")
    page.keyboard.press("Enter")  # before the answer has come
    page.wait_for_url("/fleets/crew/spend/")


def test_the_pages_pass_axe_and_fit_a_phone(newsroom, crew, open_page, assert_accessible):
    newsroom.good_week()
    newsroom.bad_week()
    crew.run("checker")
    crew.run("desk")
    page = open_page(newsroom.owner)
    for url in ("/", newsroom.url, f"{newsroom.url}spend/"):
        page.set_viewport_size({"width": 1440, "height": 900})
        page.goto(url)
        assert_accessible(page)
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390, url


def test_filters_wait_for_enter_from_the_keyboard_but_not_from_the_pointer(newsroom, open_page):
    page = open_page(newsroom.owner)
    page.goto(f"{newsroom.url}runs/")
    loads = []
    page.on("request", lambda request: request.is_navigation_request() and loads.append(request.url))
    page.get_by_label("On this day").press_sequentially("03032026")
    page.get_by_role("searchbox").press_sequentially("acme")
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url("**/runs/?q=acme&role=desk&*&day=2026-03-03")
    assert len(loads) == 1
    page.get_by_role("heading", level=1).click()
    page.get_by_label("Status").select_option("failed")
    page.wait_for_url("**status=failed*")


def test_arrows_move_among_the_errors_after_errors_only(newsroom, crew, open_page):
    run, page = newsroom.bad_week(), open_page(newsroom.owner)
    hidden = crew.spans(run, kind="model")[0]
    page.goto(f"{newsroom.url}traces/{run.trace_id}/spans/{hidden.span_id}/")
    page.get_by_label("Errors only").check()
    expect(page.locator(f"#span-{hidden.span_id}")).to_have_count(0)
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("fetch_page")
    page.keyboard.press("ArrowUp")
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("scout")


OUTSIDE_THEIR_BOXES = """[...document.querySelectorAll(".map-desk .node text")].filter((text) => {
    const { x, width } = text.getBBox();
    return x + width > text.closest(".node").querySelector("rect").getBBox().width - 3;
}).map((text) => text.textContent)"""
TOO_SMALL = """[...document.querySelectorAll(".button, select, .segments a, .tabs a")]
    .filter((each) => each.checkVisibility() && each.offsetHeight < 44).map((each) => each.textContent)"""
CUT_OFF = """[document.documentElement, ...document.querySelectorAll(".scroll:not(.map)")]
    .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.ariaLabel)"""


def test_names_settings_and_buttons_have_room(newsroom, crew, open_page):
    newsroom.good_week()
    run = newsroom.bad_week()
    names = ("maximum-momentum-www-summaries", "announcement_and_handbook_guru")
    roles = {name: {"prompt": "Go.", "memory": {"write": [name]}} for name in names}
    definitions.edit(crew.fleet, lambda fleet: fleet["roles"].update(roles), actor=SYSTEM)
    page = open_page(newsroom.owner, width=1280, height=800)
    page.goto(newsroom.url)
    page.evaluate("""document.documentElement.style.setProperty("--font", '"DejaVu Sans", Verdana, sans-serif')""")
    assert page.evaluate(OUTSIDE_THEIR_BOXES) == []
    for name in ("briefing", "Knowledge", "People", "Admin"):
        expect(page.get_by_role("navigation", name="Main").get_by_role("link", name=name)).to_be_in_viewport(ratio=1)

    page.set_viewport_size({"width": 390, "height": 800})
    for url in (newsroom.url, f"{newsroom.url}runs/", f"/runs/{run.id}/", f"/runs/{run.id}/compare/"):
        page.goto(url)
        assert (page.evaluate(TOO_SMALL), page.evaluate(CUT_OFF)) == ([], []), url


def test_the_sidebar_of_a_fleet_of_four_roles_fits_a_laptop_s_screen(open_page, administrator, outside):
    roles = {name: outside.role(name) for name in ("intake", "enricher", "notifier", "writer")}
    Crew().apply(roles, outcomes={"digest": {"role": "writer"}})
    page = open_page(administrator, width=1280, height=800)
    page.goto("/fleets/crew/spend/")
    assert page.locator(".nav-pages").evaluate("links => links.scrollHeight - links.clientHeight") == 0
