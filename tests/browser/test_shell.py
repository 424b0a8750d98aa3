from playwright.sync_api import expect

from apps.accounts.audit import SYSTEM
from apps.fleets import definitions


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
