import re

from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from apps.engine import controls
from tests.support.crew import TESTER
from tests.support.outside import calls, tool

HIDE = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_a_refresh_keeps_scroll_focus_typed_text_and_what_is_open(newsroom, crew, open_page):
    newsroom.good_week()
    page = open_page(newsroom.owner, height=500)
    page.goto(newsroom.url)
    page.get_by_text("Run now", exact=True).click()
    page.get_by_label("Message").fill("Half a thou")
    page.evaluate("scrollTo(0, 60); window.row = document.querySelector('.activity li')")

    for _ in range(3):
        crew.start("checker")
    expect(page.locator("#gauges")).to_contain_text("Queued 3", timeout=15_000)

    page.keyboard.type("ght")
    expect(page.get_by_label("Message")).to_have_value("Half a thought")
    assert page.evaluate("[scrollY, row === document.querySelectorAll('.activity li')[3]]") == [60, True]
    page.get_by_role("button", name="Run desk").click()
    expect(page.get_by_role("status")).to_contain_text("A run of desk is on its way.")
    assert crew.runs("desk")[0].input == "Half a thought"


def test_rows_keep_their_state_while_others_come_and_go(page, crew, outside):
    page.add_init_script("delete Element.prototype.moveBefore")  # which not every browser has
    asks = calls(tool("escalate", customer="Ann", cause="Unsure. " * 800, recommendation="Look."))
    fleet = crew.apply({"a": outside.role("a", asks, tools=["escalate"])})
    runs = [crew.run("a") for _ in range(6)]
    *_, opened, leaving, typed_in, focused = (f"#approval-{fleet.approvals.get(run=run).id}" for run in runs)
    for run in runs[:3]:
        controls.cancel(run, actor=TESTER)
    page.goto("/fleets/crew/approvals/")
    in_sidebar = page.get_by_role("navigation", name="Main").get_by_title("Approvals")
    expect(in_sidebar).to_have_text("Approvals3")
    page.locator(f"{opened} summary").click()
    scrolled = page.locator(f"{opened} pre, {typed_in} pre")
    scrolled.evaluate_all("all => all.forEach(text => text.scrollTop = 40)")
    page.locator(typed_in).get_by_label("Note to the agent").fill("Half a thought")
    page.locator(focused).get_by_role("button", name="Approve").focus()

    controls.cancel(runs[3], actor=TESTER)
    expect(page.locator(f"#pending {leaving} .verdict")).to_be_visible(timeout=15_000)

    expect(in_sidebar).to_have_text("Approvals2")
    expect(page.locator(typed_in).get_by_label("Note to the agent")).to_have_value("Half a thought")
    expect(page.locator(focused).get_by_role("button", name="Approve")).to_be_focused()
    expect(page.locator("#history details[open]")).to_have_id(opened[1:])
    assert scrolled.evaluate_all("all => all.map(text => text.scrollTop)") == [40, 40]


def test_a_hidden_tab_does_not_poll_and_catches_up_when_it_is_shown(newsroom, crew, open_page):
    page, polls = open_page(newsroom.owner), []
    page.clock.install()
    page.goto(newsroom.url)
    page.evaluate(HIDE, True)
    page.on("request", lambda request: "x-live-region" in request.headers and polls.append(request))
    crew.start("checker")
    page.clock.run_for(60_000)
    page.evaluate("fetch('/jump/')")  # a round trip, by whose end any poll would have been seen
    assert polls == []

    page.evaluate(HIDE, False)
    expect(page.locator("#gauges")).to_contain_text("Queued 1", timeout=15_000)


def test_a_lost_connection_shows_and_an_expired_sign_in_leaves_the_page(newsroom, open_page, console_errors):
    page = open_page(newsroom.owner)
    page.goto(newsroom.url)
    page.context.set_offline(True)
    expect(page.get_by_text("Connection lost")).to_be_visible(timeout=15_000)
    page.context.set_offline(False)
    expect(page.get_by_text("Connection lost")).to_be_hidden(timeout=15_000)
    assert all(re.search("DISCONNECTED|htmx:(sendError|afterRequest)", error) for error in console_errors)
    console_errors.clear()

    Session.objects.all().delete()
    expect(page).to_have_url(re.compile(r"/sign-in/\?next=/fleets/crew/$"), timeout=15_000)
