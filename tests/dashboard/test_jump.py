import pytest

from apps.accounts.models import User
from apps.dashboard import jump_search
from tests.support.newsroom import links, texts


def found(client, text, **query):
    return links(client.get("/jump/", {"q": text, **query}), "a")


def test_it_finds_each_kind_of_thing_and_only_for_those_who_may_see_it(newsroom, client):
    run = newsroom.good_week()
    run_url, trace_url = f"/runs/{run.id}/", f"/fleets/crew/traces/{run.trace_id}/"
    wanted = {
        "CREW": "/fleets/crew/",
        "writ": "/fleets/crew/roles/writer/",
        "crew spend": "/fleets/crew/spend/",
        "crew tests": "/fleets/crew/tests/",
        "brief": "/fleets/crew/outcomes/briefing/",
        "findings": "/fleets/crew/contracts/findings/",
        "Latest": "/fleets/crew/memory/entries/notes/latest",
        run.short_id: run_url,
        f" {str(run.id).upper()} ": run_url,
        f"https://fleetdash.example{run_url}why/": run_url,
        run.trace_id[:10]: trace_url,
        f"00-{run.trace_id}-{run.span_id}-01": trace_url,
    }
    assert {text: found(client, text) for text in wanted} == {text: [url] for text, url in wanted.items()}
    assert {
        client.get(url, follow=True).status_code for url in {*wanted.values(), *found(client, "", fleet="crew")}
    } == {200}

    client.force_login(User.objects.create_user("outsider@example.com"))
    assert [url for text in ["", *wanted] for url in found(client, text, fleet="crew")] == []


def test_an_old_memory_key_is_found_by_its_whole_name(newsroom, client, monkeypatch):
    newsroom.good_week()
    monkeypatch.setattr(jump_search, "SEARCHED_ENTRIES", 0)
    assert found(client, "notes/lat") == []
    assert found(client, "notes/latest") == ["/fleets/crew/memory/entries/notes/latest"]


def test_odd_text_finds_nothing_but_the_search_of_runs(newsroom, client):
    newsroom.good_week()
    for text in ["\x00", "%", "_", "----", "<b>x", "f" * 5000, "z " * 2000]:
        [search] = found(client, text, fleet="crew")
        assert search.startswith("/fleets/crew/runs/?q=")


@pytest.mark.parametrize("who", ["administrator", "owner", "viewer"])
def test_it_finds_the_sidebars_pages_and_no_setting_that_is_closed(newsroom, crew, client, who):
    if who != "owner":
        user = User.objects.create_user("someone@example.com", is_superuser=who == "administrator")
        user.memberships.create(fleet=crew.fleet, level="viewer")
        client.force_login(user)
    page, pages = client.get("/fleets/crew/queue/"), ".nav-settings a, .nav-pairs:first-child a"
    for name, url in zip(texts(page, pages), links(page, pages), strict=True):
        assert found(client, name)[0] == url
    settings = found(client, "settings")
    assert len(settings) == {"administrator": 12, "owner": 8, "viewer": 3}[who]
    assert {client.get(url).status_code for url in [*settings, *found(client, "new fleet")]} == {200}
