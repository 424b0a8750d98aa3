"""The example fleets, run by the real engine and SDK against the world and the simulated model."""

import re
from datetime import timedelta

import pytest
from django.conf import settings

from apps.approvals.models import Approval
from apps.core import clock
from apps.demo.samples import LEADS, RESEARCH, RESPONDER, SCAN
from apps.demo.world import crm
from apps.demo.world.state import WEEK
from apps.diagnosis import explain
from apps.engine import decisions, triggers
from apps.evals import judging, rubric
from apps.evals.models import Grade
from apps.fleets import definitions
from apps.llm import client
from apps.runs import conversations
from apps.runs.states import Trigger
from tests.support import leads
from tests.support.crew import TESTER, Crew, drain

WRITER = "competitive-briefing-writer"
ROUTER = "support-router"


def test_the_briefing_and_the_answer_quote_the_prices_that_the_site_showed(watchlist, world):
    scan = watchlist.run(SCAN, "")
    finding = scan.handoffs.get().payload["findings"][0]
    diff = watchlist.fleet.memory_entries.get(key=finding["raw_diff_ref"]).version.value["diff"]
    old, new = re.findall(r"^[-+](.+ \| (\$\d+).+)", diff, re.MULTILINE)
    assert f"from {old[1]} to {new[1]}" in watchlist.runs(WRITER)[-1].output

    visits = world.read().visits
    answer = watchlist.run(RESPONDER, "What exactly changed in Bolt's pricing?").output
    assert f"Before: {old[0]}" in answer
    assert f"Now: {new[0]}" in answer
    assert world.read().visits == visits


def test_the_responder_does_not_answer_about_a_competitor_that_it_has_nothing_on(watchlist):
    watchlist.run(SCAN, "")
    assert "nothing on that competitor" in watchlist.run(RESPONDER, "What changed in Zenith's pricing?").output


def test_a_prompt_that_asks_for_less_gets_a_briefing_that_passes_the_length_check(watchlist):
    def shorten(definition):
        definition["roles"][WRITER]["prompt"] += "Keep it short."

    with clock.travel(WEEK + timedelta(days=1)):
        drain()  # the schedule starts the scan
        definitions.edit(watchlist.fleet, shorten, actor=TESTER)
        long = watchlist.runs(WRITER)[-1]
        short = watchlist.run(WRITER, long.input)
    limit = int(watchlist.fleet.spec.roles[WRITER].evals[0].check.split()[-1])
    assert 200 < len(short.output) < limit < len(long.output)
    assert short.output.count("https://") == long.output.count("https://")


def test_a_copy_of_the_template_works_under_other_names(fleets):
    text = (settings.RESOURCES / "examples/competitor-watchlist.yaml").read_text()
    for old, new in [(SCAN, "scout"), (WRITER, "author"), ("competitor-watchlist", "rivals"), ("watchlist", "seen")]:
        text = text.replace(old, new)
    definitions.apply_file(text, actor=TESTER)
    copy = Crew("rivals")
    copy.run("scout", "")
    copy.run("scout", "")
    assert "## Bolt: pricing" in copy.runs("author")[-1].output


def test_the_simulated_judge_says_what_it_is_and_fails_a_price_that_was_made_up(watchlist):
    watchlist.run(SCAN, "")
    briefing = watchlist.runs(WRITER)[-1]
    judging.judge_due()
    grade = Grade.objects.get(run=briefing, name="grounded")
    assert (grade.status, grade.reason.startswith("Simulated judge")) == ("passed", True)

    grade.run.output += " The Team plan now costs $9999."
    assert rubric.read(client.ask(rubric.request_for(grade))).verdict == "fail"


def test_every_role_answers_small_talk(watchlist):
    for crew in (watchlist, Crew("support"), Crew(RESEARCH)):
        for role in crew.fleet.spec.roles:
            run = crew.run(role, "Hello, what can you do?", conversation=role)
            assert (run.status, bool(run.output)) == ("succeeded", True), (role, run.error)


def test_a_restarted_conversation_starts_from_a_summary_of_what_was_said(watchlist):
    watchlist.run(SCAN, "")
    first = watchlist.run(RESPONDER, "What did Cirrus release?", conversation="old")
    conversations.restart(first.conversation, "new", actor=TESTER)
    assert "cirrus.example" in watchlist.run(RESPONDER, "Say that again, please.", conversation="new").output


def test_a_small_refund_is_paid_at_once_and_a_second_concern_goes_to_the_other_specialist(support, world):
    message = "Please refund A-1017 (office@tidewater.example, 20457). Also, the API gives us error 429."
    reply = support.run(ROUTER, message).output
    assert [(paid.order, paid.amount) for paid in world.read().payments.values()] == [("A-1017", 120)]
    assert "refunded €120" in reply
    assert "Retry-After" in reply


def test_a_customer_who_fails_the_check_gets_no_refund(support, world):
    assert "could not match" in support.run(ROUTER, "Refund A-1017, office@tidewater.example, 99999.").output
    assert world.read().payments == {}


@pytest.mark.parametrize(("approve", "payments"), [(True, 1), (False, 0)])
def test_a_large_refund_waits_for_a_person(support, world, approve, payments):
    run = support.run(ROUTER, "Refund A-1042, accounts@larkspur.example, 10115.")
    approval = support.fleet.approvals.get()
    assert (approval.summary["customer"], approval.summary["amount"]) == ("accounts@larkspur.example", 900)
    assert re.search(r"ordered on \d{4}-\d\d-\d\d\) is paid", approval.summary["recommendation"])  # the hook's work
    assert world.read().payments == {}

    decisions.decide(approval, approve=approve, actor=TESTER)
    drain()
    run.refresh_from_db()
    assert (run.status, len(world.read().payments)) == ("succeeded", payments)


def test_a_corrected_refund_is_paid_and_reported_as_corrected(support, world):
    run = support.run(ROUTER, "Refund A-1042, accounts@larkspur.example, 10115.")
    approval = support.fleet.approvals.get()
    decisions.decide(approval, approve=True, input=approval.input | {"amount": 450}, actor=TESTER)
    drain()
    run.refresh_from_db()
    assert [paid.amount for paid in world.read().payments.values()] == [450]
    assert "refunded €450" in run.output


def test_with_the_guard_on_only_the_large_refund_asks(watchlist, world):
    crews = [watchlist, *(Crew(slug, periodic_jobs=False) for slug in ("support", RESEARCH, LEADS))]
    for crew in crews:
        definitions.edit(crew.fleet, lambda definition: definition.update(guard="ask"), actor=TESTER)
    _, support, research, enrichment = crews
    watchlist.start(SCAN, "")
    research.start("research-coordinator", "What is known about pricing?")
    enrichment.start("intake")
    for ticket in ("A-1017, office@tidewater.example, 20457", "A-1042, accounts@larkspur.example, 10115"):
        support.start(ROUTER, f"Refund {ticket}.", trigger=Trigger.WEBHOOK)
    leads.drain()
    answer = watchlist.run(RESPONDER, "What exactly changed in Bolt's pricing?")
    assert (answer.status, answer.labels) == ("succeeded", ["untrusted"])
    assert [(asked.summary["amount"], asked.hooks) for asked in Approval.objects.all()] == [
        (900, ["refund-cap", "guard"])
    ]
    assert [paid.amount for paid in world.read().payments.values()] == [120]


def test_the_coordinator_delegates_again_for_a_gap_and_names_the_one_that_remains(fleets):
    research = Crew(RESEARCH)
    report = research.run("research-coordinator", "What is known about pricing and adoption?").output
    topics = [run.input.splitlines()[0].removeprefix("Topic: ") for run in research.runs("searcher")]
    assert topics == ["pricing", "adoption", "discounts", "the public sector"]
    assert "saves 17% on average" in report
    assert report.endswith("No source covers the public sector.")


def test_the_lead_digest_comes_once_the_two_locked_records_are_retried(fleets):
    crew = Crew(LEADS, periodic_jobs=False)
    crew.start("intake")
    leads.drain()
    failed = [run for run in crew.runs("enricher") if run.status == "failed"]
    assert ([run.item for run in failed], crew.runs("digest-writer")) == (list(crm.LOCKED_AT_FIRST), [])
    root, consequence = explain.explain_outcome(crew.fleet, "digest").causes
    assert (root.code, consequence.code) == ("tool_failed", "handoff_missing")
    assert "prompt" not in consequence.fix, "an enricher that must hand over would make a lead up"
    triggers.retry_together(crew.fleet, [run.id for run in failed], actor=TESTER)
    leads.drain()
    [digest] = crew.runs("digest-writer")
    assert all(f"| {name} | {employees} |" in digest.output for name, (employees, _) in crm.COMPANIES.items())
    assert [run.item for run in crew.runs("account-notifier")] == ["Copperline", "Harrow Foods"]
