from datetime import timedelta

import pytest
from django.test import Client

from apps.accounts.models import User
from apps.core import clock
from apps.core.errors import Conflict
from apps.engine import controls, delivery, triggers
from apps.outbox.models import Message
from apps.runs.states import Trigger
from tests.support.crew import TESTER, drain, tick
from tests.support.forms import Form
from tests.support.outside import calls, says, tool


@pytest.fixture
def owner(db):
    client = Client()
    client.force_login(User.objects.create_user("owner@example.com", "x"))
    return client


@pytest.fixture
def fleet(crew, outside, owner):
    asks = calls(tool("escalate", customer="Acme", cause="A dispute.", recommendation="Pay."))
    roles = {
        "scan": outside.role(
            "scan", calls(tool("handoff_news", note="a")), says("Done."), triggers=[{"cron": "0 9 * * *"}]
        ),
        "writer": outside.role("writer", says("A briefing.")),
        "asker": outside.role("asker", asks, tools=["escalate"]),
    }
    return crew.apply(
        roles,
        owner="owner@example.com",
        alerts=[{"webhook": outside.url + "/alerts"}],
        handoffs=[{"handoff": "news", "producer": "scan", "consumer": "writer", "schema": {"note": "string"}}],
        outcomes={"briefing": {"role": "writer", "due": "30 9 * * *"}},
    )


def test_the_title_changes_and_the_addresses_stay(owner, fleet):
    Form(owner, f"/admin/fleets/fleet/{fleet.pk}/change/", "#editor").send(title__="Rivals & <prices>")
    for url in ("/", "/fleets/crew/", "/fleets/crew/runs/", "/jump/?q=rivals", "/jump/?q=crew"):
        assert "Rivals &amp; &lt;prices&gt;" in owner.get(url).text


def test_an_archived_fleet_starts_nothing_and_alerts_nobody_until_it_is_restored(crew, owner, fleet):
    done = crew.run("scan")
    waiting = crew.run("asker")
    spend = fleet.spend.count()
    assert "This fleet is archived" in owner.post(f"/admin/fleets/fleet/{fleet.pk}/archive/", follow=True).text
    assert fleet.runs.get(pk=waiting.pk).status == "cancelled"
    before = fleet.runs.count(), Message.objects.count()

    for start in (
        lambda: triggers.start_run(fleet, "scan", Trigger.WEBHOOK, actor=TESTER),
        lambda: triggers.retry(done, actor=TESTER),
        lambda: delivery.deliver_again(fleet.handoffs.get(), actor=TESTER),
        lambda: controls.set_fleet_paused(fleet, False, actor=TESTER),
    ):
        with pytest.raises(Conflict, match="is archived"):
            start()
    with clock.travel(timedelta(days=2)):
        tick()
        drain()
    assert (fleet.runs.count(), Message.objects.count()) == before
    assert not fleet.incidents.filter(closed_at=None).exists()
    assert fleet.spend.count() == spend > 0
    assert owner.get(f"/runs/{done.pk}/").status_code == 200
    home = owner.get("/").text
    assert "Archived:" in home
    assert "fleet-card" not in home

    assert "This fleet is paused" in owner.post(f"/admin/fleets/fleet/{fleet.pk}/restore/", follow=True).text
    owner.post("/fleets/crew/resume/")
    assert crew.run("writer").output == "A briefing."
