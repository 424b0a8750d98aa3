from datetime import timedelta

from apps.accounts.models import User
from apps.core import clock
from apps.dashboard.overview import timeline
from apps.fleets import definitions
from apps.fleets.models import Membership
from apps.traces.writer import write_spans
from tests.support.crew import TESTER
from tests.support.newsroom import links, texts
from tests.traces.spans import TRACE, agent


def nodes(page):
    return dict(title.split(": ", 1) for title in texts(page, ".map-desk .node > title"))


def test_an_empty_briefing_shows_its_cause_and_nothing_on_its_way_is_green(newsroom, client):
    newsroom.bad_week()
    page = client.get(newsroom.url)

    [headline] = texts(page, ".banner.bad .banner-headline")
    assert "empty" in headline
    assert "1 of 3" in headline
    assert links(page, ".banner a") == ["/fleets/crew/why/?outcome=briefing"]
    assert nodes(page)["scout"].startswith("Finished with 1 error, 2 of 3 sources")
    assert nodes(page)["findings"] == "0 items"
    assert nodes(page)["writer"].startswith("Ran on broken input")
    assert "score" not in nodes(page)["writer"]  # an answer to no findings says nothing about the role
    assert nodes(page)["briefing"] == "Empty"
    assert texts(page, "#overview :is(.node, .mark, .status).good") == []


def test_a_good_week_is_green_and_every_node_and_edge_leads_to_a_page(newsroom, client):
    newsroom.good_week()
    page = client.get(newsroom.url)

    assert len(texts(page, ".banner.good")) == 1
    assert nodes(page)["scout"].startswith("Succeeded, 3 of 3 sources")
    assert nodes(page)["notes"] == "1 entry"
    assert nodes(page)["checker"].startswith("No runs yet")
    assert {"scout writes notes", "writer reads notes", "writer delegates to checker", "findings starts writer"} < set(
        texts(page, ".map-desk .edge title")
    )
    for url in set(links(page, "#overview a")):
        assert client.get(url if url.startswith("/") else newsroom.url + url, follow=True).status_code == 200, url


def test_the_gauges_count_what_waits_and_say_when_no_worker_can_take_it(newsroom, crew, client):
    crew.run("desk")
    for _ in range(3):
        crew.start("scout")
    with clock.travel(timedelta(minutes=5)):
        page = client.get(newsroom.url)

    slots, queued, spend, _, waiting = texts(page, "#gauges .stat")
    assert slots == "Slots in use 0 of 3"
    assert queued.startswith("Queued 3 oldest 5 min")
    assert spend.endswith("of $50")
    assert waiting.startswith("Waiting for you 1")
    assert nodes(page)["scout"].startswith("3 queued")
    assert nodes(page)["desk"].startswith("Waiting for a person")
    assert "No worker is running" in texts(page, "#cautions")[0]


def test_a_fleet_without_an_owner_or_a_backup_says_so(newsroom, crew, client):
    client.force_login(User.objects.create_superuser("admin@example.com"))
    assert "owner" not in texts(client.get(newsroom.url), "#cautions")[0]
    definitions.edit(crew.fleet, lambda fleet: fleet.pop("backup_owner"), actor=TESTER)
    assert "No backup owner" in client.get(newsroom.url).text
    definitions.edit(crew.fleet, lambda fleet: fleet.pop("owner"), actor=TESTER)
    assert "has no owner" in client.get(newsroom.url).text


def test_run_now_offers_the_start_of_the_chain_first_and_only_what_one_may_start(newsroom, crew, client):
    assert texts(client.get(newsroom.url), ".run-now button")[0] == "Run scout"

    viewer = User.objects.create_user("viewer@example.com")
    Membership.objects.create(fleet=crew.fleet, user=viewer)
    client.force_login(viewer)
    assert texts(client.get(newsroom.url), "#overview button") == []
    definitions.edit(crew.fleet, lambda fleet: fleet["roles"]["desk"].update(owner=viewer.email), actor=TESTER)
    assert texts(client.get(newsroom.url), "#overview button") == ["Run desk"]


def test_agents_that_run_elsewhere_are_on_the_map_and_stay_text(newsroom, crew, client):
    write_spans(crew.fleet.pk, [agent(1, "<b>planner</b>"), agent(2, "<b>planner</b>", 1, status="error")])
    page = client.get(newsroom.url)

    assert nodes(page)["<b>planner</b>"].startswith("Errors in its last trace, runs elsewhere")
    assert links(page, ".map-desk .observed") == [f"/fleets/crew/traces/{TRACE}/"]
    assert "<b>planner" not in page.text


def test_the_timeline_fits_its_window_to_the_runs_and_says_when_it_is_cut(newsroom, crew, client, monkeypatch):
    with clock.travel(timedelta(days=-2)):
        newsroom.good_week()
    page = client.get(newsroom.url, {"window": "nonsense"})
    assert texts(page, "#timeline [aria-current]") == ["7 days"]
    assert texts(page, ".timeline > a") == ["scout", "writer", "checker", "desk"]
    assert len(texts(page, ".mark")) == 2
    assert texts(client.get(newsroom.url, {"window": "24h"}), ".mark") == []

    monkeypatch.setattr(timeline, "MAX_RUNS", 1)
    page = client.get(newsroom.url)
    assert len(texts(page, ".mark")) == 1
    assert "Only the newest 1" in page.text


def test_a_role_that_was_removed_leaves_the_map_and_keeps_its_lane(newsroom, crew, client):
    crew.run("desk")
    definitions.edit(crew.fleet, lambda fleet: fleet["roles"].pop("desk"), actor=TESTER)
    page = client.get(newsroom.url)
    assert "desk" not in nodes(page)
    assert "desk" in texts(page, ".timeline > a")
