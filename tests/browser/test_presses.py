"""A press does what its person saw, once, and what they typed outlives a sign-in."""

import threading

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from apps.engine import controls, decisions, triggers
from apps.submissions import middleware
from tests.support.crew import TESTER
from tests.support.outside import calls, says, tool

REFRESH = """() => new Promise(done => {
    const region = document.querySelector("[data-live]");
    document.addEventListener("htmx:afterOnLoad", done, {once: true});
    htmx.trigger(region, "refresh");
}).then(() => null)"""


def centre(button):
    box = button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def sign_in_again(page, user):
    page.locator("main input[name]:visible").first.fill(user.email)
    page.get_by_label("Password").fill("a long password")
    page.get_by_role("button", name="Sign in").click()


@pytest.fixture
def approvals(page, crew, outside):
    asks = calls(tool("escalate", customer="Ann Example", amount=900, cause="Unsure.", recommendation="Look."))
    crew.apply({"a": outside.role("a", asks, tools=["escalate"])})
    return [crew.run("a").approvals.get() for _ in range(4)]


def test_no_other_approve_takes_the_place_of_one_that_is_decided(page, approvals, assert_accessible):
    page.goto("/fleets/crew/approvals/")
    cards = [page.locator(f"#approval-{approval.id}") for approval in approvals]
    approve = cards[2].get_by_role("button", name="Approve")
    approve.scroll_into_view_if_needed()
    spot, boxes = centre(approve), [card.bounding_box() for card in cards]

    decisions.decide(approvals[0], approve=False, actor=TESTER)
    page.evaluate(REFRESH)
    expect(cards[0]).to_contain_text("Rejected by a test.")
    page.mouse.click(*spot)
    expect(page.get_by_role("status")).to_contain_text("You approved escalate for Ann Example, amount 900.")
    page.wait_for_load_state()
    assert [card.bounding_box() for card in cards] == boxes
    expect(cards[2]).to_contain_text("Approved by")
    assert_accessible(page)

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/fleets/crew/approvals/")
    row = cards[0].locator("summary")
    for part in (row.get_by_text("900"), row.get_by_text("a test"), row.locator("time")):
        part.scroll_into_view_if_needed()
        expect(part).to_be_in_viewport(ratio=0.99)


def test_a_list_waits_for_the_pointer_and_a_press_meant_for_another_row_does_nothing(page, crew, outside):
    crew.apply({"a": outside.role("a", says("Done."))})
    for _ in range(2):  # so that "Retry them" is there from the start, and moves no row
        controls.cancel(crew.start("a"), actor=TESTER)
    page.goto("/fleets/crew/runs/")
    retry = page.get_by_role("button", name="Retry", exact=True)
    spot = centre(retry.first)

    page.mouse.move(*spot)
    controls.cancel(crew.start("a"), actor=TESTER)
    page.evaluate(REFRESH)
    expect(page.get_by_text("Updates wait")).to_be_visible()
    expect(retry).to_have_count(2)

    page.evaluate("performance.now = () => 1e9")  # so that the refresh stays a moment ago
    page.mouse.move(0, 0)
    expect(retry).to_have_count(3, timeout=15_000)
    expect(page.get_by_text("Updates wait")).to_be_hidden()
    page.mouse.click(*spot)
    expect(page.get_by_text("The page changed just as you pressed")).to_be_visible()

    page.reload()
    page.mouse.down(click_count=2)  # the second half of a double click that began on the page before
    page.mouse.up(click_count=2)
    page.evaluate("fetch('/jump/').then(() => null)")
    assert len(crew.runs("a")) == 3


def test_two_clicks_while_the_first_is_running_start_one_run(page, crew, outside, monkeypatch):
    second_waits, retry = threading.Event(), triggers.retry

    def slowly(*args, **kwargs):
        assert second_waits.wait(20)
        return retry(*args, **kwargs)

    monkeypatch.setattr(triggers, "retry", slowly)
    monkeypatch.setattr(middleware, "release_connection", second_waits.set)
    crew.apply({"a": outside.role("a", says("Done."))})
    controls.cancel(crew.start("a"), actor=TESTER)
    page.goto("/fleets/crew/runs/")
    page.get_by_role("button", name="Retry").evaluate(
        "button => { button.click(); setTimeout(() => button.click(), 500) }"
    )
    expect(page.get_by_text("a is queued again")).to_have_count(1, timeout=15_000)
    assert len(crew.runs("a")) == 2


def test_a_button_pressed_again_after_back_acts_again(page, crew, outside):
    crew.apply({"a": outside.role("a", says("Done."))})
    page.goto("/fleets/crew/roles/a/chat/")
    for _ in range(2):
        page.get_by_label("Message", exact=True).fill("Hello")
        page.get_by_role("button", name="Send").click()
        page.wait_for_url("**/conversations/*/")
        page.go_back()
    assert crew.fleet.conversations.count() == 2


def test_what_was_typed_is_there_after_signing_in(page, administrator, crew, outside):
    role = crew.apply({"a": outside.role("a", says("Done."))}).roles.get()
    page.goto(f"/admin/fleets/role/{role.pk}/change/")
    page.get_by_label("Prompt", exact=True).fill("An hour's\nwork")
    page.locator("[data-rows=eval] [data-add-row]").click()
    page.locator("[name=eval-0-name]").fill("short")
    page.locator("[name=eval-0-rule]").fill("size(output) < 99")
    Session.objects.all().delete()
    page.get_by_role("button", name="Publish", exact=True).click()
    sign_in_again(page, administrator)
    expect(page.get_by_text("Not saved yet")).to_be_visible(timeout=15_000)
    expect(page.get_by_label("Prompt", exact=True)).to_have_value("An hour's\nwork")
    assert role.versions.count() == 1
    page.get_by_role("button", name="Publish", exact=True).click()
    expect(page.get_by_text("Published version 2")).to_be_visible(timeout=15_000)
    assert [each.name for each in crew.fleet.spec.roles["a"].evals] == ["short"]

    page.goto("/fleets/crew/roles/a/chat/")
    page.get_by_label("Message", exact=True).fill("A long question")
    Session.objects.all().delete()
    page.get_by_role("button", name="Send").click()
    sign_in_again(page, administrator)
    expect(page.get_by_label("Message", exact=True)).to_have_value("A long question", timeout=15_000)
