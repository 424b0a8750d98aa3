"""A poll of a fleet in which nothing has happened skips the view, and any other does not."""

import json
import re
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import User
from apps.alerts.models import Incident
from apps.backoffice import members
from apps.core import clock
from apps.dashboard.unchanged import REDRAWN_AFTER
from apps.engine import controls, presence
from apps.engine.execution import execute
from apps.engine.models import Process
from apps.fleets import definitions
from apps.followup import reviews
from apps.traces.writer import write_spans
from tests.support.crew import TESTER, claim_next
from tests.support.pages import VIEWER, sign_in_as_viewer
from tests.traces.spans import agent

UNCHANGED = (204, 4)  # the session, its user, the rules for signing in, and the fleet's state
STOP = 286
SETTLED_PAGES = ["outcomes/briefing/", "why/?outcome=briefing"]


class Tab:
    """Does what static/js/live.js does."""

    def __init__(self, client, url, region=r"\w+"):
        self.client, self.url, self.text = client, url, client.get(url).text
        found = re.search(rf'class="live" id="({region})" data-version="(\w+)"', self.text)
        self.region, self.version = found.groups()

    def poll(self):
        headers = {"HX-Request": "true", "X-Live-Region": self.region, "X-Live-Version": self.version}
        with CaptureQueriesContext(connection) as captured:
            response = self.client.get(self.url, headers=headers)
        if response.status_code in (200, STOP):
            self.text, self.version = response.text, re.search(r'data-version="(\w+)"', response.text)[1]
        self.counts = json.loads(response.get("HX-Trigger", "{}")).get("fleetdash:counts")
        self.version = response.get("X-Live-Version", self.version)
        return response.status_code, len(captured)


@pytest.fixture(autouse=True)
def _at_one_moment(monkeypatch):
    """The clock moves just enough for the second of two chains to be the newer."""
    noon, readings = datetime(2027, 3, 2, 12, tzinfo=UTC), count()
    monkeypatch.setattr(clock.timezone, "now", lambda: noon + timedelta(microseconds=next(readings)))


def test_an_unchanged_page_costs_four_statements_whoever_asks(newsroom, crew, client):
    newsroom.good_week()
    crew.run("desk")  # it waits for a person
    viewer = Client()
    sign_in_as_viewer(viewer, crew.fleet)
    for page in ("", "approvals/", "handoffs/", "memory/"):
        assert [Tab(who, newsroom.url + page).poll() for who in (client, viewer)] == [UNCHANGED] * 2


def test_each_change_shows_at_the_next_poll(newsroom, crew, client):
    tab = Tab(client, newsroom.url)
    changes = {
        "The briefing is there": newsroom.good_week,
        "The briefing is empty": newsroom.bad_week,
        "Open the approvals": lambda: crew.run("desk"),
        "All the news": lambda: definitions.edit(crew.fleet, lambda it: it.update(title="All the news"), actor=TESTER),
        "far-away": lambda: write_spans(crew.fleet.pk, [agent(1, "far-away")]),
        "This fleet is paused": lambda: controls.set_fleet_paused(crew.fleet, True, actor=TESTER),
    }
    for words, change in changes.items():
        assert (tab.poll(), words in tab.text) == (UNCHANGED, False)
        change()
        assert (tab.poll()[0], words in tab.text) == (200, True), words


def test_a_poll_brings_the_sidebars_counts_even_if_its_region_is_the_same(newsroom, crew, client):
    memory, home = Tab(client, newsroom.url + "memory/"), Tab(client, "/")
    newsroom.bad_week()
    crew.run("desk")
    alerts = Incident.objects.count()
    assert alerts > 0
    memory.poll()
    home.poll()
    assert (memory.counts, home.counts) == ({"alerts": alerts, "approvals": 1}, {"alerts": alerts})


def test_a_fleet_at_work_is_drawn_at_every_poll(newsroom, crew, client):
    tab = Tab(client, newsroom.url)
    crew.start("checker")
    assert (tab.poll()[0], "No worker is running" in tab.text) == (200, True)
    presence.report("a worker", Process.Kind.WORKER)
    assert (tab.poll()[0], "No worker is running" in tab.text) == (200, False)
    lease = claim_next()
    assert (tab.poll()[0], "1 running" in tab.text) == (200, True)
    execute(lease)
    assert (tab.poll()[0], "1 running" in tab.text) == (200, False)


def test_the_page_is_drawn_again_as_time_passes(newsroom, client):
    tab = Tab(client, newsroom.url)
    with clock.travel(REDRAWN_AFTER):
        status, statements = tab.poll()
        assert (status, statements > 4) == (204, True)
        assert tab.poll() == UNCHANGED


def test_a_due_time_shows_at_the_next_poll(newsroom, crew, client):
    definitions.edit(crew.fleet, lambda it: it["outcomes"]["briefing"].update(due="1 21 * * *"), actor=TESTER)
    with clock.travel(timedelta(seconds=55)):
        tab = Tab(client, newsroom.url)
    with clock.travel(timedelta(seconds=61)):
        assert (tab.poll()[0], "The briefing is missing" in tab.text) == (200, True)


def test_a_stamp_serves_only_its_reader_and_only_while_they_have_access(newsroom, crew, client):
    sign_in_as_viewer(client, crew.fleet)
    tab = Tab(client, newsroom.url)
    tab.client = Client()
    tab.client.force_login(User.objects.create_user("outsider@example.com"))
    assert tab.poll()[0] == 404
    tab.client = client
    assert tab.poll() == UNCHANGED
    members.remove(crew.fleet, User.objects.get(email=VIEWER), by=newsroom.owner)
    assert tab.poll()[0] == 404


@pytest.mark.parametrize("version", ["", "_", "a_b_c", "a_99999999999999_c", "é_é_é"])
def test_a_version_that_is_none_of_ours_gets_the_region(newsroom, client, version):
    tab = Tab(client, newsroom.url)
    tab.version = version
    assert tab.poll()[0] == 200


def is_out_of_date(tab):
    return (tab.poll()[0], "This page is out of date" in tab.text) == (STOP, True)


@pytest.mark.parametrize("page", SETTLED_PAGES)
def test_a_settled_answer_says_when_it_is_out_of_date(newsroom, crew, client, page):
    changes = {
        "the first chain": newsroom.good_week,
        "another good one": newsroom.good_week,
        "a rating": lambda: reviews.rate(crew.runs("writer")[-1], newsroom.owner, False),
        "an empty one": newsroom.bad_week,
        "one that has only begun": lambda: crew.start("scout"),
    }
    for name, change in changes.items():
        tab = Tab(client, newsroom.url + page, "change-notice")
        assert tab.poll() == UNCHANGED
        change()
        assert is_out_of_date(tab), name
    assert "change-notice" not in client.get(newsroom.url + page).text  # while under way, the page itself is live


@pytest.mark.parametrize("page", SETTLED_PAGES)
def test_other_work_and_time_leave_a_settled_answer_alone(newsroom, crew, client, page):
    newsroom.good_week()
    tab = Tab(client, newsroom.url + page, "change-notice")
    crew.run("checker")
    with clock.travel(timedelta(minutes=50)):
        assert tab.poll()[0] == 204


def test_a_page_about_one_chain_is_out_of_date_only_if_that_chain_changes(newsroom, crew, client):
    newsroom.good_week()
    scout, writer = crew.runs("scout")[0], crew.runs("writer")[0]
    urls = [f"{newsroom.url}outcomes/briefing/?chain={scout.id}", f"/runs/{writer.id}/why/"]
    tabs = [Tab(client, url, "change-notice") for url in urls]
    newsroom.good_week()
    assert [tab.poll()[0] for tab in tabs] == [204, 204]
    reviews.rate(writer, newsroom.owner, False)
    assert all(map(is_out_of_date, tabs))
