from datetime import UTC, datetime, timedelta

import pytest
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import User
from apps.alerts import incidents, monitoring, notifications
from apps.alerts.models import Incident, Watch
from apps.alerts.sources import approvals, budgets
from apps.approvals.models import Approval
from apps.budgets.models import SharedBudget
from apps.core import clock
from apps.engine import controls, decisions, triggers
from apps.engine.execution import execute
from apps.evals import judging
from apps.followup import ended_runs
from apps.outbox.models import Message
from tests.support.crew import TESTER, Crew, claim_next, drain, tick
from tests.support.outside import api_error, calls, says, tool

MONDAY = datetime(2027, 1, 4, 8, tzinfo=UTC)
WEEKLY = {"scan": {"triggers": [{"cron": "0 9 * * MON"}]}, "outcome": {"due": "30 9 * * MON"}}
ALERT_JOBS = (
    monitoring.update_due_fleets,
    approvals.update_incidents,
    budgets.close_resolved,
    notifications.escalate_overdue,
)


def mails():
    return Message.objects.filter(purpose="alert", address="owner@example.com").count()


def still_open():
    return list(Incident.objects.filter(closed_at=None).order_by("created_at"))


def at(**since_monday):
    return clock.travel(MONDAY + timedelta(**since_monday))


def test_a_good_chain_alerts_nobody(desk, crew):
    desk.apply()
    crew.run("scan")
    assert not Incident.objects.exists()


def test_a_failed_run_and_the_outcome_that_it_leaves_missing_are_one_incident(desk, crew):
    with at():
        desk.apply(**WEEKLY)
        desk.break_model("scan")
    for hours in (1, 1.6):
        with at(hours=hours):
            drain()
    [incident] = Incident.objects.all()
    assert incident.title.startswith("The briefing is missing: ")
    assert (incident.times, mails()) == (1, 1)
    assert "What to do: " in incident.text


def test_a_review_that_comes_before_the_follow_up_makes_no_second_incident(desk, crew):
    desk.apply()
    desk.break_model("scan")
    crew.start("scan")
    execute(claim_next())
    monitoring.update_due_fleets()
    assert mails() == 1
    drain()
    assert (Incident.objects.get().times, mails()) == (1, 1)


def test_a_retry_that_brings_the_outcome_closes_it(desk, crew):
    desk.apply()
    desk.break_model("writer")
    crew.run("scan")
    desk.apply()
    triggers.retry(crew.runs("writer")[0], actor=TESTER)
    assert len(still_open()) == 1
    drain()
    assert still_open() == []


def test_the_database_refuses_a_second_open_incident_for_a_cause(desk, crew):
    fleet = desk.apply()
    desk.break_model("helper")
    crew.run("helper")
    with pytest.raises(IntegrityError), transaction.atomic():
        Incident.objects.create(fleet=fleet, cause=Incident.objects.get().cause)


def test_a_role_that_keeps_failing_alerts_once_for_each_cause(desk, crew, outside):
    desk.apply()
    desk.break_model("helper")
    for _ in range(4):
        crew.run("helper")
    outside.scripts["helper"] = lambda _: says("", "refusal")
    crew.run("helper")
    assert ([incident.times for incident in still_open()], mails()) == ([4, 1], 2)
    desk.apply()
    crew.run("helper")
    assert still_open() == []


def test_a_fault_that_comes_and_goes_alerts_three_times_a_day(desk, crew):
    def flap():
        desk.apply()
        crew.run("helper")
        desk.break_model("helper")
        crew.run("helper")

    for _ in range(5):
        flap()
    assert (mails(), [incident.times for incident in still_open()]) == (3, [3])
    with clock.travel(timedelta(hours=25)):
        flap()
    assert mails() == 4


@pytest.mark.parametrize("role", ["helper", "writer"])
def test_a_failure_that_is_followed_up_after_the_next_success_is_told_and_closed(desk, crew, role):
    desk.apply()
    desk.break_model(role)
    failed = crew.start(role)
    execute(claim_next())
    desk.apply()
    good = crew.start(role)
    execute(claim_next())
    for run in (good, failed):
        ended_runs.follow_up(run.id)
    tick()
    assert (still_open(), mails()) == ([], 1)


def test_trials_and_cancelled_runs_alert_nobody(desk, crew):
    desk.apply()
    controls.cancel(crew.start("scan"), actor=TESTER)
    desk.break_model("scan")
    assert crew.run("scan", trial=True).status == "failed"
    assert not Incident.objects.exists()


def test_a_trial_that_succeeds_closes_nothing(desk, crew):
    desk.apply()
    desk.break_model("writer")
    crew.run("scan")
    desk.apply()
    crew.run("writer", trial=True)
    assert len(still_open()) == 1


def test_a_sub_agent_whose_caller_got_over_it_alerts_nobody(crew, outside):
    lead = outside.role("lead", calls(tool("delegate", role="aide", task="Look.")), says("Done."), delegates=["aide"])
    aide = outside.role("aide", api_error(400, "invalid_request_error"))
    crew.apply({"lead": lead, "aide": aide}, outcomes={"report": {"role": "lead"}})
    assert (crew.run("lead").status, crew.runs("aide")[0].status) == ("succeeded", "failed")
    assert not Incident.objects.exists()


def test_removing_the_role_or_the_outcome_closes_its_incident(desk, crew, outside):
    desk.apply(briefing="-")
    desk.break_model("helper")
    crew.run("helper")
    crew.run("scan")
    assert len(still_open()) == 2
    crew.apply({"writer": outside.role("writer")})
    tick()
    assert still_open() == []


def test_an_empty_outcome_is_found_although_a_newer_chain_has_begun(desk, crew):
    desk.apply(briefing="-")
    first = crew.start("scan")
    for _ in ("scan", "writer"):
        execute(claim_next())
    crew.start("scan")
    tick()
    [incident] = still_open()
    assert incident.title.startswith("The briefing is empty")
    assert incident.link == f"/fleets/crew/why/?outcome=briefing&chain={first.id}"


def test_a_quiet_week_ends_a_fault_and_is_told_without_calling_the_backup(desk, crew):
    desk.apply()
    desk.break_model("scan")
    crew.run("scan")
    desk.apply(items=[], briefing="-")
    crew.run("scan")
    [incident] = still_open()
    assert "nothing to report" in incident.title
    assert (incident.kind, incident.escalate_at) == ("quiet", None)


def test_an_outcome_that_nothing_started_is_missing_at_its_due_time(desk):
    with at():
        desk.apply(outcome=WEEKLY["outcome"])
        tick()
    with at(minutes=89):
        tick()
        assert still_open() == []
    for days in (0, 1, 7):
        with at(days=days, minutes=91):
            tick()
    [incident] = still_open()
    assert "nothing started it" in incident.title
    assert (incident.times, mails()) == (2, 2)


@pytest.mark.parametrize("outcome", [WEEKLY["outcome"], {}])
def test_each_missed_week_is_told_anew_although_the_last_was_acknowledged(desk, outcome):
    with at():
        fleet = desk.apply(scan=WEEKLY["scan"], outcome=outcome)
        desk.break_model("scan")
    for week in range(3):
        for minutes in (60, 91):
            with at(weeks=week, minutes=minutes):
                drain()
        [incident] = still_open()
        assert (incident.acknowledged_at, mails()) == (None, week + 1)
        incidents.acknowledge(incident, actor=TESTER)
        if week == 1:
            User.objects.filter(pk=fleet.owner_id).update(away_until=MONDAY + timedelta(weeks=9))
    assert Message.objects.filter(address="backup@example.com").count() == 1


def test_a_scheduled_scan_that_is_cancelled_is_told_once(desk, crew):
    with at():
        desk.apply(**WEEKLY)
    with at(minutes=60):
        tick()
        controls.cancel(crew.runs("scan")[0], actor=TESTER)
    with at(minutes=91):
        tick()
    assert (Incident.objects.get().title, mails()) == ("The briefing is missing: the run of the scan was cancelled.", 1)


def test_a_run_by_hand_that_is_cancelled_is_told_once_the_outcome_is_due(desk, crew):
    with at():
        desk.apply(outcome=WEEKLY["outcome"])
        controls.cancel(crew.start("scan"), actor=TESTER)
        tick()
    assert mails() == 0
    with at(minutes=91):
        tick()
    assert mails() == 1


def test_a_start_that_a_pause_skipped_is_told(desk):
    with at():
        fleet = desk.apply(scan=WEEKLY["scan"])
        tick()
        controls.set_fleet_paused(fleet, True, actor=TESTER)
    with at(minutes=61):
        tick()
    assert "paused" in Incident.objects.get().title


def test_a_late_outcome_that_then_fails_is_still_one_incident(desk, crew):
    with at():
        desk.apply(**WEEKLY)
    for minutes in (61, 91):
        with at(minutes=minutes):
            tick()
    assert "is late" in Incident.objects.get().title
    desk.break_model("scan")
    with at(minutes=95):
        drain()
    assert "is missing" in Incident.objects.get().title
    assert mails() == 1


def test_a_waiting_approval_is_told_with_its_summary_and_closes_when_decided(crew, outside):
    asks = tool("escalate", customer="C-7", cause="Charged twice.", amount=0, recommendation="Refund.")
    crew.apply({"agent": outside.role("agent", calls(asks), says("Done."), tools=["escalate"])})
    crew.run("agent")
    tick()
    [incident] = still_open()
    assert incident.text.startswith("Customer: C-7\nCause: Charged twice.\nAmount: 0\nRecommendation: Refund.\n")
    decisions.decide(Approval.objects.get(), approve=True, note="", actor=TESTER)
    drain()
    assert (still_open(), Incident.objects.count()) == ([], 1)


def test_an_approval_and_the_outcome_that_it_makes_late_are_one_incident(desk):
    with at():
        desk.apply(**WEEKLY, handoff={"approval": True})
    for minutes in (61, 91):
        with at(minutes=minutes):
            drain()
    assert ("is late" in Incident.objects.get().title, mails()) == (True, 1)
    with at(minutes=95):
        decisions.decide(Approval.objects.get(), approve=True, note="", actor=TESTER)
        drain()
    assert still_open() == []


def test_a_held_hand_off_that_nobody_approves_leaves_the_outcome_missing(desk, crew):
    desk.apply(handoff={"approval": True})
    crew.run("scan")
    with clock.travel(timedelta(days=4)):
        tick()
    assert [incident.title.partition(":")[0] for incident in still_open()] == ["The briefing is missing"]


def test_a_budget_alerts_once_at_80_percent_and_closes_with_its_period(desk, crew):
    with at():
        desk.apply(budgets=[{"tokens": 275, "per": "day"}])
        crew.run("helper")
        assert still_open() == []
        crew.run("helper")
        crew.run("helper")
        assert [incident.title for incident in still_open()] == [
            "80% of the fleet's budget of 275 tokens a day is used."
        ]
    with at(days=1):
        tick()
        assert (still_open(), mails()) == ([], 1)


def test_a_raised_budget_closes_its_incident_and_can_alert_again(desk, crew):
    with at():
        for tokens in (120, 240):
            desk.apply(budgets=[{"tokens": tokens, "per": "day"}])
            tick()
            assert still_open() == []
            crew.run("helper")
    assert mails() == 2


def test_a_shared_budget_is_one_incident_and_tells_the_administrators(desk, crew, outside, administrator):
    SharedBudget.objects.create(tokens=130, per="month")
    desk.apply()
    crew.run("helper")
    other = Crew("other")
    other.apply({"helper": outside.role("helper")}, owner="other@example.com")
    other.run("helper")
    told = Incident.objects.get().notices.values_list("user__email", flat=True)
    assert list(told) == ["owner@example.com", administrator.email]


class TestScores:
    @pytest.fixture
    def publish(self, crew, outside, desk):
        def publish(name, answer, runs, evals=({"name": "too long", "check": "size(output) < 10"},)):
            role = outside.role(name, says(answer), evals=evals, owner="role@example.com")
            crew.apply({"writer": role}, owner="owner@example.com")
            tick()
            for _ in range(runs):
                crew.run("writer")

        return publish

    def test_a_clear_drop_tells_both_owners_and_restoring_closes_it(self, crew, publish):
        publish("terse", "Short.", 5)
        publish("wordy", "Far too long.", 1)
        assert still_open() == []
        crew.run("writer")
        crew.run("writer")
        [incident] = still_open()
        assert incident.title == "The score of writer fell from 100% to 0% after an edit."
        assert [notice.capacity for notice in incident.notices.all()] == ["owner", "role_owner"]
        publish("terse", "Short.", 0)
        assert (still_open(), mails()) == ([], 1)

    def test_an_edit_closes_it_only_by_scoring_better(self, publish):
        publish("terse", "Short.", 3)
        publish("wordy", "Far too long.", 3)
        publish("wordier", "Still far too long.", 1)
        publish("brief", "Brief.", 0)
        assert len(still_open()) == 1
        publish("brief", "Brief.", 1)
        assert (still_open(), mails()) == ([], 1)

    def test_a_drop_in_a_judges_score_is_marked_as_such(self, publish, outside):
        def judge(request):
            return says(f'{{"reason": "So.", "verdict": "{"fail" if "Wrong" in request.text else "pass"}"}}')

        outside.scripts["judge"] = judge
        for name, answer in (("right", "Right."), ("wrong", "Wrong.")):
            publish(name, answer, 3, [{"name": "grounded", "judge": "You play judge."}])
        judging.judge_due()
        with clock.travel(timedelta(minutes=2)):
            tick()
        assert Incident.objects.get().title.startswith("The model-judged score of writer fell")


def test_a_source_that_raises_stops_neither_the_others_nor_the_watch(desk, crew, monkeypatch, caplog):
    monkeypatch.setattr("apps.alerts.sources.outcomes._report_or_clear", lambda _: 1 / 0)
    desk.apply()
    desk.break_model("scan")
    crew.run("scan")
    assert (Incident.objects.get().kind, Watch.objects.count()) == ("run", 1)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("fleets", [1, 12])
def test_idle_fleets_cost_a_fixed_number_of_reads_and_no_write(desk, crew, fleets):
    with at():
        for number in range(fleets):
            crew.slug = f"fleet-{number}"
            desk.apply(**WEEKLY)
            tick()
        desk.break_model("scan")
        crew.run("scan")
    with at(minutes=30), CaptureQueriesContext(connection) as queries:
        for job in ALERT_JOBS:
            job()
    assert [query["sql"].split()[0] for query in queries] == ["SELECT"] * 5
