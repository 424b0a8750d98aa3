"""Each fault is planted, the fleet runs, and the diagnosis has to find it from the records alone."""

import re
from datetime import timedelta

import pytest

from apps.accounts.models import User
from apps.agents.recording import RecordedCall
from apps.core import clock
from apps.demo import faults, samples
from apps.demo.samples import LEADS, RESPONDER, SCAN
from apps.demo.world import crm
from apps.diagnosis.explain import explain_outcome, explain_run
from apps.fleets import definitions
from apps.fleets.models import Membership
from apps.replay import estimates, undoing
from apps.replay.changes import OtherResult
from apps.web import network
from tests.support.briefings import replay
from tests.support.crew import TESTER, Crew, claim_next, drain, tick


@pytest.fixture
def owner(client, fleets):
    client.force_login(samples.owner())
    return client


@pytest.mark.parametrize(
    ("fault", "state", "code", "named"),
    [
        ("sites", "empty", "source_unreachable", "bolt.example: consent wall"),
        ("contract", "missing", "contract_changed", "screenshot_url"),
        ("eviction", "empty", "memory_evicted", "at most 1"),
        ("dropped", "degraded", "findings_dropped", f"{SCAN} saw changes on 3 sites and left out 1 of them (dynamo"),
        ("misquote", "degraded", "unsupported_figure", f"{SCAN} wrote €"),
    ],
)
def test_a_fault_is_the_first_cause_until_it_is_mended(watchlist, fault, state, code, named):
    watchlist.run(SCAN, "")
    as_it_was = watchlist.fleet.spec
    faults.plant(watchlist.fleet, fault, actor=TESTER)
    drain()
    diagnosis = explain_outcome(watchlist.fleet, "briefing")
    assert diagnosis.state == state
    assert diagnosis.causes[0].code == code
    assert named in diagnosis.causes[0].text
    assert [planted.name for planted in faults.planted(watchlist.fleet)] == [fault]

    faults.fix(watchlist.fleet, actor=TESTER)
    watchlist.run(SCAN, "")
    assert explain_outcome(watchlist.fleet, "briefing").verdict == "healthy"
    assert (faults.planted(watchlist.fleet), watchlist.fleet.spec) == ([], as_it_was)


def test_a_refusal_with_status_200_is_the_cause_of_an_empty_digest_until_it_is_mended(owner, world):
    crew = Crew(LEADS, periodic_jobs=False)
    with world.change() as now:
        now.unlocked_companies = list(crm.LOCKED_AT_FIRST)
    landing = owner.post("/demo/break/", {"fault": "quiet"}).url
    drain()
    follow = f"/demo/follow/{landing.removeprefix('/fleets/leads/?broke=')}/"
    assert owner.get(follow).headers["HX-Redirect"] == "/fleets/leads/why/?outcome=digest"
    diagnosis = explain_outcome(crew.fleet, "digest")
    [cause] = diagnosis.causes
    assert (diagnosis.run.output, cause.code, cause.role) == ("There are no new leads.", "tool_failed", "intake")
    assert "permission to list leads has expired" in cause.text
    assert [planted.name for planted in faults.planted(crew.fleet)] == ["quiet"]

    owner.post("/demo/mend/", {"fleet": LEADS})
    drain()
    assert explain_outcome(crew.fleet, "digest").verdict == "healthy"
    assert faults.planted(crew.fleet) == []


@pytest.mark.parametrize(
    ("fault", "remedy"), [("misquote", "Copy every figure exactly."), ("dropped", "Pass on every finding.")]
)
def test_the_model_follows_the_remedy_that_the_diagnosis_advises(watchlist, fault, remedy):
    def add(definition):
        definition["roles"][SCAN]["prompt"] += remedy

    faults.plant(watchlist.fleet, fault, actor=TESTER)
    drain()
    definitions.edit(watchlist.fleet, add, actor=TESTER)
    watchlist.run(SCAN, "")
    assert explain_outcome(watchlist.fleet, "briefing").verdict == "healthy"
    assert faults.planted(watchlist.fleet) == []


def test_the_last_good_pages_bring_their_raw_diffs_so_that_the_briefing_recovers(watchlist):
    watchlist.run(SCAN, "")
    broken = faults.plant(watchlist.fleet, "sites", actor=TESTER)
    drain()
    diagnosis = explain_outcome(watchlist.fleet, "briefing")
    undo = undoing.of(diagnosis.causes[0], diagnosis.last_good)
    report = replay(broken, results=undo.changes.results)
    assert report.outcomes["briefing"].state == "good"
    by_the_broken_chain = estimates.after_change(broken, runs=[broken.id]).cost()
    assert by_the_broken_chain < report.cost <= estimates.after_cure(broken, undo.good)


def test_an_edited_page_is_also_what_the_writer_reads_from_memory(watchlist):
    scan = watchlist.run(SCAN, "")
    call = scan.calls.get(subject="https://bolt.example/pricing")
    edited = re.sub(r"(\n\+.*\$)\d+", r"\g<1>777", RecordedCall.of(call).text)
    report = replay(scan, results={call.span_id: OtherResult(edited, edited)})
    assert "to $777" in report.answers[-1].run.output
    assert report.outcomes["briefing"].state == "good"
    assert "$777" in report.answers[0].run.memory_writes.get(key__contains="bolt").value["diff"]


def test_the_last_question_of_a_storm_is_blocked_by_the_first_two_also_in_hindsight(watchlist):
    last = faults.plant(watchlist.fleet, "storm", actor=TESTER)
    holders = {str(claim_next().run.id), str(claim_next().run.id)}
    for later in (timedelta(), watchlist.fleet.spec.limits.queue_timeout):
        with clock.travel(later):
            tick()
            last.refresh_from_db()
            cause = explain_run(last).causes[0]
        assert (cause.code, cause.role, set(cause.subjects)) == ("queue_blocked", RESPONDER, holders)
    assert last.status == "turned_away"


def test_a_second_fault_takes_the_place_of_the_first(watchlist):
    for fault in ("contract", "sites"):
        faults.plant(watchlist.fleet, fault, actor=TESTER)
    assert [planted.name for planted in faults.planted(watchlist.fleet)] == ["sites"]


def test_the_panel_leads_to_the_diagnosis_once_the_chain_has_ended(watchlist, owner):
    landing = owner.post("/demo/break/", {"fault": "sites"}).url
    follow = f"/demo/follow/{landing.removeprefix('/fleets/competitor-watchlist/?broke=')}/"
    assert owner.get(follow).status_code == 204
    drain()
    assert owner.get(follow).headers["HX-Redirect"] == "/fleets/competitor-watchlist/why/?outcome=briefing"


def test_an_unknown_fault_is_named_and_starts_nothing(watchlist, owner):
    page = owner.post("/demo/break/", {"fault": "sties"}, follow=True)
    assert "Did you mean &#x27;sites&#x27;?" in page.text
    assert len(watchlist.runs(SCAN)) == 1


def test_someone_who_may_not_change_the_fleet_cannot_break_it(watchlist, client):
    engineer = User.objects.create_user("engineer@demo.example")
    Membership.objects.create(fleet=watchlist.fleet, user=engineer, level=Membership.Level.ENGINEER)
    client.force_login(engineer)
    assert client.post("/demo/break/", {"fault": "sites"}).status_code == 403
    assert faults.planted(watchlist.fleet) == []


def test_outside_the_demo_nothing_can_be_broken(owner):
    network.backends.clear()
    assert owner.post("/demo/break/", {"fault": "contract"}).status_code == 404
    assert "Break something" not in owner.get("/fleets/competitor-watchlist/").text
