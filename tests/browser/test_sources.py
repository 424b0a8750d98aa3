from playwright.sync_api import expect

from tests.support.relay import relay


def test_a_figure_opens_by_keyboard_and_words_are_followed(page, crew, outside, assert_accessible):
    said = "The Pro plan now costs 95 EUR a month."
    relay(crew, outside, "The Pro plan now costs 59 EUR a month. Bolt has moved.", said, said)
    page.goto("/fleets/crew/outcomes/briefing/")
    page.get_by_role("button", name="95 EUR: no source, first written by scan").press("Enter")
    source = page.get_by_role("dialog", name="Where 95 EUR came from")
    expect(source.locator("mark")).to_have_text("59 EUR")
    assert_accessible(page)
    page.keyboard.press("Escape")
    expect(source).to_be_hidden()

    page.get_by_label("Words to follow").fill("Bolt")
    page.keyboard.press("Enter")
    expect(page.get_by_text("scan had it, and did not pass it on")).to_be_visible()
