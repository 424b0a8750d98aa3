"""What the pages say of lists, conditions and joins."""

import pytest

from apps.dashboard.overview import activity, current_state
from apps.dashboard.overview.fleet_map import FleetMap
from apps.engine import triggers
from apps.engine.execution import execute
from apps.handoffs.models import Handoff
from tests.support.crew import TESTER, claim_next
from tests.support.leads import drain
from tests.support.outside import says
from tests.support.pages import OWNER, sign_in


@pytest.fixture
def the_map(crew):
    def states():
        nodes = FleetMap(crew.fleet, current_state.roles(crew.fleet), [], {}).nodes
        return {node.name: node.state_in_words.split(" · ")[0] for node in nodes}

    return states


def test_the_map_counts_the_branches_and_says_what_the_join_does(leads, the_map):
    leads.broken = {"Acme"}
    leads.run()
    now = the_map()
    assert (now["enricher"], now["enriched"]) == ("1 failed, 2 of 3 leads", "2 delivered")
    assert now["writer"].startswith("Withheld")
    leads.broken.clear()
    triggers.retry(leads.branch("Acme"), actor=TESTER)
    assert the_map()["writer"].startswith("Waiting for all payloads")
    execute(claim_next())
    assert the_map()["enricher"] == "Succeeded, 3 of 3 leads"


def test_a_condition_shows_on_the_map_and_on_the_payload_s_page(leads, the_map, client):
    leads.run(owner=OWNER, enriched={"when": "payload.company == 'Acme'"})
    sign_in(client, OWNER)
    assert the_map()["enriched"] == "1 of 3 went on"
    assert "did not hold" in client.get(f"/fleets/crew/handoffs/{Handoff.objects.filter(left_out=True)[0].id}/").text


def test_the_trace_names_each_item_as_text(leads, client):
    leads.companies, leads.broken = ["<b>Acme</b>", "Bolt"], {"Bolt"}
    intake = leads.run(owner=OWNER)
    sign_in(client, OWNER)
    leads.broken.clear()
    client.post(f"/fleets/crew/traces/{intake.trace_id}/retry/")
    drain()
    page = client.get(f"/fleets/crew/traces/{intake.trace_id}/").text
    assert "Bolt, retried" in page
    assert "&lt;b&gt;Acme" in page
    assert "<b>Acme" not in page


def test_the_trace_cancels_the_rest_of_a_list_and_then_offers_to_retry_them(leads, crew, client):
    leads.apply(owner=OWNER)
    address = f"/fleets/crew/traces/{crew.start('intake').trace_id}/"
    execute(claim_next())
    sign_in(client, OWNER)
    assert "Cancel the rest" in client.get(address).text
    client.post(f"{address}cancel/")
    assert [run.status for run in crew.runs("enricher")] == ["cancelled"] * 3
    assert "Retry those that failed" in client.get(address).text


def test_recent_activity_names_the_items_in_place_of_their_payloads(leads, crew):
    leads.companies, leads.broken = [f"Firm {letter}" for letter in "ABCDEF"], {"Firm A"}
    leads.run()
    shown = {event.subject: event.look.word for event in activity.recent(crew.fleet)}
    assert (shown["enricher: Firm A"], shown["enricher: Firm F"]) == ("Failed", "Succeeded")
    assert "leads" in shown
    assert "enriched" not in shown


def test_why_offers_each_button_once(leads, client):
    leads.broken, enrich = {"Acme"}, leads.enrich
    leads.enrich = lambda request: says("No.", "refusal") if "Bolt" in request.text else enrich(request)
    intake = leads.run(owner=OWNER)
    sign_in(client, OWNER)
    page = client.get("/fleets/crew/why/")
    assert [cause.remedies[0].label for cause in page.context["diagnosis"].causes] == ["Retry the 2 that failed"] * 2
    assert page.text.count(f'action="/fleets/crew/traces/{intake.trace_id}/retry/"') == 1
