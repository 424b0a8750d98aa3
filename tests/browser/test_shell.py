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
