import re

import pytest

from apps.engine import triggers
from apps.fleets import tokens
from tests.support.crew import TESTER
from tests.support.leads import drain
from tests.support.pages import OWNER, sign_in


@pytest.fixture
def intake(leads, client):
    """Of a chain in which two branches failed, for a reason that has passed."""
    leads.broken = {"Acme", "Cove"}
    intake = leads.run(owner=OWNER)
    leads.broken.clear()
    sign_in(client, OWNER)
    return intake


@pytest.fixture
def post(intake, client, crew):
    _, secret = tokens.create_token("t", access="run", fleet=crew.fleet, actor=TESTER)
    headers = {"Authorization": f"Bearer {secret}"}
    return lambda path, **body: client.post(f"/api/v1/{path}", body, "application/json", headers=headers)


@pytest.mark.parametrize("query", ["", "?status=failed"])
def test_the_runs_page_retries_its_failed_runs_once(intake, leads, client, crew, query):
    page = client.get(f"/fleets/crew/runs/{query}").text
    assert "2 of these runs did not succeed" in page
    form = {"runs": re.search(r'name="runs" value="([^"]+)"', page)[1]}
    assert "2 runs are queued again" in client.post("/fleets/crew/retry/", form, follow=True).text
    assert "None of these runs is left" in client.post("/fleets/crew/retry/", form, follow=True).text
    drain()
    assert leads.digest() == (["Acme", "Bolt", "Cove"], [])
    assert "Retry them" not in client.get(f"/fleets/crew/runs/{query}").text


def test_the_api_retries_the_failed_ones_and_says_why_not_the_others(intake, leads, post):
    good, failed = str(leads.branch("Bolt").id), str(leads.branch("Acme").id)
    answer = post("fleets/crew/retries", run_ids=[good, failed, failed]).json()
    assert [(run["retry_of"], run["item"]) for run in answer["runs"]] == [(failed, "Acme")]
    assert [entry["run_id"] for entry in answer["skipped"]] == [good]
    assert [run["item"] for run in post("fleets/crew/retries", trace_id=intake.trace_id).json()["runs"]] == ["Cove"]


def test_the_api_refuses_too_many_or_neither(intake, post):
    assert post("fleets/crew/retries").status_code == 400
    too_many = [str(intake.id)] * (triggers.MAX_RETRIED_TOGETHER + 1)
    assert "At most 1,000" in post("fleets/crew/retries", run_ids=too_many).text


def test_the_api_starts_a_withheld_join_once(intake, leads, post):
    assert [post(f"runs/{intake.id}/joins/writer/start").status_code for _ in range(2)] == [202, 409]
    assert leads.digest()[0] == ["Bolt"]
