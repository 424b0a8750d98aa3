from urllib.parse import quote

import pytest

from apps.accounts.models import AuditEntry
from apps.engine import triggers
from apps.fleets.models import Fleet
from apps.runs.models import Run
from tests.support.crew import TESTER, drain
from tests.support.forms import Form
from tests.support.outside import calls, says, tool

PAGE = "<h1>Acme</h1><section id=prices><p>Pro costs 49 €.</p><p class=ad>Offer <b>1</b></p></section><p>Our story"
NOTICE = "<h1>Sign in</h1><p>Is our new single sign-on.</p>"


@pytest.fixture
def url(crew, outside, owner, editor):
    url = outside.serve("/pricing", PAGE)
    script = (calls(tool("watch_page", url=url)), says("Done."))
    roles = {"scan": outside.role("scan", *script, tools=["watch_page"], sources=[url, "https://b.example/"])}
    crew.apply(roles | {"writer": outside.role("writer", owner="editor@example.com")}, owner="owner@example.com")
    return url


def page_of(url):
    return f"/fleets/crew/roles/scan/sources/test/?url={quote(url, safe='')}"


def field(form, name):
    return next(key for key in form.values if key.endswith(f"-{name}"))


def told(outside):
    return outside.requests["scan"][-1].results[0]["content"]


def test_a_new_watchlist_shows_walls_and_text_and_narrows_a_page(administrator, outside):
    good, wall = outside.serve("/pricing", PAGE), outside.serve("/wall", "<h1>Sign in</h1><input type=password>")
    tested = Form(administrator, "/new-fleet/competitor-watchlist/").send(name="Rivals", sites=f"{good} {wall}")
    assert all(words in tested.text for words in ("1 of 2 pages", "Sign-in wall", "Offer 1", "Our story"))
    only, without = (button.attributes for button in tested.page.css(".page-parts button"))
    assert "Our story" not in tested.send({only["name"]: only["value"]}).page.css_first(".page-text").text()
    assert "49" not in tested.send({without["name"]: without["value"]}).page.css_first(".page-text").text()

    wrong = tested.send({field(tested, "select"): "p >"}, create="")
    assert "is not a CSS selector" in wrong.text
    narrowed = tested.send({field(tested, "select"): "#prices", field(tested, "ignore"): ".ad\r\n"}, create="")
    assert narrowed.page.css_first(".page-text").text() == "Pro costs 49 €."
    assert not Fleet.objects.exists()

    narrowed.send(create="")
    sources = Fleet.objects.get().definition["roles"]["competitor-watchlist-scan"]["sources"]
    assert sources == [{"url": good, "select": "#prices", "ignore": [".ad"]}, wall]


def test_narrowing_a_watched_page_gives_a_new_baseline_and_no_false_change(url, owner, crew, outside):
    crew.run("scan")
    form = Form(owner, page_of(url))
    form.send({field(form, "select"): "#prices"}, save="")
    crew.run("scan")
    assert "now read in another way" in told(outside)
    outside.serve("/pricing", PAGE.replace("story", "history"))
    crew.run("scan")
    assert "No changes" in told(outside)


def test_an_old_tab_does_not_undo_another_edit_unwarned(url, owner, crew):
    mine, theirs = Form(owner, page_of(url)), Form(owner, page_of(url))
    for _ in range(2):  # a double click
        assert "Someone else" not in theirs.send({field(theirs, "select"): "#prices"}, save="").response.text
    warned = mine.send({field(mine, "select"): "h1"}, save="")
    assert "Someone else changed" in warned.response.text
    assert crew.fleet.spec.roles["scan"].sources[0].select == "#prices"
    warned.send(save="")
    assert crew.fleet.spec.roles["scan"].sources[0].select == "h1"


def test_the_role_editor_keeps_how_a_source_is_read(url, owner, crew):
    form = Form(owner, page_of(url))
    form.send({field(form, "select"): "#prices"}, save="")
    editor = Form(owner, f"/admin/fleets/role/{crew.fleet.roles.get(name='scan').pk}/change/")
    editor.send(sources=f"c.example\n{url}")
    assert crew.fleet.definition["roles"]["scan"]["sources"] == ["https://c.example", {"url": url, "select": "#prices"}]


def test_an_owner_accepts_what_was_taken_for_a_wall(url, owner, crew, outside):
    crew.run("scan")
    outside.serve("/pricing", NOTICE)
    failed = crew.run("scan")
    assert "Sign-in wall" in owner.get("/fleets/crew/roles/scan/sources/").text
    form = Form(owner, page_of(url))
    for _ in range(2):
        assert "can be read" in form.send(accept="sign-in wall").text
    assert AuditEntry.objects.filter(action="baseline.accept").count() == 1
    assert "Sign-in wall" not in owner.get("/fleets/crew/roles/scan/sources/").text

    triggers.retry(Run.objects.get(pk=failed.pk), actor=TESTER)
    drain()
    assert "No changes" in told(outside)
    outside.serve("/pricing", NOTICE.replace("new", "old"))
    crew.run("scan")
    assert "+Is our old single sign-on." in told(outside)


@pytest.mark.parametrize("now", [PAGE.replace("49", "59"), "<h1>404</h1>"])
def test_accepting_in_an_old_tab_swallows_nothing(url, owner, crew, outside, now):
    crew.run("scan")
    outside.serve("/pricing", NOTICE)
    form = Form(owner, page_of(url))
    outside.serve("/pricing", now)
    form.send(accept="sign-in wall")
    outside.serve("/pricing", PAGE.replace("49", "59"))
    crew.run("scan")
    assert "+Pro costs 59" in told(outside)


def test_only_a_roles_own_pages_can_be_tested_and_only_by_its_owners(url, owner, editor, outside):
    assert owner.get(page_of(outside.serve("/other", "Other"))).status_code == 404
    assert editor.post(page_of(url), {"accept": "sign-in wall"}).status_code == 403
    assert not outside.visits
