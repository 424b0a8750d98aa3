from datetime import timedelta

from apps.budgets.models import Spend
from apps.core import clock
from apps.runs.models import Run
from tests.support.pages import MARKUP, OWNER, ROLE_OWNER, post, shows_as_text, sign_in, sign_in_as_viewer

PAGE = "/fleets/crew/roles/writer/"


def test_figures_are_by_version_and_leave_out_trials_and_older_runs(office, client):
    old, first, _ = (office.crew.run("writer", trial=trial) for trial in (False, False, True))
    office.apply(evals=[{"name": "too long", "check": "size(output) < 3"}])
    second = office.crew.run("writer")
    for run, seconds in ((first, 10), (second, 30)):
        run.change(started_at=run.ended_at - timedelta(seconds=seconds))
    old.change(created_at=clock.now() - timedelta(days=40))
    old.spend.update(at=old.created_at)
    figures = client.get(PAGE).context["figures"]
    rows = [
        (v.number, totals.runs, totals.duration, round(totals.cost, 9), s.percent) for v, totals, s in figures.versions
    ]
    assert rows == [(2, 1, 30, second.cost, 0), (1, 1, 10, first.cost, 100)]
    assert [len(trend.bars) for trend in figures.trends] == [1, 1, 1]
    assert client.get(PAGE, {"period": 90}).context["figures"].total.runs == 3


def test_an_unknown_price_is_not_shown_as_free(office, client):
    office.crew.run("writer")
    Spend.objects.update(cost=None)
    assert client.get(PAGE).context["figures"].spend.cost_in_words == "price unknown"


def test_a_score_from_judges_alone_is_marked(office, client):
    office.crew.run("writer").grades.update(kind="judge")
    assert client.get(PAGE).text.count("Score (model-judged)") >= 2


def test_history_shows_the_edit_but_no_credential(office, client):
    deliver = [{"webhook": "https://hooks.example/its-password", "secret": "its-key-to-sign"}]
    office.apply(description=MARKUP, deliver=deliver, triggers=[{"webhook": "ping", "secret": "its-key-to-check"}])
    html = client.get(PAGE).text
    assert all(text in html for text in ("hooks.example", "The webhook ping", "news from scan", "By a test"))
    assert not any(secret in html for secret in ("its-password", "its-key"))
    assert shows_as_text(html)


def test_a_trial_starts_with_its_input_and_the_list_follows_it(office, client):
    assert "A trial run of writer" in post(client, f"{PAGE}run/", PAGE, input="Try this", trial="on")
    assert (Run.objects.get().input, Run.objects.get().is_trial) == ("Try this", True)
    polled = client.get(PAGE, headers={"HX-Request": "true", "X-Live-Region": "recent-runs"}).text
    assert ("Try this" in polled, "History" in polled) == (True, False)


def test_buttons_show_only_to_those_who_may_use_them(office, client):
    def buttons(page):
        return {text in client.get(page).text for text in (f"{page}run/", f"{page}pause/", "Edit in admin")}

    sign_in(client, ROLE_OWNER)
    assert (buttons(PAGE), buttons("/fleets/crew/roles/scan/")) == ({True}, {False})
    assert f"{PAGE}resume/" in post(client, f"{PAGE}pause/", PAGE)
    sign_in_as_viewer(client, office.crew.fleet)
    assert buttons(PAGE) == {False}


def test_a_removed_role_keeps_its_page(office, client):
    office.crew.run("writer")
    office.crew.apply({"idle": {"prompt": "Wait."}}, owner=OWNER)
    html = client.get(PAGE).text
    assert ("no longer part of the fleet" in html, f"{PAGE}run/" in html) == (True, False)
    assert "no longer part of the fleet" in client.get("/fleets/crew/contracts/news/").text
