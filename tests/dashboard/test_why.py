"""The Why and Outcome pages."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from apps.accounts.models import User
from apps.budgets.models import SharedBudget
from apps.diagnosis.causes import Code
from apps.diagnosis.explain import explain_outcome
from apps.fleets.models import Membership
from benchmarks.diagnosis import cases
from tests.diagnosis.watchlist import FIELDS, Watchlist, send_failed_trace
from tests.support.crew import drain
from tests.support.outside import says

WHY, OUTCOME = "/fleets/crew/why/", "/fleets/crew/outcomes/briefing/"


@pytest.fixture
def watchlist(crew, outside):
    return Watchlist(crew, outside)


@pytest.fixture
def owner(client, db):
    client.force_login(User.objects.create_superuser("owner@example.com"))
    return client


def read(client, path, **query):
    response = client.get(path, query) if query else client.get(path)
    assert response.status_code == 200, path
    return LexborHTMLParser(response.text).css_first("main")


def button(page, label):
    """Where it leads, or posts to."""
    found = next(node for node in page.css(".button") if node.text(strip=True) == label)
    return found.attributes.get("href") or found.parent.attributes["action"]


@pytest.mark.parametrize("code", Code.values)
def test_every_planted_cause_is_named_first_with_evidence_that_opens_and_fixes_that_work(owner, outside, code):
    with cases.chain(code, "pages", outside) as (scenario, faulty):
        diagnosis, page = explain_outcome(scenario.crew.fleet, "report"), read(owner, WHY)
        root = diagnosis.causes[0]
        links = {node.attributes["href"] for node in page.css(".answer a, .evidence a")}

        assert (root.code, root.role) == (code, faulty.name)
        assert root.text in page.text()
        assert len(page.css(".answer > .row:last-child .button:not(.quiet)")) == len(root.remedies)
        of_steps = len(page.css(".evidence a")) - len(page.css(".set-aside .evidence a"))
        assert of_steps == sum(len(set(step.evidence)) for step in diagnosis.steps) > 0
        assert {link: owner.get(link, follow=True).status_code for link in links} == dict.fromkeys(links, 200)
        for form in page.css(".answer form"):
            assert owner.post(form.attributes["action"], {"next": WHY}).url == WHY


def test_a_changed_contract_is_mended_from_the_page(owner, watchlist):
    watchlist.build()
    watchlist.week(handoff={"schema": {"findings": [FIELDS | {"severity": "integer"}]}})
    assert "/restore/1/" in button(read(owner, WHY), "Restore version 1 of the contract")

    watchlist.build()
    mended = read(owner, WHY)
    owner.post(button(mended, "Deliver again"))
    drain()

    assert "Restore version" not in mended.text()
    assert "no fault was found on the way" in read(owner, WHY).text()


def test_the_organisations_budget_is_raised_where_it_is_set(owner, watchlist):
    SharedBudget.objects.create(tokens=1)
    watchlist.week()

    assert "sharedbudget" in (address := button(read(owner, WHY), "Raise the budget"))
    assert owner.get(address).status_code == 200


def test_a_viewer_gets_the_answer_without_buttons_and_an_outsider_nothing(client, watchlist, crew):
    watchlist.week([], down=(1,))
    user, run = User.objects.create_user("viewer@example.com"), crew.runs("writer")[0]
    client.force_login(user)
    for path in (WHY, OUTCOME, f"/runs/{run.id}/why/", f"/fleets/crew/traces/{run.trace_id}/why/"):
        assert client.get(path).status_code == 404
    assert client.post(f"/runs/{run.id}/rate/", {"opinion": "good"}).status_code == 404

    Membership.objects.create(fleet=crew.fleet, user=user)
    page = read(client, WHY)

    assert "could not reach 1 of 4 sites" in page.text()
    assert page.css(".answer form") == []


def test_the_copied_link_still_leads_to_that_answer_a_week_later(owner, watchlist):
    watchlist.week([], down=(1,))
    link = read(owner, WHY).css_first("[data-copy]").attributes["data-copy"]
    watchlist.week()

    assert "could not reach 1 of 4 sites" in read(owner, link).text()


def test_a_question_that_names_nothing_offers_every_outcome_and_role(owner, watchlist):
    watchlist.week()

    links = read(owner, WHY, q="<script>why?</script>").css(".list a")

    assert [link.text() for link in links] == ["briefing", "scan", "writer", "responder"]
    assert "the responder has not run" in read(owner, links[-1].attributes["href"]).text()


def test_the_error_of_a_trace_from_elsewhere_stays_text(owner, watchlist):
    page = read(owner, f"/fleets/crew/traces/{send_failed_trace(watchlist.build())}/why/")

    assert "The failure began in search (<b>quota</b> used up)." in page.text()


@pytest.mark.parametrize("address", [f"{WHY}?chain=7", f"{WHY}?outcome=x", f"{OUTCOME}?before=0", f"{OUTCOME}?chain=x"])
def test_a_broken_link_is_not_found(owner, watchlist, address):
    watchlist.build()

    assert owner.get(address).status_code == 404


def test_the_outcome_is_a_document_with_an_archive(owner, watchlist):
    watchlist.week(writer=[says("Acme raised its **Pro** plan.<script>alert(1)</script>")])
    watchlist.week([], down=(1,))
    newest = read(owner, OUTCOME)

    earlier = read(owner, OUTCOME + newest.css(".archive a")[-1].attributes["href"])

    assert "The briefing is empty: the scan could not reach" in newest.css_first(".notice").text()
    assert (earlier.css_first(".document strong").text(), earlier.css(".document script")) == ("Pro", [])
    assert owner.get(OUTCOME + button(earlier, "Download")).text.startswith("Acme raised")


def test_an_answer_is_rated_with_a_note(owner, watchlist, crew):
    watchlist.week()
    address = read(owner, OUTCOME).css_first("form.rating").attributes["action"]

    owner.post(address, {"opinion": "bad", "note": "Too <thin>."})
    owner.post(address, {"opinion": "perhaps"})

    assert list(crew.runs("writer")[0].ratings.values_list("good", "note")) == [(False, "Too <thin>.")]
    assert "Too <thin>." in read(owner, OUTCOME).css_first(".ratings").text()
