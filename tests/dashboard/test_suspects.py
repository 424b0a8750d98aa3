"""A fault that raised no error shows everywhere, until an owner dismisses it."""

import pytest

from apps.accounts.models import User
from apps.alerts.models import Incident
from apps.core import clock
from apps.dashboard import statuses
from apps.diagnosis.explain import explain_run
from apps.evidence import gathering
from apps.fleets.models import Membership
from apps.outbox import answers
from apps.outbox.models import Message
from apps.retention import purge
from tests.dashboard.test_why import OUTCOME, WHY, button, read
from tests.diagnosis.suppliers import Suppliers, briefing, first

RUNS = "/fleets/crew/runs/"


@pytest.fixture
def owner(client, db):
    client.force_login(User.objects.create_superuser("owner@example.com"))
    return client


@pytest.fixture
def suppliers(crew, outside):
    return Suppliers(crew, outside).with_baselines(writer={"deliver": [{"email": "team@example.com"}]})


def drop_one(suppliers):
    findings = suppliers.news("alpen", "borkum")
    return suppliers.week(suppliers.watch, hands=findings, writer=[briefing(findings[:1])])


def open_incidents():
    return list(Incident.objects.filter(closed_at=None).values_list("title", flat=True))


def test_the_alert_the_delivery_the_list_and_the_outcome_follow_the_verdict(owner, suppliers, crew):
    diagnosis = drop_one(suppliers)

    assert open_incidents() == [diagnosis.headline]
    assert "left out 1 of the 2 findings" in Message.objects.filter(purpose="delivery").latest("created_at").warning
    rows = read(owner, RUNS, status="degraded").css(".run-row .run-status")
    assert [row.text(strip=True) for row in rows] == ["Findings left out"]
    counts = [cell.text(strip=True) for cell in read(owner, OUTCOME).css(".tallies dd")]
    assert counts == ["3 of 3", "2", "2", "1 of 2", "borkum", "1 of 1"]


def test_a_suspect_does_not_hide_that_the_answer_was_not_sent(owner, suppliers):
    drop_one(suppliers)
    deliveries = Message.objects.filter(purpose="delivery")
    with answers.changing(newest := deliveries.latest("created_at")):
        deliveries.update(status=Message.Status.FAILED, error="No such mailbox.")
        answers.update_run(newest)

    assert "could not be sent to team@example.com" in read(owner, OUTCOME).text()


def test_what_a_producer_dropped_is_its_consumers_broken_input(suppliers, crew):
    suppliers.week(suppliers.watch, hands=suppliers.news("alpen", "borkum")[:1])

    looks = [statuses.of_run(crew.runs(role)[-1]).word for role in ("scan", "writer")]
    assert looks == ["Findings left out", "Ran on broken input"]


def test_a_dismissal_for_one_chain_clears_it_once_and_can_be_taken_back(owner, suppliers, crew):
    drop_one(suppliers)
    dismiss = button(read(owner, WHY), "Dismiss")

    for _ in range(2):
        owner.post(dismiss, {"code": "findings_dropped"})

    assert (suppliers.why().verdict, open_incidents(), crew.runs("writer")[-1].cause) == ("healthy", [], "")
    assert crew.runs("writer")[-1].dismissals.count() == 1
    assert suppliers.why().headline.endswith("apart from what was dismissed.")
    owner.post(button(read(owner, WHY), "Take it back"), {"code": "findings_dropped"})
    assert open_incidents() == [suppliers.why().headline]
    assert (first(suppliers.why()), crew.runs("writer")[-1].cause) == (
        ("writer", "findings_dropped"),
        "findings_dropped",
    )


@pytest.mark.parametrize(("fields", "next_week"), [({}, "explained"), ({"from_now_on": "yes"}, "healthy")])
def test_only_a_dismissal_from_now_on_covers_the_next_week(owner, suppliers, fields, next_week):
    findings = suppliers.news("cuxland")
    suppliers.week(suppliers.watch, hands=findings)
    drop_one(suppliers)
    owner.post(button(read(owner, WHY), "Dismiss"), {"code": "findings_dropped", **fields})

    assert drop_one(suppliers).verdict == next_week


def test_a_dismissal_for_one_source_does_not_cover_another(owner, suppliers):
    suppliers.news("alpen")
    suppliers.week(suppliers.watch, hands=[])
    owner.post(button(read(owner, WHY), "Dismiss"), {"code": "findings_dropped", "from_now_on": "yes"})
    suppliers.post("alpen", "Our showroom has moved to the harbour.")
    assert suppliers.week(suppliers.watch, hands=[]).verdict == "nothing_to_report"

    suppliers.news("borkum")

    assert first(suppliers.week(suppliers.watch, hands=[])) == ("scan", "findings_dropped")


def test_a_proven_cause_cannot_be_dismissed_and_a_viewer_is_offered_nothing(owner, suppliers, crew):
    suppliers.post("cuxland", "", status=503)
    drop_one(suppliers)
    refused = owner.post(f"/runs/{crew.runs('scan')[-1].id}/dismiss/", {"code": "source_unreachable"}, follow=True)
    viewer = User.objects.create_user("viewer@example.com")
    Membership.objects.create(fleet=crew.fleet, user=viewer)
    owner.force_login(viewer)

    assert "cannot be dismissed" in refused.text
    assert not read(owner, WHY).css(".dismiss")


def test_the_suspect_outlives_the_payloads(suppliers, crew):
    before = drop_one(suppliers)
    suppliers.week(suppliers.watch, hands=suppliers.news("cuxland"))

    Message.objects.all().delete()  # no mail server is set up, and an unsent message would keep its chain
    with clock.travel(crew.fleet.spec.retention.payloads * 2):
        purge.purge_expired()

    after = explain_run(before.run)
    assert (after.evidence_expired, after.causes[0].text) == (True, before.causes[0].text)


def test_a_check_that_breaks_is_owned_up_to(suppliers, monkeypatch):
    monkeypatch.setattr(gathering, "CHECKS", [lambda *_: 1 / 0])

    assert drop_one(suppliers).summary.endswith("Faults that raise no error could not be looked for in all of it.")
