from playwright.sync_api import expect

from apps.outbox.sender import send_due
from tests.support.crew import Crew
from tests.support.outside import says
from tests.support.slack import refusal


def test_a_failed_delivery_is_sent_again(page, outside, slack, assert_accessible):
    crew, slack.answers = Crew(), [refusal("not_in_channel")]
    crew.apply({"writer": outside.role("writer", says("Pro costs **59**."), deliver=[{"slack": "C1"}])})
    crew.run("writer")
    send_due()
    page.goto("/fleets/crew/deliveries/")
    page.get_by_text("crew: writer").click()
    expect(page.get_by_text("Pro costs 59.")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Send again").click()
    expect(page.get_by_text("The message to C1 is on its way again.")).to_be_visible()
    send_due()
    expect(page.locator(".delivery summary")).to_contain_text("Sent", timeout=10_000)


def test_an_administrator_sends_a_test_and_sees_it_arrive(page, slack, assert_accessible):
    page.goto("/slack/")
    page.get_by_label("Channel ID").fill("C1")
    page.get_by_role("button", name="Send test").click()
    expect(page.get_by_text("On the way")).to_be_visible()
    send_due()
    expect(page.get_by_text("Sent", exact=True)).to_be_visible(timeout=10_000)
    expect(page.get_by_text("As @fleetdash in Acme.")).to_be_visible()
    assert [post["channel"] for post in slack.posts] == ["C1"]
    assert_accessible(page)
