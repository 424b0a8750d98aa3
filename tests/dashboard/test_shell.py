import gzip
import re
from pathlib import Path

import pytest
from django.contrib.staticfiles import finders
from django.test import Client
from django.utils import timezone

from apps.dashboard.views import overview
from tests.support.newsroom import texts


def poll(client, url, page, region="overview"):
    version = re.search(r'data-version="(\w+)"', page.text)[1]
    headers = {"HX-Request": "true", "HX-Current-URL": f"http://testserver{url}"}
    return client.get(url, headers=headers | {"X-Live-Region": region, "X-Live-Version": version})


def test_a_poll_gets_nothing_until_something_changes_and_then_the_region_alone(newsroom, client, frozen):
    page = client.get(newsroom.url)
    assert poll(client, newsroom.url, page).status_code == 204
    newsroom.good_week()
    fresh = poll(client, newsroom.url, page)
    assert fresh.text.startswith('<div class="live" id="overview"')
    assert "no-store" in fresh["Cache-Control"]
    assert poll(client, newsroom.url, fresh).status_code == 204
    assert poll(client, newsroom.url, fresh, region="gone")["HX-Refresh"] == "true"


@pytest.fixture
def frozen(monkeypatch):
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)


def test_a_poll_leaves_a_message_for_the_next_page(newsroom, client):
    page = client.get(newsroom.url)
    client.post("/fleets/crew/pause/")
    poll(client, newsroom.url, page)
    assert "crew is paused" in texts(client.get("/"), "#toasts")[0]


def test_an_expired_sign_in_sends_the_whole_page_to_sign_in(newsroom, client):
    page = client.get(newsroom.url)
    client.logout()
    assert poll(client, newsroom.url, page)["HX-Redirect"] == "/sign-in/?next=/fleets/crew/"


def test_every_page_says_when_the_model_is_simulated_or_has_no_key(newsroom, client, settings, monkeypatch):
    assert texts(client.get("/"), ".strip") == []
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "ANTHROPIC_API_KEY is not set" in texts(client.get("/"), ".strip")[0]
    settings.FLEETDASH_SIMULATED_MODEL = True
    for page in (client.get("/"), client.get("/nowhere/"), Client().get("/sign-in/")):
        assert "Simulated model." in page.text
        assert "ANTHROPIC_API_KEY" not in page.text


@pytest.mark.parametrize("url", ["/nowhere/", "/fleets/other/", "/fleets/%00/", "/fleets/%3Cb%3E/spend/"])
def test_a_wrong_address_gets_a_page_of_ours(newsroom, client, url):
    page = client.get(url)
    assert page.status_code == 404
    assert "Back to your fleets" in page.text
    assert "<b>" not in page.text


def test_a_crash_gets_a_page_of_ours(newsroom, client, monkeypatch):
    monkeypatch.setattr(overview.current_state, "roles", None)
    client.raise_request_exception = False
    page = client.get(newsroom.url)
    assert page.status_code == 500
    assert "Something broke" in page.text


def test_the_policy_allows_no_inline_script_and_no_eval(newsroom, client):
    assert "script-src 'self';" in client.get("/")["Content-Security-Policy"]
    assert "script-src 'self';" in client.get("/admin/")["Content-Security-Policy"]


def test_all_our_scripts_together_are_under_100_kb_compressed(settings):
    scripts = [Path(finders.find("django_htmx/htmx-2.min.js")), *(settings.RESOURCES / "static").rglob("*.js")]
    assert sum(len(gzip.compress(script.read_bytes())) for script in scripts) < 100_000


def test_the_sidebar_begins_with_the_outcomes_and_groups_the_rest(newsroom, client):
    page = client.get(newsroom.url)
    assert texts(page, ".nav-heading") == ["Outcomes", "Fleet", "Activity", "Data", "Roles"]
    assert texts(page, ".nav-pages a")[:4] == ["Home", "Alerts", "briefing", "Overview"]
