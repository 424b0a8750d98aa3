import re
from datetime import timedelta

import pytest

from apps.accounts.models import User
from apps.budgets import caps
from apps.budgets.models import SharedBudget
from apps.core import clock
from apps.engine.execution import execute
from apps.erasure import backlog, fleets
from apps.fleets.models import Fleet, Schedule
from apps.runs.models import Run
from apps.traces.models import HourlyUsage, Span
from tests.erasure.test_erasures import kinds_sent, thinks
from tests.support import elsewhere
from tests.support.crew import Crew, claim_next, drain, tick
from tests.support.outside import calls, in_order, says, tool


def test_a_chain_that_is_under_way_is_refused(crew, outside, api):
    asks = calls(tool("escalate", customer="Kim", cause="A dispute.", recommendation="Pay."))
    roles = {"a": outside.role("a", calls(tool("handoff_h", n=1)), says("Done.")), "b": outside.role("b", asks)}
    roles["b"]["tools"] = ["escalate"]
    crew.apply(roles, handoffs=[{"handoff": "h", "producer": "a", "consumer": "b", "schema": {"n": "integer"}}])
    run = crew.run("a")
    for path in (f"/runs/{run.id}", f"F/traces/{run.trace_id}"):
        response = api("DELETE", path)
        assert (response.status_code, "still under way" in response.json()["detail"]) == (409, True)
    assert Run.objects.count() == 2


def test_a_conversation_goes_on_without_a_deleted_turn(crew, outside, api):
    crew.apply({"clerk": outside.role("clerk", thinks)})
    turns = [crew.run("clerk", message, conversation="talk") for message in ("One.", "Two.", "Three.")]
    assert api("DELETE", f"/runs/{turns[1].id}").status_code == 204
    assert crew.run("clerk", "Four.", conversation="talk").status == "succeeded"
    request = outside.requests["clerk"][-1]
    assert "Two." not in request.text
    assert kinds_sent(request) == ["thinking", "text", "text"]


@pytest.mark.parametrize("runs_were_made", [True, False])
def test_a_trace_goes_with_its_runs_and_the_same_id_in_another_fleet_stays(crew, api, runs_were_made):
    program, twin = elsewhere.briefing(), Crew("twin")
    for each in (twin, crew):
        fleet = each.apply({"writer": elsewhere.OBSERVED})
        elsewhere.send(fleet, program.spans, then=elsewhere.work_off if runs_were_made else elsewhere.backlog.work_off)
    usage = list(HourlyUsage.objects.order_by("pk").values())
    assert api("DELETE", f"F/traces/{program.trace_id.upper()}").status_code == 204
    elsewhere.work_off()
    assert set(Span.objects.values_list("fleet")) == set(Run.objects.values_list("fleet")) == {(twin.fleet.pk,)}
    assert list(HourlyUsage.objects.order_by("pk").values()) == usage


def test_a_run_that_a_worker_has_stops_when_its_fleet_is_deleted(crew, outside, api):
    crew.apply({"clerk": outside.role("clerk")})
    crew.start("clerk")
    lease = claim_next()
    assert api("DELETE", "/fleets/crew").status_code == 204
    execute(lease)
    tick()
    assert not outside.requests["clerk"]
    assert not Span.objects.exists()


def test_a_large_fleet_is_out_of_reach_at_once_and_a_worker_removes_the_rest(crew, outside, api, monkeypatch, client):
    SharedBudget.objects.create(tokens=10_000)
    with clock.travel(clock.now().replace(second=0)):  # so that the schedule is not due before the fleet is deleted
        crew.apply({"clerk": outside.role("clerk", triggers=[{"cron": "* * * * *"}, {"slack": "C0123456"}])})
        run = crew.run("clerk")
    guest = User.objects.create_user("guest@example.com", vouched_in=["crew", "other"])
    monkeypatch.setattr(fleets, "SECONDS_IN_A_REQUEST", 0)
    assert api("DELETE", "/fleets/crew").status_code == 204
    assert api("GET", "/fleets").json()["items"] == []
    client.force_login(User.objects.create_superuser("administrator@example.com"))
    for path in (f"/fleets/{Fleet.objects.get().slug}/", f"/runs/{run.id}/"):
        assert client.get(path).status_code == 404
    assert User.objects.get(pk=guest.pk).vouched_in == ["other"]

    successor = crew.apply({"clerk": outside.role("clerk", triggers=[{"slack": "C0123456"}])})
    with clock.travel(clock.now() + timedelta(minutes=2)):
        tick()
        backlog.work_off()
    assert list(Fleet.objects.all()) == [successor]
    assert not Run.objects.exists()
    assert not Span.objects.exists()
    assert [cap.used for cap in caps.of_fleet(successor)] == [110]


def test_why_still_answers_once_a_scheduled_chain_that_was_retried_is_gone(crew, outside, api):
    hands_over = outside.role("a", calls(tool("handoff_h", n=1)), says("Done."), triggers=[{"cron": "0 * * * *"}])
    crew.apply(
        {"a": hands_over, "b": outside.role("b", in_order(says("No.", "refusal"), says("One new thing.")))},
        handoffs=[{"handoff": "h", "producer": "a", "consumer": "b", "schema": {"n": "integer"}}],
        outcomes={"news": {"role": "b"}},
    )
    with clock.travel(Schedule.objects.get().next_at + timedelta(seconds=1)):
        drain()
        (failed,) = crew.runs("b")
        retry = api("POST", f"/runs/{failed.id}/retry").json()["id"]
        drain()
        for run_id in (failed.id, retry):
            assert api("GET", f"/runs/{retry}/why").status_code == 200
            assert api("DELETE", f"/runs/{run_id}").status_code == 204
            tick()
            assert api("GET", "F/why?outcome=news").status_code == 200


def test_what_a_confidential_run_wrote_to_memory_stays_hidden_without_it(crew, outside, api):
    script = (calls(tool("crm", who="Kim")), calls(tool("memory_write", key="notes/a", value="owes 5")), says("Done."))
    crm = outside.http_tool("crm", {"who": "string"}) | {"confidential": True}
    clerk = outside.role("clerk", *script, tools=["crm"], memory={"write": ["notes"]})
    crew.apply({"clerk": clerk}, tools={"crm": crm})
    assert api("DELETE", f"/runs/{crew.run('clerk').id}").status_code == 204
    assert "owes 5" in api("GET", "F/memory/entries/notes/a").text
    for path in ("entries/notes/a", "entries", "events"):
        assert not re.search('owes 5|"notes/a"', api("GET", f"F/memory/{path}", access="view").text)
