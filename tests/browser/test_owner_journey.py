"""From an empty installation to a restored prompt, in a browser, against `fleetdash up` in a process of its own."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.outside import calls, says, tool
from tests.support.prepared import install
from tests.support.product import Product, eventually

PASSWORD = "a password of my own"
SHORTER = "Write the briefing for {week} in three sentences."
BRIEFING = "Acme raised the price of its Team plan from 20 to 25 euros: https://acme.example/pricing. "


def watchlist_model(sites):
    """Scripted, and wordy unless its prompt asks for three sentences."""

    def answer(request):
        if "You are a judge" in request.system:
            return says(json.dumps({"reason": "Scripted.", "verdict": "pass"}))
        if "watch_page" not in request.tools:
            return says(BRIEFING * (3 if "three sentences" in request.system else 30))
        steps = [
            calls(*(tool("watch_page", url=site) for site in sites)),
            calls(tool("handoff_watchlist_findings", findings=[])),
            says("I read one site of two."),
        ]
        return steps[request.turn]

    return answer


@pytest.fixture
def product(tmp_path, outside):
    product = install(Product(tmp_path, outside.url))
    product.serve()
    yield product
    product.close()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def shows(page, text):
    expect(page.get_by_text(text).first).to_be_visible(timeout=60_000)


def reload_until(page, text):
    eventually(lambda: page.reload() and page.get_by_text(text).count(), text)


def test_an_owner_sets_up_a_watchlist_and_a_role_owner_mends_its_prompt(product, outside, open_page, assert_accessible):
    sites = [outside.serve("/pricing", "<title>Acme</title><p>Team: 20 euros</p>"), outside.serve("/blog", status=503)]
    outside.scripts[""] = watchlist_model(sites)

    owner = open_page(base_url=product.url)
    owner.goto(eventually(lambda: re.search(r"http://\S+/welcome/\S+", product.log), "the first link")[0])
    owner.get_by_label("Email").fill("owner@example.com")
    owner.get_by_label("Password").fill(PASSWORD)
    press(owner, "Create account")

    follow(owner, "New fleet")
    follow(owner, "Set up competitor watchlist")
    owner.get_by_label("Pages to watch").fill(f"{sites[0]},\n\n{sites[1]}, {sites[0]}")
    owner.get_by_label("Day").select_option("Every Tuesday")
    press(owner, "Test the pages")
    shows(owner, "1 of 2 pages can be read")
    shows(owner, "HTTP 503")
    assert_accessible(owner)
    press(owner, "Create and run a trial")
    shows(owner, "I read one site of two.")
    first_steps = owner.url

    follow(owner, "Invite people")
    owner.get_by_label("Email").fill("editor@example.com")
    owner.get_by_label("As", exact=True).select_option("Owner of competitive-briefing-writer")
    press(owner, "Add")
    invitation = owner.get_by_label("Invitation link").input_value()
    assert_accessible(owner)
    owner.goto(first_steps)
    press(owner, "Run now")

    editor = open_page(base_url=product.url)
    editor.goto(invitation)
    editor.get_by_label("Password").fill(PASSWORD)
    press(editor, "Join")
    follow(editor, "Admin")
    expect(editor.locator("main").get_by_role("link", name="competitor-watchlist-scan")).to_have_count(0)
    follow(editor, "competitive-briefing-writer")
    reload_until(editor, "50%, mostly: too long")
    first_prompt = editor.get_by_label("Prompt").input_value()

    editor.get_by_label("Prompt").fill(SHORTER)
    editor.get_by_label("Note").fill("Shorter")
    press(editor, "Add eval")  # a row that is left empty is no change
    assert_accessible(editor)
    press(editor, "Try before publishing")
    editor.get_by_role("checkbox").first.check()
    press(editor, "Replay these")
    expect(editor.locator("#comparison")).to_contain_text("competitive-briefing-writer changed", timeout=60_000)
    assert_accessible(editor)
    press(editor, "Publish this draft")
    shows(editor, "Published version 2.")

    owner.goto(first_steps)
    press(owner, "Run now")
    follow(editor, "History and scores")
    reload_until(editor, "too long: 1 of 1 passed")
    expect(editor.get_by_role("region", name="Version 2")).to_contain_text(re.compile("Shorter.*100%", re.DOTALL))
    expect(editor.get_by_role("region", name="Version 1")).to_contain_text("50%, mostly: too long")

    follow(editor, "Restore version 1")
    press(editor, "Restore this version")
    shows(editor, "Published version 3.")
    expect(editor.get_by_label("Prompt")).to_have_value(first_prompt)
