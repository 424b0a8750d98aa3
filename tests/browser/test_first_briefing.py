"""With only a browser, from `fleetdash up` with no key and no mail server to a briefing in a mailbox."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.outside import api_error, calls, says, tool
from tests.support.prepared import install
from tests.support.product import Product, eventually

KEY = "sk-ant-typed-in-the-browser"
BRIEFING = "There is nothing to report yet."


def watchlist_model(site):
    def answer(request):
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return api_error(401, "authentication_error", "invalid x-api-key")
        if "You are a judge" in request.system:
            return says(json.dumps({"reason": "Scripted.", "verdict": "pass"}))
        if "watch_page" not in request.tools:
            return says(BRIEFING)
        steps = [calls(tool("watch_page", url=site)), calls(tool("handoff_watchlist_findings", findings=[]))]
        return [*steps, says("I read one site.")][request.turn]

    return answer


@pytest.fixture
def product(tmp_path, outside):
    product = install(Product(tmp_path, ANTHROPIC_API_KEY="", ANTHROPIC_BASE_URL=outside.url))
    product.serve()
    yield product
    product.close()


def test_from_an_empty_installation_to_a_mailed_briefing(product, outside, mailbox, port, open_page, assert_accessible):
    site = outside.serve("/pricing", "<title>Acme</title><p>Team: 20 euros</p>")
    outside.scripts[""] = watchlist_model(site)
    page = open_page(base_url=product.url)

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def follow(name):
        page.get_by_role("link", name=name).first.click()

    def shows(text):
        expect(page.get_by_text(text).first).to_be_visible(timeout=60_000)

    page.goto(eventually(lambda: re.search(r"http://\S+/welcome/\S+", product.log), "the first link")[0])
    page.get_by_label("Email").fill("owner@example.com")
    page.get_by_label("Password").fill("a password of my own")
    press("Create account")

    page.get_by_label("API key").fill(KEY[:-1])
    press("Test and save")
    shows("The key was not accepted.")
    assert_accessible(page)
    page.get_by_label("API key").fill(KEY)
    press("Test and save")
    shows("Saved, and in use.")

    follow("Connections")
    follow("Set up Mail")
    page.get_by_label("SMTP server").fill("127.0.0.1")
    page.get_by_label("Port").fill(str(port))
    page.get_by_label("Encryption").select_option("none")
    page.get_by_label("Send from").fill("fleet@example.com")
    press("Test and save")
    shows("took a test mail for owner@example.com")
    assert_accessible(page)

    follow("Home")
    follow("New fleet")
    follow("Set up competitor watchlist")
    page.get_by_label("Pages to watch").fill(site)
    page.get_by_label("Mail it to").fill("team@example.com")
    press("Test the pages")
    press("Create without a trial")
    press("Run now")

    [mail] = eventually(lambda: [mail for to, mail in mailbox.received if to == ["team@example.com"]], "the briefing")
    assert (mail["From"], BRIEFING in mail.get_body("plain").get_content()) == ("fleet@example.com", True)
    assert [path.name for path in product.home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []
