import json
from datetime import UTC, datetime, timedelta

import pytest

from apps.approvals.models import Approval
from apps.core import clock
from apps.core.errors import Conflict
from apps.engine import decisions, delivery, triggers
from apps.engine.execution import execute
from apps.handoffs.models import Handoff
from apps.traces.models import Span
from tests.support.crew import TESTER, claim_next, drain
from tests.support.outside import api_error, calls, says, tool

FIELDS = {"domain": "string", "kind": "enum[blog, pricing]", "ref": "storage-key"}
FINDING = {"domain": "acme.example", "kind": "pricing", "ref": "watch/{week}"}
STORE = tool("memory_write", key="watch/{week}", value="-49 +59")
DONE = says("Scanned.")


def submit(*findings):
    return tool("handoff_new_findings", findings=list(findings))


@pytest.fixture
def pipeline(crew, outside):
    def apply(*script, fields=FIELDS, hooks=(), **keys):
        contract = {
            "handoff": "new-findings",
            "producer": "scan",
            "consumer": "writer",
            "schema": {"findings": [fields]},
        }
        read = calls(tool("memory_read", key="watch/{week}"))
        roles = {
            "scan": outside.role("scan", *script, memory={"write": ["watch"]}, tools=["escalate"]),
            "writer": outside.role("writer", read, says("Briefing."), memory={"read": ["watch"]}),
            "archivist": outside.role("archivist"),
        }
        crew.apply(roles, handoffs=[contract | keys], hooks=list(hooks))

    return apply


def statuses():
    return list(Handoff.objects.order_by("created_at").values_list("status", flat=True))


def test_each_consumer_starts_with_the_payload_in_the_producers_trace(pipeline, crew, outside):
    pipeline(calls(submit(FINDING), STORE), DONE, consumer=["writer", "archivist"])
    scan = crew.run("scan")
    handoff = Handoff.objects.get()
    assert (handoff.status, handoff.item_count, handoff.consumer_runs.count()) == ("delivered", 1, 2)
    assert json.loads(outside.requests["writer"][0].text) == {"findings": [FINDING]}
    spans = Span.objects.filter(trace_id=scan.trace_id)
    assert spans.count() == Span.objects.count()
    assert {span.parent_span_id for span in spans} <= {span.span_id for span in spans} | {""}


def test_a_violation_names_each_field(pipeline, crew, outside):
    pipeline(calls(submit({"kind": "rumour", "ref": "watch/absent", "extra": 1})), calls(submit()), DONE)
    scan = crew.run("scan")
    told = outside.requests["scan"][1].results[0]["content"]
    assert all(f"findings[0].{field}" in told for field in ("domain", "kind", "ref", "extra"))
    assert (statuses(), scan.unrecovered) == (["rejected", "delivered"], 0)


def test_the_third_rejection_fails_the_run(pipeline, crew, outside):
    pipeline(calls(submit(FINDING)))
    assert (crew.run("scan").fault, statuses(), crew.runs("writer")) == ("contract_violated", ["rejected"] * 3, [])


def test_a_producer_is_reminded_once_and_then_fails(pipeline, crew, outside):
    pipeline(DONE)
    assert crew.run("scan").fault == "handoff_missing"
    _, reminded = outside.requests["scan"]
    assert "handoff_new_findings" in reminded.text


def test_an_optional_hand_off_may_be_left_out(pipeline, crew):
    pipeline(DONE, optional=True)
    assert (crew.run("scan").status, crew.runs("writer")) == ("succeeded", [])


def test_a_second_payload_replaces_the_first(pipeline, crew):
    pipeline(calls(STORE, submit()), calls(submit(FINDING)), DONE)
    crew.run("scan")
    assert (statuses(), len(crew.runs("writer"))) == (["rolled_back", "delivered"], 1)


def test_a_failed_producer_delivers_nothing(pipeline, crew):
    pipeline(calls(submit()), api_error(400, "invalid_request_error"))
    crew.run("scan")
    assert (statuses(), crew.runs("writer")) == (["rolled_back"], [])


def test_delivery_checks_again_against_the_contract_as_it_is_then(pipeline, crew):
    script = [calls(STORE, submit(FINDING)), calls(tool("escalate", customer="-", cause="-", recommendation="-")), DONE]
    pipeline(*script)
    crew.run("scan")
    pipeline(*script, fields=FIELDS | {"severity": "string"})
    decisions.decide(Approval.objects.get(), approve=True, actor=TESTER)
    drain()
    handoff = Handoff.objects.get()
    assert (handoff.status, handoff.contract_version.number, handoff.fitted_version.number) == ("rejected", 2, 1)
    assert (crew.runs("scan")[0].status, crew.runs("writer")) == ("succeeded", [])


def test_a_rejected_payload_is_delivered_again_with_the_memory_behind_it(pipeline, crew, outside):
    script = [calls(STORE), calls(submit(FINDING))]
    pipeline(*script, fields=FIELDS | {"severity": "string"})
    crew.run("scan")
    *_, other, rejected = Handoff.objects.order_by("created_at")
    with pytest.raises(Conflict, match="severity"):
        delivery.deliver_again(rejected, actor=TESTER)
    assert not crew.fleet.memory_entries.exists()
    pipeline(*script)
    delivery.deliver_again(rejected, actor=TESTER)
    drain()
    assert outside.requests["writer"][-1].results[0]["content"] == "-49 +59"
    for handoff in (rejected, other):
        with pytest.raises(Conflict):
            delivery.deliver_again(handoff, actor=TESTER)


def test_a_stage_waits_for_its_approval_then_its_time_and_keeps_the_week(pipeline, crew, outside):
    pipeline(calls(STORE, submit(FINDING)), DONE, approval=True, not_before="0 9 * * MON")
    friday = datetime(2027, 3, 5, 12, tzinfo=UTC)
    with clock.travel(friday):
        crew.run("scan")
        decisions.decide(Approval.objects.get(), approve=True, actor=TESTER)
        drain()
    assert (statuses(), crew.runs("writer")) == (["held"], [])
    with clock.travel(friday + timedelta(days=3)):
        drain()
    assert outside.requests["writer"][-1].results[0]["content"] == "-49 +59"


def test_a_rejected_approval_starts_no_consumer(pipeline, crew):
    pipeline(calls(submit()), DONE, approval=True)
    crew.run("scan")
    decisions.decide(Approval.objects.get(), approve=False, note="Not this week.", actor=TESTER)
    assert (statuses(), crew.runs("writer")) == (["rejected"], [])
    assert "Not this week." in Handoff.objects.get().problems


def test_a_retried_consumer_keeps_its_payload_and_its_week(pipeline, crew, outside):
    pipeline(calls(STORE, submit(FINDING)), DONE)
    crew.run("scan")
    with clock.travel(timedelta(days=14)):
        again = triggers.retry(crew.runs("writer")[0], actor=TESTER)
        drain()
    assert json.loads(again.input) == {"findings": [FINDING]}
    assert outside.requests["writer"][-1].results[0]["content"] == "-49 +59"
    assert again.received_handoffs.get() == Handoff.objects.get()
    assert again.trace_id != crew.runs("scan")[0].trace_id


def test_an_approval_added_during_a_hold_is_asked_for_once(pipeline, crew):
    pipeline(calls(submit()), DONE, not_before="0 9 * * MON")
    crew.run("scan")
    pipeline(calls(submit()), DONE, not_before="0 9 * * MON", approval=True)
    with clock.travel(Handoff.objects.get().release_at):
        drain()
        drain()
        decisions.decide(Approval.objects.get(), approve=True, actor=TESTER)
    with clock.travel(Handoff.objects.get().release_at):
        drain()
    assert statuses() == ["delivered"]


def test_a_consumer_that_delegates_to_its_producer_does_not_start_itself_again(crew, outside):
    roles = {
        "scan": outside.role("scan", calls(tool("handoff_news")), DONE),
        "writer": outside.role("writer", calls(tool("delegate", role="scan", task="More.")), DONE, delegates=["scan"]),
    }
    crew.apply(roles, handoffs=[{"handoff": "news", "producer": "scan", "consumer": "writer", "schema": {"n?": "url"}}])
    crew.start("scan")
    for _ in range(4):
        execute(claim_next())
    assert (statuses(), [run.status for run in crew.runs("writer")]) == (["delivered", "rejected"], ["succeeded"])
    assert "cycle" in Handoff.objects.get(status="rejected").problems
