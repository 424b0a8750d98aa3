import pytest
from django.test import Client

from apps.accounts.models import User
from apps.fleets import definitions
from apps.fleets.models import Membership
from tests.support.crew import TESTER, drain
from tests.support.newsroom import texts


def press(client, url, **fields):
    [message] = texts(client.post(url, fields, follow=True), "#toasts .toast:not([hidden])")
    return message


def test_a_run_is_started_cancelled_and_retried(newsroom, crew, client):
    assert "on its way" in press(client, "/fleets/crew/roles/scout/run/", input="Look at prices.")
    [run] = crew.runs("scout")
    assert (run.input, run.trigger, run.requested_by) == ("Look at prices.", "manual", "owner@example.com")
    assert "still queued" in press(client, f"/runs/{run.id}/retry/")
    press(client, f"/runs/{run.id}/cancel/")
    press(client, f"/runs/{run.id}/retry/")
    assert [run.status for run in crew.runs("scout")] == ["cancelled", "queued"]


@pytest.mark.parametrize("what", ["/fleets/crew/", "/fleets/crew/roles/scout/"])
def test_a_pause_holds_a_new_run_and_says_so(newsroom, crew, client, what):
    press(client, f"{what}pause/")
    assert "starts once" in press(client, "/fleets/crew/roles/scout/run/")
    drain()
    assert crew.runs("scout")[0].status == "queued"
    press(client, f"{what}resume/")
    drain()
    assert crew.runs("scout")[0].status == "succeeded"


def test_a_hand_off_is_delivered_again_once_it_fits_and_released_when_held(newsroom, crew, client):
    def change_contract(**keys):
        definitions.edit(crew.fleet, lambda fleet: fleet["handoffs"][0].update(keys), actor=TESTER)

    change_contract(schema={"items": ["integer"]})
    url = f"/fleets/crew/handoffs/{newsroom.good_week().handoffs.get().id}"
    assert "still breaks the contract" in press(client, f"{url}/deliver-again/")
    change_contract(schema={"items": ["string"]}, not_before="0 0 1 1 *")
    assert "is held" in press(client, f"{url}/deliver-again/")
    assert "is delivered" in press(client, f"{url}/release/")
    assert len(crew.runs("writer")) == 1


def test_each_button_needs_a_post_a_token_and_the_right(newsroom, crew, client):
    run = newsroom.good_week()
    paths = ["pause", "resume", "roles/scout/run", "roles/scout/pause", "roles/scout/resume"]
    paths += [f"handoffs/{run.handoffs.get().id}/{verb}" for verb in ("release", "deliver-again")]
    urls = [f"/fleets/crew/{path}/" for path in paths] + [f"/runs/{run.id}/{verb}/" for verb in ("cancel", "retry")]
    assert {client.get(url).status_code for url in urls} == {405}

    strict = Client(enforce_csrf_checks=True)
    strict.force_login(newsroom.owner)
    assert all("This form has expired" in strict.post(url).text for url in urls)

    client.force_login(other := User.objects.create_user("other@example.com"))
    assert {client.post(url).status_code for url in urls} == {404}
    Membership.objects.create(fleet=crew.fleet, user=other)
    assert {client.post(url).status_code for url in urls} == {403}
    assert len(crew.runs("scout")) == 1


def test_a_button_goes_back_to_its_page_and_never_to_another_site(newsroom, client):
    def after(**fields):
        return client.post("/fleets/crew/resume/", fields, headers={"Referer": "http://testserver/came/from/"}).url

    assert after(next="/fleets/crew/spend/") == "/fleets/crew/spend/"
    assert after() == after(next="//elsewhere.example/") == "http://testserver/came/from/"


def test_a_run_that_the_budget_will_stop_is_not_on_its_way(crew, outside, client):
    crew.apply({"a": outside.role("a")}, budgets=[{"tokens": 1, "per": "day"}], owner="owner@example.com")
    client.force_login(User.objects.get(email="owner@example.com"))
    first = crew.run("a")
    for url in ("/fleets/crew/roles/a/run/", f"/runs/{first.id}/retry/"):
        assert "a cannot run. The fleet's budget of 1 tokens a day is spent" in press(client, url)
    drain()
    assert [run.status for run in crew.runs("a")[1:]] == ["over_budget"] * 2
