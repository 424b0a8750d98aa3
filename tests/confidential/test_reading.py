"""Reading is in the audit log, and nothing confidential leaves in an alert or an exported span."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import AuditEntry
from apps.alerts.models import Incident
from apps.approvals.models import Approval
from apps.engine import decisions
from apps.followup import span_export
from apps.outbox.models import Message
from tests.confidential.conftest import SECRET
from tests.support.crew import TESTER, tick
from tests.support.outside import api_error, calls, says, tool


def readings():
    entries = AuditEntry.objects.filter(action="confidential.read", fleet="crew").order_by("pk")
    return list(entries.values_list("actor", "subject"))


def test_reading_is_recorded_once_an_hour(bank):
    run, plain = bank.apply().crew.run("teller"), bank.crew.run("greeter")
    owner, page = bank.browser("owner"), f"/runs/{run.id}/"
    bank.browser("viewer").get(page)
    owner.get(f"/runs/{plain.id}/")
    assert readings() == []

    owner.get(page)
    owner.get(page, headers={"X-Live-Region": "summary", "HX-Request": "true"})
    owner.get("/fleets/crew/runs/")
    bank.program("run").get(f"/api/v1/runs/{run.id}/spans")
    owner.get("/fleets/crew/knowledge/?q=help")
    first = ("owner@example.com", f"run {run.id}")
    assert readings() == [first, ("token run", f"run {run.id}"), ("owner@example.com", "collection faq")]

    AuditEntry.objects.update(at=run.created_at - timedelta(hours=1))
    owner.get(page)
    assert readings()[3:] == [first]


def test_a_marked_namespace_hides_what_was_written_before_the_mark(crew, outside, bank):
    writes = calls(tool("memory_write", key="notes/a", value=SECRET))
    notes = outside.role("greeter", writes, says("Done."), memory={"write": ["notes"]})
    bank.fleet = crew.apply({"greeter": notes})
    crew.run("greeter")
    viewer, entry = bank.program("view"), "/api/v1/fleets/crew/memory/entries/notes/a"
    assert viewer.get(entry).json()["value"] == SECRET
    crew.apply({"greeter": notes}, memory={"notes": {"confidential": True}})
    assert viewer.get(entry).status_code == 404
    assert bank.program("own").get(entry).json()["value"] == SECRET
    assert readings() == [("token own", "namespace notes")]


def test_a_fleet_without_anything_confidential_is_not_asked_about_it(newsroom, client):
    newsroom.good_week()
    run = newsroom.crew.fleet.runs.latest("created_at")
    for page in ("/", "/alerts/", "/jump/?q=a", f"/runs/{run.id}/", f"/runs/{run.id}/why/"):
        with CaptureQueriesContext(connection) as captured:
            assert client.get(page).status_code == 200
        conditions = " ".join(query["sql"].partition(" WHERE ")[2] for query in captured)
        assert "confidential" not in conditions, page


def test_alerts_quote_nothing_confidential(bank, outside, slack, mailbox):
    alerts = [{"slack": "C0123456"}, {"webhook": outside.serve("/alerts")}, {"email": "team@example.com"}]
    crew = bank.apply(alerts=alerts, outcomes={"briefing": {"role": "writer", "expect": "false"}}).crew
    outside.role("teller", calls(tool("crm")), api_error(400, "invalid_request_error", SECRET))
    assert SECRET in crew.run("teller").error
    crew.run("asker")
    crew.run("scan")
    tick()
    assert SECRET not in str(list(Incident.objects.values()))
    decisions.decide(Approval.objects.get(kind="delivery"), approve=False, actor=TESTER)
    tick()
    assert set(Incident.objects.values_list("kind", flat=True)) == {"run", "approval", "outcome"}
    sent = Message.objects.filter(purpose="alert")
    assert {it.carrier for it in sent} == {"slack", "webhook", "email"}
    assert SECRET not in str([*sent.values(), *Incident.objects.values()])
    assert not any(message.buttons for message in sent)


def test_exported_spans_keep_their_shape_and_lose_their_content(bank, outside, monkeypatch):
    outside.serve("/otel/v1/traces")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"{outside.url}/otel/")
    bank.apply().crew.run("scan")
    bank.crew.run("greeter")
    span_export.export_due()
    sent = b"".join(visit.body for visit in outside.visits["/otel/v1/traces"])
    assert SECRET.encode() not in sent
    for kept in (b"execute_tool crm", b"gen_ai.usage.input_tokens", b"Good morning"):
        assert kept in sent


def test_whoever_may_read_a_confidential_answer_is_told_that_it_is_one(bank):
    bank.apply().crew.run("scan")
    owner, [writer], plain = bank.browser("owner"), bank.crew.runs("writer"), bank.crew.run("greeter")
    told = "Viewers cannot read this"
    for path in ("/fleets/crew/outcomes/briefing/", "/fleets/crew/approvals/", f"/runs/{writer.id}/"):
        assert told in owner.get(path).text, path
    assert told not in owner.get(f"/runs/{plain.id}/").text
